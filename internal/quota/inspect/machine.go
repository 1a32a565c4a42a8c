package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirt "kubevirt.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// WhyMachine explains the launcher of a virtual machine that waits or, if none does, its latest one.
// It reads only pods, so it needs no rights on KubeVirt's kinds.
func (c *Cluster) WhyMachine(ctx context.Context, namespace, name string) (Pod, error) {
	launchers, err := c.launchers(ctx, namespace)
	if err != nil {
		return Pod{}, err
	}
	if len(launchers[name]) == 0 {
		return Pod{}, fmt.Errorf("no pod in namespace %s runs a virtual machine %q: it is stopped, KubeVirt has not created its pod yet, or it does not exist", namespace, name)
	}
	rank := func(pod corev1.Pod) int {
		switch {
		case charge.Ended(&pod):
			return 0
		case charge.HasGate(pod.Spec.SchedulingGates):
			return 2
		default:
			return 1
		}
	}
	pod := slices.MaxFunc(launchers[name], func(a, b corev1.Pod) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	return c.Why(ctx, namespace, pod.Name)
}

// MachineNames returns the names of a namespace's virtual machines that have a pod.
func (c *Cluster) MachineNames(ctx context.Context, namespace string) ([]string, error) {
	launchers, err := c.launchers(ctx, namespace)
	return slices.Sorted(maps.Keys(launchers)), err
}

// launchers returns the launchers of each machine.
func (c *Cluster) launchers(ctx context.Context, namespace string) (map[string][]corev1.Pod, error) {
	pods, err := c.kube.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: kubevirt.AppLabel + "=" + vm.LauncherLabelValue})
	if err != nil {
		return nil, err
	}
	launchers := map[string][]corev1.Pod{}
	for _, pod := range pods.Items {
		if launcher := vm.LauncherOf(&pod); launcher != nil {
			launchers[launcher.Name] = append(launchers[launcher.Name], pod)
		}
	}
	return launchers, nil
}
