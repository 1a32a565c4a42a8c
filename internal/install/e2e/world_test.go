package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// get reads an object again.
func get[T any, P interface {
	*T
	client.Object
}](w *world, object P) P {
	w.Helper()
	fresh := P(new(T))
	w.Must(w.Client.Get(w.Context(), client.ObjectKeyFromObject(object), fresh))
	return fresh
}

func own(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: install.Namespace, Name: name}
}

func theAAQ() *aaq.AAQ { return &aaq.AAQ{ObjectMeta: metav1.ObjectMeta{Name: "aaq"}} }

func (w *world) trySet(spec string) error {
	return w.Client.Patch(w.Context(), theAAQ(), client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`)))
}

// set edits the AAQ object.
func (w *world) set(spec string) {
	w.Helper()
	w.Must(w.trySet(spec))
}

func cpus(n int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(n, resource.DecimalSI)}
}

// team makes a gated namespace with a quota of CPUs.
func (w *world) team(namespace string, limit int64) *aaq.ApplicationAwareResourceQuota {
	w.Helper()
	w.Must(w.CreateNamespace(w.Context(), namespace, map[string]string{aaq.GatingLabel: "true"}))
	quota := &aaq.ApplicationAwareResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "team"}}
	quota.Spec.Hard = cpus(limit)
	w.Must(w.Client.Create(w.Context(), quota))
	return quota
}

func (w *world) uses(quota *aaq.ApplicationAwareResourceQuota, want int64) {
	w.Helper()
	w.Eventually(func() error { return verify.Equal("CPUs in use", get(w, quota).Status.Used.Cpu().Value(), want) })
}

// pod makes one that asks for a CPU.
func (w *world) pod(namespace, name string) *corev1.Pod {
	w.Helper()
	pod := sandbox.NewPod(namespace, name, cpus(1))
	w.Must(w.Client.Create(w.Context(), pod))
	return pod
}

// pinned returns a pod that cannot wait, and so needs a reservation.
func pinned(namespace, name string) *corev1.Pod {
	pod := sandbox.NewPod(namespace, name, cpus(1))
	pod.Spec.NodeName = "simulated-1"
	return pod
}

func (w *world) gated(pod *corev1.Pod) bool {
	w.Helper()
	return charge.HasGate(get(w, pod).Spec.SchedulingGates)
}

func (w *world) released(pod *corev1.Pod) {
	w.Helper()
	w.Eventually(func() error { return verify.Equal(pod.Name+" is gated", w.gated(pod), false) })
}

func (w *world) events(namespace, name string) (text string) {
	w.Helper()
	events, err := w.Kube.CoreV1().Events(namespace).List(w.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
	w.Must(err)
	for _, event := range events.Items {
		text += event.Reason + ": " + event.Message + "\n"
	}
	return text
}

// waits returns once Berth has judged a pod and held it.
func (w *world) waits(pod *corev1.Pod) *corev1.Pod {
	w.Helper()
	w.Eventually(func() error {
		w.Must(verify.Equal(pod.Name+" is gated", w.gated(pod), true))
		return verify.Contains(w.events(pod.Namespace, pod.Name), "WaitingForQuota")
	})
	return pod
}

func (w *world) remove(object client.Object) {
	w.Helper()
	w.Must(w.Client.Delete(w.Context(), object))
}

func (w *world) replicas() []corev1.Pod {
	w.Helper()
	var pods corev1.PodList
	w.Must(w.Client.List(w.Context(), &pods, client.InNamespace(install.Namespace), client.MatchingLabels(install.ControllerLabels)))
	return pods.Items
}

// scale returns once the Deployment has that many pods.
func (w *world) scale(n int) {
	w.Helper()
	w.run("kubectl", "-n", install.Namespace, "scale", "deployment", install.Controller, fmt.Sprint("--replicas=", n))
	w.Eventually(func() error { return verify.Equal("replicas", len(w.replicas()), n) })
}

func (w *world) healthy() {
	w.Helper()
	w.Eventually(func() error {
		output, err := w.try(berth, "check")
		return errors.Join(err, verify.Equal("rolling out", verify.Contains(output, "up to date") == nil, false))
	})
}

// leader waits for one whose term is later than the given one.
func (w *world) leader(after int32) (pod *corev1.Pod, term int32) {
	w.Helper()
	w.Eventually(func() error {
		lease := get(w, &coordinationv1.Lease{ObjectMeta: own(install.Controller)})
		for _, replica := range w.replicas() {
			pod, term = &replica, *lease.Spec.LeaseTransitions
			if term > after && strings.HasPrefix(lease.Annotations["berth.dev/address"], pod.Status.PodIP+":") {
				return nil
			}
		}
		return fmt.Errorf("no leader after term %d: %v", after, lease)
	})
	return pod, term
}

func (w *world) signal(pod *corev1.Pod, signal syscall.Signal) {
	w.Helper()
	pid, err := strconv.Atoi(strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "process://"))
	w.Must(err)
	w.Must(syscall.Kill(pid, signal))
}

func (w *world) logOf(pod *corev1.Pod) string {
	w.Helper()
	text, err := os.ReadFile(filepath.Join(w.dir, "logs", pod.Namespace+"_"+pod.Name+"_berth.log"))
	w.Must(err)
	return string(text)
}
