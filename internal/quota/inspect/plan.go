package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/utils/ptr"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
)

// WhyPlanned explains what would become of some objects if they were created: of each pod, of the pods of each workload,
// and of a pod with each claim or template that none of those uses. Each is judged as if it came alone, or with the rest of
// its gang. Objects without a namespace get the given one. The objects must have passed CheckPlanned.
func (c *Cluster) WhyPlanned(ctx context.Context, namespace string, objects []runtime.Object) (List[Pod], error) {
	list, view := List[Pod]{Items: []Pod{}}, &deviceView{Cluster: c, extra: objects}
	plans := plansOf(namespace, objects)
	if len(plans) == 0 {
		return list, errors.New("there is no Pod, Job, CronJob, Deployment, StatefulSet, DaemonSet, ReplicaSet, ResourceClaim or ResourceClaimTemplate to explain")
	}
	priced := make([]*pricedPlan, len(plans))
	for i, plan := range plans {
		var err error
		limited, cancel := context.WithTimeoutCause(ctx, planTime, tooSlow(plan.kind, plan.pod.Name))
		priced[i], err = within(limited, func() (*pricedPlan, error) { return c.pricePlan(limited, view, plan) })
		cancel()
		if err != nil {
			return list, err
		}
	}
	verdicts := map[*pricedPlan]Pod{}
	for _, members := range workloadsOf(priced) {
		shareObstacles(members)
		verdict, err := c.judgeWorkload(ctx, members)
		if err != nil {
			return list, err
		}
		for _, member := range members {
			verdicts[member] = verdict
		}
	}
	for _, plan := range priced {
		pod := verdicts[plan]
		pod.Namespace, pod.Name, pod.Kind, pod.Priority = plan.pod.Namespace, plan.pod.Name, plan.kind, ptr.Deref(plan.pod.Spec.Priority, 0)
		if plan.underGuarantees {
			pod.Preemption = &berth.Preemption{Preemptible: plan.notPreemptible == "", Message: plan.notPreemptible}
		}
		if err := c.judgeByNativeQuotas(ctx, plan.pod, &pod); err != nil {
			return list, err
		}
		pod.Devices, pod.DeviceRules = plan.devices, view.shortRules(ctx, plan.devices)
		pod.dropDevicesWithoutSignOfDRA()
		pod.WorstCase = view.worstCase(ctx, &pod, plan.pod)
		list.Items = append(list.Items, pod)
	}
	return list, nil
}

// Caveats says what WhyPlanned does not take into account of some objects.
func Caveats(objects []runtime.Object) (caveats []string) {
	for _, object := range objects {
		if spec, _ := podSpecOf(object); spec != nil && spec.NodeName != "" {
			caveats = append(caveats, fmt.Sprintf("%s %s is judged without its nodeName. With it, a pod is refused rather than queued, and nothing allocates its claims",
				object.GetObjectKind().GroupVersionKind().Kind, object.(metav1.Object).GetName()))
		}
	}
	return caveats
}

// A plan is a pod that does not exist, and the kind of object that it stands for.
type plan struct {
	kind string
	pod  *corev1.Pod
	planSize
	// notPreemptible is the result of whyNotPreemptible.
	notPreemptible string
}

func plansOf(namespace string, objects []runtime.Object) (plans []plan) {
	var unused []plan
	for i, object := range objects {
		named, ok := object.(metav1.Object)
		if !ok {
			continue
		}
		named.SetNamespace(cmp.Or(named.GetNamespace(), namespace))
		if named.GetName() == "" {
			named.SetName(fmt.Sprintf("%s(%d)", named.GetGenerateName(), i+1))
		}
		spec, alone := podSpecOf(object)
		if spec == nil {
			continue
		}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: named.GetNamespace(), Name: named.GetName()}, Spec: *spec}
		pod.Spec.NodeName, pod.Spec.SchedulingGates = "", []corev1.PodSchedulingGate{{Name: aaq.SchedulingGate}}
		coredefaults.SetObjectDefaults_Pod(pod)
		if p := (plan{object.GetObjectKind().GroupVersionKind().Kind, pod, sizeOf(object), whyNotPreemptible(object)}); alone {
			unused = append(unused, p)
		} else {
			plans = append(plans, p)
		}
	}
	type source struct{ namespace, claim, template string }
	used := map[source]bool{}
	for _, p := range plans {
		if wants := device.WantsOf(p.pod); wants != nil {
			for _, use := range wants.Uses {
				used[source{p.pod.Namespace, use.Claim, use.Template}] = true
			}
		}
	}
	return append(plans, slices.DeleteFunc(unused, func(claim plan) bool {
		wanted := device.WantsOf(claim.pod).Uses[0]
		return used[source{claim.pod.Namespace, wanted.Claim, wanted.Template}]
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
