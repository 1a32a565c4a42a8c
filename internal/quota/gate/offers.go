package gate

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/terms"
)

// unservedInterval is how often to ask whether the resources that quotas need are served.
const unservedInterval = 10 * time.Second

// offers is what the gate knows, beside DRA devices, of the things that a quota's keys can name. It is
// only for warnings, and no decision depends on it.
type offers struct {
	// byNode has the names of each node's resources, and nodeCounts how many nodes have each of those.
	byNode     map[string][]corev1.ResourceName
	nodeCounts map[corev1.ResourceName]int
	// onNodes and unserved are those of terms.Offers. They are read outside the lock, so a change makes a new set.
	onNodes  sets.Set[corev1.ResourceName]
	unserved sets.Set[schema.GroupResource]
}

func (o *offers) init() {
	o.byNode, o.nodeCounts = map[string][]corev1.ResourceName{}, map[corev1.ResourceName]int{}
}

// watchNodeResources follows the names of the nodes' resources, and keeps nothing else of a node.
func (g *Gate) watchNodeResources() optionalWatch {
	var synced atomic.Bool
	source := cache.NewListWatchFromClient(g.options.Kube.CoreV1().RESTClient(), "nodes", metav1.NamespaceAll, fields.Everything())
	return optionalWatch{synced: synced.Load, run: func(ctx context.Context) {
		runDigests(ctx, g, &synced, source, &corev1.Node{}, resourceNamesOf, g.setNodeResources,
			func(node types.NamespacedName, _ []corev1.ResourceName) { g.setNodeResources(node, nil) })
	}}
}

// resourceNamesOf leaves out those with no amount: a node lists every size of huge pages that it could have.
func resourceNamesOf(node *corev1.Node) []corev1.ResourceName {
	names := sets.New[corev1.ResourceName]()
	for _, list := range []corev1.ResourceList{node.Status.Capacity, node.Status.Allocatable} {
		for name, amount := range list {
			if amount.Sign() > 0 {
				names.Insert(name)
			}
		}
	}
	return sets.List(names)
}

func (g *Gate) setNodeResources(node types.NamespacedName, names []corev1.ResourceName) {
	o := &g.devices.offers
	old := o.byNode[node.Name]
	if slices.Equal(old, names) {
		return
	}
	o.byNode[node.Name] = names
	if len(names) == 0 {
		delete(o.byNode, node.Name)
	}
	for _, name := range names {
		o.nodeCounts[name]++
	}
	for _, name := range old {
		o.nodeCounts[name]--
	}
	maps.DeleteFunc(o.nodeCounts, func(_ corev1.ResourceName, count int) bool { return count == 0 })
	if onNodes := sets.KeySet(o.nodeCounts); !onNodes.Equal(o.onNodes) {
		o.onNodes = onNodes
		g.touchQuotasWith(anyKey)
	}
}

// watchUnserved keeps track of the resources that some quota needs and the API server does not serve.
func (g *Gate) watchUnserved() optionalWatch {
	return optionalWatch{synced: func() bool { return true }, run: func(ctx context.Context) {
		select {
		case <-ctx.Done():
		case <-g.ready:
		}
		wait.UntilWithContext(ctx, func(context.Context) {
			var limits []corev1.ResourceList
			g.Read(func(State) {
				g.eachQuota(func(_ ledger.QuotaID, hard corev1.ResourceList) { limits = append(limits, hard) })
			})
			g.checkServed(limits...)
		}, unservedInterval)
	}}
}

// checkServed asks the API server about the resources that some limits need. It must run outside the lock.
func (g *Gate) checkServed(limits ...corev1.ResourceList) {
	keys, needed := sets.New[corev1.ResourceName](), sets.New[schema.GroupResource]()
	for _, hard := range limits {
		for key := range hard {
			keys.Insert(key)
		}
	}
	for key := range keys {
		if resource, found := terms.NeededResource(key); found {
			needed.Insert(resource)
		}
	}
	served, unserved := sets.New[schema.GroupResource](), sets.New[schema.GroupResource]()
	for resource := range needed {
		// Any other error tells nothing, so the last answer stands.
		if _, err := g.served(resource); err == nil {
			served.Insert(resource)
		} else if meta.IsNoMatchError(err) {
			unserved.Insert(resource)
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	o := &g.devices.offers
	if now := o.unserved.Difference(served).Union(unserved); !now.Equal(o.unserved) {
		o.unserved = now
		g.touchQuotasWith(anyKey)
	}
}

func (g *Gate) eachQuota(visit func(id ledger.QuotaID, hard corev1.ResourceList)) {
	for id, quota := range g.quotas {
		visit(id, quota.Spec.Hard)
	}
	for name, quota := range g.clusterQuotas {
		visit(ledger.QuotaID{Name: name}, quota.object.Spec.Quota.Hard)
	}
}

func anyKey(corev1.ResourceName) bool { return true }

// touchQuotasWith has the status written again of each quota that has a key which passes a test.
func (g *Gate) touchQuotasWith(test func(corev1.ResourceName) bool) {
	g.eachQuota(func(id ledger.QuotaID, hard corev1.ResourceList) {
		for key := range hard {
			if test(key) {
				g.touched[id] = struct{}{}
				return
			}
		}
	})
}

// Surroundings returns what the warnings depend on for a quota that applies in the given namespaces. The
// result may be used after Read has returned.
func (s State) Surroundings(namespaces ...string) terms.Surroundings {
	g := s.gate
	around := terms.Surroundings{Settings: g.settings, Offers: terms.Offers{OnNodes: g.devices.offers.onNodes, Unserved: g.devices.offers.unserved}}
	if g.devices.served.Load() {
		around.Offers.Devices = g.devices.catalog
	}
	for _, name := range slices.Sorted(slices.Values(namespaces)) {
		gated, _ := s.Namespace(name)
		around.Members = append(around.Members, terms.Member{Name: name, Gated: gated, NativeQuotas: s.NativeQuotas(name)})
	}
	return around
}
