package evaluator

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/price/sidecar/evaluate"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// A Request asks for the price of one pod.
type Request struct {
	// Pod has no scheduling gate. It may have finished.
	Pod *corev1.Pod

	namespace []*evaluate.Pod
}

// Finished reports whether the pod has succeeded or failed. Most evaluators do not match such a pod.
func (r Request) Finished() bool { return charge.Finished(r.Pod) }

// IsLauncher reports whether the pod runs a KubeVirt virtual machine. Unless the mode is
// IgnoreVmiCalculator, what a Func returns for such a pod is added to the price of the machine.
func (r Request) IsLauncher() bool { return vm.LauncherOf(r.Pod) != nil }

// Usage returns the pod's ordinary price, for an evaluator that adds to it or changes a part of it.
func (r Request) Usage() (corev1.ResourceList, error) {
	return core.PodUsageFunc(r.Pod, clock.RealClock{})
}

// Pods decodes every pod of the namespace: waiting and finished ones too, and Pod itself. Berth asks
// again when Pod changes, and not when the others do.
func (r Request) Pods() ([]*corev1.Pod, error) {
	pods := make([]*corev1.Pod, len(r.namespace))
	for i, message := range r.namespace {
		var err error
		if pods[i], err = decode(message); err != nil {
			return nil, err
		}
	}
	return pods, nil
}
