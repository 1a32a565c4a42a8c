// Package operator makes the controller's own Deployment follow the AAQ object, puts back what the
// Deployment needs, and writes the AAQ object's status.
package operator

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/packaging/version"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// interval is how often the caches are compared. Nothing is written unless they differ.
const interval = 500 * time.Millisecond

// Health is what the leader knows of its own work.
type Health struct {
	// Counted is whether it has counted everything.
	Counted bool
	// Obstacle says why it cannot release any pod. It is empty while a new leader takes its usual time to count.
	Obstacle string
	// SidecarOutage says why the sidecar evaluators cannot be asked.
	SidecarOutage string
}

// An Operator runs on the leader.
type Operator struct {
	Kube   kubernetes.Interface
	Client client.Client
	Health func() Health
	// Installations returns the AAQ objects.
	Installations func() []aaq.AAQ
	// Deployed is false where the controller runs outside the cluster, with no Deployment.
	Deployed bool

	// The first three hold at most the controller's own object.
	deployments, services, accounts, classes cache.Store
	// applied is what the Deployment was last made to follow, and refusal why it could not.
	applied settings
	refusal error
}

// settings is all that an apply depends on.
type settings struct {
	Spec                        aaq.AAQSpec
	ClassExists, OwnClassExists bool
	Account                     types.UID
	Generation                  int64
}

// Run works until the context ends.
func (o *Operator) Run(ctx context.Context) {
	var (
		watching sync.WaitGroup
		synced   []cache.InformerSynced
	)
	defer watching.Wait()
	// A change is acted on at once, because a deleted service account leaves only seconds to put it back.
	changed := make(chan struct{}, 1)
	notify := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	watch := func(source cache.ListerWatcher, blank runtime.Object) cache.Store {
		store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: source, ObjectType: blank, Handler: cache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify},
		})
		watching.Go(func() { informer.RunWithContext(ctx) })
		synced = append(synced, informer.HasSynced)
		return store
	}
	own := func(group cache.Getter, resource, name string) cache.ListerWatcher {
		return cache.NewListWatchFromClient(group, resource, install.Namespace, fields.OneTermEqualSelector(metav1.ObjectNameField, name))
	}
	if o.Deployed {
		o.deployments = watch(own(o.Kube.AppsV1().RESTClient(), "deployments", install.Controller), &appsv1.Deployment{})
		o.services = watch(own(o.Kube.CoreV1().RESTClient(), "services", install.Controller), &corev1.Service{})
		o.accounts = watch(own(o.Kube.CoreV1().RESTClient(), "serviceaccounts", install.ServiceAccount), &corev1.ServiceAccount{})
		o.classes = watch(cache.NewListWatchFromClient(o.Kube.SchedulingV1().RESTClient(), "priorityclasses", metav1.NamespaceAll, fields.Everything()), &schedulingv1.PriorityClass{})
	}
	ticks := time.NewTicker(interval)
	defer ticks.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-ticks.C:
		}
		listed := !slices.ContainsFunc(synced, func(hasSynced cache.InformerSynced) bool { return !hasSynced() })
		if err := o.sync(ctx, listed); err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
			klog.ErrorS(err, "Cannot keep the installation as it should be, and will try again")
		}
	}
}

// only returns the object of a store that holds at most one, or nil.
func only[T any](store cache.Store) *T {
	if objects := store.List(); len(objects) > 0 {
		return objects[0].(*T)
	}
	return nil
}

// sync does one round. Until the operator's own objects are listed, it only reports an obstacle.
func (o *Operator) sync(ctx context.Context, listed bool) (err error) {
	objects := o.Installations()
	inForce := specs.InForce(objects)
	f := facts{version: version.String(), mistake: specs.ValidateAAQ(inForce.Spec), health: o.Health()}
	if o.Deployed && listed {
		f.deployment = only[appsv1.Deployment](o.deployments)
	}
	if f.deployment != nil {
		err = o.restore(ctx, f.deployment)
		f.mistake = errors.Join(f.mistake, specs.ValidateSidecars(inForce.Spec))
		if f.mistake == nil {
			settled, followErr := o.follow(ctx, inForce.Spec, f.deployment)
			if !settled {
				return errors.Join(err, followErr)
			}
			f.mistake = o.refusal
		}
	}
	if starting := !listed || !f.health.Counted; starting && f.health.Obstacle == "" {
		return err
	}
	for _, object := range objects {
		own := f
		if object.Name != inForce.Name {
			own = facts{version: f.version, superseded: inForce.Name}
		}
		err = errors.Join(err, o.writeStatus(ctx, &object, own))
	}
	return err
}

// follow applies the settings if they or the Deployment have changed. Otherwise they are settled.
func (o *Operator) follow(ctx context.Context, spec aaq.AAQSpec, deployment *appsv1.Deployment) (settled bool, err error) {
	_, classExists, _ := o.classes.GetByKey(install.PriorityClass(spec)) // a store in memory has no errors
	_, ownClassExists, _ := o.classes.GetByKey(install.OwnPriorityClass)
	wanted := settings{Spec: spec, ClassExists: classExists, OwnClassExists: ownClassExists, Generation: deployment.Generation}
	if account := only[corev1.ServiceAccount](o.accounts); account != nil {
		wanted.Account = account.UID
	}
	if equality.Semantic.DeepEqual(wanted, o.applied) {
		return true, nil
	}
	if err = install.ApplySettings(ctx, o.Client, spec, classExists); err == nil || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		o.applied, o.refusal = wanted, err
		return false, err
	}
	// Whatever else is wrong may pass, so it is reported and tried again.
	o.applied, o.refusal = settings{}, err
	return true, nil
}

func (o *Operator) writeStatus(ctx context.Context, object *aaq.AAQ, f facts) error {
	want := object.DeepCopy()
	want.Status = f.status(object, metav1.Now())
	if equality.Semantic.DeepEqual(want.Status, object.Status) {
		return nil
	}
	if err := o.Client.Status().Update(ctx, want); err != nil || want.Status.Phase == object.Status.Phase {
		return client.IgnoreNotFound(err)
	}
	cause, kind, now := want.Status.Conditions[0], corev1.EventTypeNormal, metav1.Now()
	if !slices.Contains([]string{aaq.ReasonDeployStarted, aaq.ReasonDeployCompleted, aaq.ReasonUpgradeStarted, aaq.ReasonDeleteStarted}, cause.Reason) {
		kind = corev1.EventTypeWarning
	}
	return o.Client.Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "berth-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: aaq.SchemeGroupVersion.String(), Kind: "AAQ", Name: object.Name, UID: object.UID},
		Source:         corev1.EventSource{Component: explain.EventSource},
		Type:           kind, Reason: cause.Reason, Message: cause.Message, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
}
