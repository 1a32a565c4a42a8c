package inspect

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/charge"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/ledger"
)

// WhyPlanned explains what would become of some objects if they were created: of each pod, of one pod of
// each workload, and of a pod with each claim or template that none of those uses. Each is judged as
// if it came alone. Objects without a namespace get the given one.
func (c *Cluster) WhyPlanned(ctx context.Context, namespace string, objects []runtime.Object) (List[Pod], error) {
	list, view := List[Pod]{Items: []Pod{}}, &deviceView{Cluster: c, extra: objects}
	plans := plansOf(namespace, objects)
	if len(plans) == 0 {
		return list, errors.New("there is no Pod, Job, CronJob, Deployment, StatefulSet, DaemonSet, ReplicaSet, ResourceClaim or ResourceClaimTemplate to explain")
	}
	for _, plan := range plans {
		diagnosis, err := view.diagnose(ctx, plan.pod)
		if err != nil {
			return list, err
		}
		pod, err := c.judgePlanned(ctx, plan.pod, priceWithDevices(ctx, plan.pod, view.catalog, diagnosis))
		if err != nil {
			return list, err
		}
		pod.Kind, pod.Devices = plan.kind, diagnosis
		list.Items = append(list.Items, pod)
	}
	return list, nil
}

// A plan is a pod that does not exist, and the kind of object that it stands for.
type plan struct {
	kind string
	pod  *corev1.Pod
}

func plansOf(namespace string, objects []runtime.Object) (plans []plan) {
	var unused []plan
	for _, object := range objects {
		named, ok := object.(metav1.Object)
		if !ok {
			continue
		}
		named.SetNamespace(cmp.Or(named.GetNamespace(), namespace))
		spec, alone := podSpecOf(object)
		if spec == nil {
			continue
		}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: named.GetNamespace(), Name: cmp.Or(named.GetName(), named.GetGenerateName())}, Spec: *spec}
		pod.Spec.NodeName, pod.Spec.SchedulingGates = "", []corev1.PodSchedulingGate{{Name: aaq.SchedulingGate}}
		coredefaults.SetObjectDefaults_Pod(pod)
		if p := (plan{object.GetObjectKind().GroupVersionKind().Kind, pod}); alone {
			unused = append(unused, p)
		} else {
			plans = append(plans, p)
		}
	}
	return append(plans, slices.DeleteFunc(unused, func(claim plan) bool {
		wanted := device.WantsOf(claim.pod).Uses[0]
		return slices.ContainsFunc(plans, func(p plan) bool {
			wants := device.WantsOf(p.pod)
			return wants != nil && p.pod.Namespace == claim.pod.Namespace &&
				slices.ContainsFunc(wants.Uses, func(use device.Use) bool { return use.Claim == wanted.Claim && use.Template == wanted.Template })
		})
	})...)
}

// podSpecOf returns the spec of an object's pods, or nil. For a claim or a template it makes one up.
func podSpecOf(object runtime.Object) (spec *corev1.PodSpec, madeUp bool) {
	switch o := object.(type) {
	case *corev1.Pod:
		return &o.Spec, false
	case *batchv1.Job:
		return &o.Spec.Template.Spec, false
	case *batchv1.CronJob:
		return &o.Spec.JobTemplate.Spec.Template.Spec, false
	case *appsv1.Deployment:
		return &o.Spec.Template.Spec, false
	case *appsv1.StatefulSet:
		return &o.Spec.Template.Spec, false
	case *appsv1.DaemonSet:
		return &o.Spec.Template.Spec, false
	case *appsv1.ReplicaSet:
		return &o.Spec.Template.Spec, false
	case *resourceapi.ResourceClaim:
		return &corev1.PodSpec{ResourceClaims: []corev1.PodResourceClaim{{Name: o.Name, ResourceClaimName: &o.Name}}}, true
	case *resourceapi.ResourceClaimTemplate:
		return &corev1.PodSpec{ResourceClaims: []corev1.PodResourceClaim{{Name: o.Name, ResourceClaimTemplateName: &o.Name}}}, true
	default:
		return nil, false
	}
}

// priceWithDevices prices a planned pod as the last in its queue. The catalog and the diagnosis may be nil.
func priceWithDevices(ctx context.Context, pod *corev1.Pod, catalog *device.Catalog, diagnosis *device.Diagnosis) ledger.Object {
	object := charge.Pod(pod)
	// No stored pod has this name.
	object.ID.Name, object.Version, object.Created = "(planned)", ledger.Version{UID: "planned"}, math.MaxInt64
	if diagnosis == nil {
		return object
	}
	var doubt device.Doubt
	prices := map[string]ledger.Price{}
	for _, need := range diagnosis.Claims {
		quote := device.Quote{Doubt: device.Doubt{Why: cmp.Or(need.Problem, "your rights do not show it")}}
		if need.Object != nil && need.Object.Status.Allocation != nil {
			continue // it is paid for
		} else if need.Object != nil {
			quote = catalog.Quote(ctx, device.ShapeOf(need.Object.Spec.Devices.Requests))
		}
		if doubt.Add(need.Name, quote.Doubt); need.Name == device.ExtendedUse {
			object.Cost.Price = object.Cost.Price.Minus(quote.Price)
		}
		prices[cmp.Or(need.Claim, "/"+need.Name)] = quote.Price
	}
	for _, price := range prices {
		object.Cost.Price = object.Cost.Price.Plus(price)
	}
	object.Doubt, object.About = doubt.Why, doubt.About
	return object
}

func (c *Cluster) judgePlanned(ctx context.Context, pod *corev1.Pod, object ledger.Object) (Pod, error) {
	q, err := c.readQueue(ctx, pod.Namespace)
	if errors.Is(err, errNotInstalled) {
		return newPod(pod, NotWaiting, "Berth is not installed on this cluster"), nil
	} else if err != nil {
		return Pod{}, err
	}
	if !q.quotas.enforced() {
		return newPod(pod, NotWaiting, "no quota is enforced in its namespace"), nil
	}
	q.waiting[object.ID] = object
	waiters := replay(q.quotas, q.waiting)
	judged := queued(pod, waiters[slices.IndexFunc(waiters, func(w ledger.Waiter) bool { return w.Name == object.ID.Name })].Reason, corev1.Event{})
	if judged.Reason == ledger.Unjudged {
		judged.Reason, judged.Message = NotWaiting, "it fits its quotas"
	}
	return judged, nil
}

// enforced reports whether there is a quota, and the namespace is gated.
func (q quotaObjects) enforced() bool {
	var conditions [][]metav1.Condition
	for _, quota := range q.own {
		conditions = append(conditions, quota.Status.Conditions)
	}
	for _, view := range q.views {
		conditions = append(conditions, view.Status.Conditions)
	}
	return slices.ContainsFunc(conditions, func(conditions []metav1.Condition) bool {
		condition := meta.FindStatusCondition(conditions, aaq.ConditionEnforced)
		return condition == nil || condition.Reason != aaq.ReasonNamespaceNotGated
	})
}
