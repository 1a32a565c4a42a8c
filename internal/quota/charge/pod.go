package charge

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// Pods is the resource of every pod's ledger.ID.
const Pods = "pods"

// Version returns the version of a stored object.
func Version(object metav1.Object) ledger.Version {
	// Resource versions are decimal counters. An object that is not stored yet has none.
	revision, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	return ledger.Version{UID: string(object.GetUID()), Revision: revision}
}

// HasGate reports whether Berth's gate is among a pod's scheduling gates.
func HasGate(gates []corev1.PodSchedulingGate) bool {
	return slices.Contains(gates, corev1.PodSchedulingGate{Name: aaq.SchedulingGate})
}

// OtherGates names the gates that are not Berth's.
func OtherGates(gates []corev1.PodSchedulingGate) (names []string) {
	for _, gate := range gates {
		if gate.Name != aaq.SchedulingGate {
			names = append(names, gate.Name)
		}
	}
	return names
}

// Finished reports whether a pod has succeeded or failed.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Ended reports whether a pod has finished or is being deleted.
func Ended(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil || Finished(pod) }

// Pod describes a pod to the ledger. A pod whose only gate is Berth's waits, and one with any other
// gate costs nothing. A pod that is being deleted keeps its cost: see Deadline.
func Pod(pod *corev1.Pod) ledger.Object {
	object := ledger.Object{
		ID:       ledger.ID{Resource: Pods, Namespace: pod.Namespace, Name: pod.Name},
		Version:  Version(pod),
		Waiting:  len(pod.Spec.SchedulingGates) == 1 && HasGate(pod.Spec.SchedulingGates) && !Ended(pod),
		Priority: ptr.Deref(pod.Spec.Priority, 0),
		Created:  pod.CreationTimestamp.Unix(),
	}
	if object.Waiting || len(pod.Spec.SchedulingGates) == 0 {
		object.Cost = podCost(pod, resizeAnswered(pod))
	}
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil && object.Waiting {
		object.Controller = controller.Kind + "/" + controller.Name
	}
	if pod.DeletionTimestamp != nil {
		object.GoneBy = pod.DeletionTimestamp.Unix()
	}
	object.TimedOut = pod.Status.Reason == "DeadlineExceeded" // as the kubelet says it
	return object
}

// Grace returns how many seconds a pod may take to end once it is told to.
func Grace(pod *corev1.Pod) int64 {
	const century = 100 * 365 * 24 * 60 * 60
	return min(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds), century)
}

func lifetime(pod *corev1.Pod) (t ledger.Lifetime) {
	switch {
	case Finished(pod):
	case pod.DeletionTimestamp != nil:
		t.Ends = pod.DeletionTimestamp.Unix()
	case pod.Spec.ActiveDeadlineSeconds == nil:
		t.Service = pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
	default:
		t.Lasts = *pod.Spec.ActiveDeadlineSeconds + Grace(pod)
		if pod.Status.StartTime != nil {
			t.Ends = pod.Status.StartTime.Unix() + t.Lasts
		}
	}
	return t
}

// ResizedPod returns the cost of a pod whose new size the kubelet has not judged yet.
func ResizedPod(pod *corev1.Pod) ledger.Cost {
	return podCost(pod, false)
}

// Container returns what a pod would cost with only the named container.
func Container(pod *corev1.Pod, name string) ledger.Cost {
	alone := &corev1.Pod{Status: pod.Status}
	alone.Spec.Containers = slices.DeleteFunc(slices.Clone(pod.Spec.Containers), func(c corev1.Container) bool { return c.Name != name })
	return podCost(alone, resizeAnswered(pod))
}

// Deadline returns the time after which a pod that is being deleted counts as gone from its node,
// which may be lost. From then on it costs Overdue.
func Deadline(pod *corev1.Pod) (deadline time.Time) {
	if pod.DeletionTimestamp != nil && pod.DeletionGracePeriodSeconds != nil {
		deadline = pod.DeletionTimestamp.Add(time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second)
	}
	return deadline
}

// Overdue returns what is left of a pod's cost after its deadline: its place in count/pods.
func Overdue(cost ledger.Cost) ledger.Cost {
	return ledger.Cost{Scope: cost.Scope, Price: ledger.NewPrice(ledger.Amounts{ledger.PodCount: cost.Price.Of(ledger.PodCount)})}
}

// resizeAnswered reports whether a pending resize condition is about the pod's present size. Native
// quota ignores the size of a pod marked infeasible, even if the mark is about an earlier size.
func resizeAnswered(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodResizePending && c.ObservedGeneration != 0 && c.ObservedGeneration < pod.Generation
	})
}

func podCost(pod *corev1.Pod, resizeAnswered bool) ledger.Cost {
	priced := pod
	if pod.DeletionTimestamp != nil || !resizeAnswered {
		priced = new(*pod)
		priced.DeletionTimestamp = nil
	}
	if !resizeAnswered {
		priced.Status.Conditions = nil
	}
	usage := must(core.PodUsageFunc(priced, clock.RealClock{}))
	return ledger.Cost{Scope: podScope(pod), Price: AllSpellings(ledger.NewPrice(Amounts(usage))), Unstated: unstated(pod), Lifetime: lifetime(pod)}
}

// unstated returns the keys for which native quota would demand an amount in every container.
func unstated(pod *corev1.Pod) (keys []ledger.Key) {
	if resourcehelper.IsPodLevelResourcesSet(pod) {
		return nil
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		var noRequest, noLimit bool
		for container := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
			_, requested := container.Resources.Requests[name]
			_, limited := container.Resources.Limits[name]
			noRequest, noLimit = noRequest || !requested, noLimit || !limited
		}
		if noRequest {
			keys = append(keys, ledger.Key(name), ledger.Key("requests."+name))
		}
		if noLimit {
			keys = append(keys, ledger.Key("limits."+name))
		}
	}
	return keys
}

// must unwraps an evaluator's result. They fail only when given an object of another type.
func must[T any](result T, err error) T {
	if err != nil {
		panic(fmt.Errorf("quota evaluator: %w", err))
	}
	return result
}
