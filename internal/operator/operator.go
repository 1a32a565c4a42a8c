// Package operator makes the controller's own Deployment follow the AAQ object, and writes that
// object's status.
package operator

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	appsinformers "k8s.io/client-go/informers/apps/v1"
	schedulinginformers "k8s.io/client-go/informers/scheduling/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/explain"
	"github.com/berth-dev/berth/internal/gate"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/terms"
	"github.com/berth-dev/berth/internal/version"
)

// interval is how often the caches are compared. Nothing is written unless they differ.
const interval = 500 * time.Millisecond

// An Operator runs on the leader.
type Operator struct {
	Kube   kubernetes.Interface
	Client client.Client
	Gate   *gate.Gate
	// Installations returns the AAQ objects.
	Installations func() []aaq.AAQ
	// Deployed is false where the controller runs outside the cluster, with no Deployment.
	Deployed bool

	deployments, classes cache.Store
	// applied is what the Deployment was last made to follow, and refusal why it could not.
	applied settings
	refusal error
}

// settings is all that an apply depends on.
type settings struct {
	Spec        aaq.AAQSpec
	ClassExists bool
	Generation  int64
}

// Run works until the context ends.
func (o *Operator) Run(ctx context.Context) {
	deployments := appsinformers.NewFilteredDeploymentInformer(o.Kube, install.Namespace, 0, nil, func(list *metav1.ListOptions) {
		list.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, install.Controller).String()
	})
	classes := schedulinginformers.NewPriorityClassInformer(o.Kube, 0, nil)
	o.deployments, o.classes = deployments.GetStore(), classes.GetStore()
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { deployments.RunWithContext(ctx) })
	watching.Go(func() { classes.RunWithContext(ctx) })
	if !cache.WaitForCacheSync(ctx.Done(), deployments.HasSynced, classes.HasSynced) {
		return
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := o.sync(ctx); err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
			klog.ErrorS(err, "Cannot follow the AAQ object, and will try again")
		}
	}, interval)
}

func (o *Operator) sync(ctx context.Context) (err error) {
	objects := o.Installations()
	inForce := terms.InForce(objects)
	f := facts{version: version.String(), mistake: terms.ValidateAAQ(inForce.Spec)}
	o.Gate.Read(func(s gate.State) { f.outage = s.SidecarOutage() })
	if stored := o.deployments.List(); o.Deployed && len(stored) > 0 {
		f.deployment = stored[0].(*appsv1.Deployment)
		if f.mistake = errors.Join(f.mistake, terms.ValidateSidecars(inForce.Spec)); f.mistake == nil {
			if settled, err := o.follow(ctx, inForce.Spec, f.deployment); !settled {
				return err
			}
			f.mistake = o.refusal
		}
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
	wanted := settings{spec, classExists, deployment.Generation}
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
