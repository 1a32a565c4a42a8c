package gate

import (
	"context"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/replica"
)

// services is what the gate needs to keep a replica's room for its replacement.
type services struct {
	keeper *replica.Keeper
	// records has the last leader's record of each namespace, until everything is counted.
	records map[string]replica.Record
	// reviewDue is set while a timer runs for the keeper's next review.
	reviewDue bool
}

// watchServices follows how many replicas each service wants.
func (g *Gate) watchServices() []optionalWatch {
	setDeployment, removeDeployment := g.followDesired(replica.Deployment)
	setDaemonSet, removeDaemonSet := g.followDesired(replica.DaemonSet)
	setMachine, removeMachine := g.followDesired(replica.VirtualMachine)
	return []optionalWatch{
		watchApps(g, replica.Deployments, &appsv1.Deployment{}, replica.DesiredByDeployment, setDeployment, removeDeployment),
		watchApps(g, replica.DaemonSets, &appsv1.DaemonSet{}, replica.DesiredByDaemonSet, setDaemonSet, removeDaemonSet),
		watchApps(g, replica.StatefulSets, &appsv1.StatefulSet{}, replica.ReadSet, g.setStatefulSet, g.removeStatefulSet),
		watchOptional(g, replica.VirtualMachines, replica.DesiredByMachine, setMachine, removeMachine),
	}
}

func (g *Gate) followDesired(kind replica.Kind) (set, remove func(types.NamespacedName, replica.Desired)) {
	set = func(name types.NamespacedName, desired replica.Desired) {
		g.services.keeper.SetDesired(name.Namespace, kind.Owner(name.Name), desired)
	}
	return set, func(name types.NamespacedName, _ replica.Desired) { set(name, replica.Desired{}) }
}

// watchApps follows a resource of the apps group, as runDigests does.
func watchApps[O charge.Stored, T any](g *Gate, resource schema.GroupVersionResource, blank O, read func(O) T, set, remove func(types.NamespacedName, T)) optionalWatch {
	var synced atomic.Bool
	source := cache.NewListWatchFromClient(g.options.Kube.AppsV1().RESTClient(), resource.Resource, metav1.NamespaceAll, fields.Everything())
	return optionalWatch{synced: synced.Load, run: func(ctx context.Context) { runDigests(ctx, g, &synced, source, blank, read, set, remove) }}
}

// setRecord reads the last leader's record out of a namespace's queue object.
func (g *Gate) setRecord(queue *aaq.AAQJobQueueConfig) {
	if !g.counting || queue.Name != aaq.JobQueueName {
		return
	}
	record, err := replica.ParseRecord(queue.Annotations[replica.RecordAnnotation])
	if err != nil {
		klog.ErrorS(err, "Cannot read which replicas ran under the last leader, so the room of those that went meanwhile goes to the queue", "namespace", queue.Namespace)
		return
	}
	g.services.records[queue.Namespace] = record
}

// restoreKeptRoom keeps the room of the replicas that went before this leader had counted everything.
func (g *Gate) restoreKeptRoom() {
	for namespace, record := range g.services.records {
		g.services.keeper.Restore(namespace, record, time.Now())
	}
	g.services.records = nil
}

// followReplica tells the keeper of a pod that the ledger is about to observe.
func (g *Gate) followReplica(p *pod, object ledger.Object) {
	g.services.keeper.Observe(object, p.stage(object.Cost), time.Now())
}

func (p *pod) stage(cost ledger.Cost) replica.Stage {
	switch {
	case p.object.Waiting:
		return replica.Waiting
	case p.finished || p.launch != nil && p.launch.orphaned:
		return replica.Ended
	case p.overdue:
		return replica.Overdue
	case len(cost.Price) == 0 && len(cost.Shares) == 0:
		return replica.Idle
	case !p.deadline.IsZero():
		return replica.Terminating
	default:
		return replica.Serving
	}
}

// scheduleReview has the keeper look at the room that it keeps, for as long as it keeps any.
func (g *Gate) scheduleReview() {
	s := &g.services
	if s.reviewDue || !s.keeper.Keeping() || g.releases.ShuttingDown() {
		return
	}
	s.reviewDue = true
	time.AfterFunc(replica.ReviewInterval, func() {
		g.update(func() {
			s.reviewDue = false
			s.keeper.Review(time.Now())
		})
	})
}
