package e2e_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// A kubelet tells only in an event why a pod gets no network.
func TestInstallSaysWhyAPodHasNoNetwork(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.addDownNode()
	w.run("kubectl", "cordon", "--selector=kubernetes.io/os=linux")
	w.interruptAt("has no node", "install", "--image", berth)

	var pods corev1.PodList
	w.Eventually(func() error {
		w.Must(w.Client.List(w.Context(), &pods, client.InNamespace(install.Namespace)))
		return verify.Equal("pods", len(pods.Items), 2)
	})
	for _, pod := range pods.Items {
		w.Must(w.Client.SubResource("binding").Create(w.Context(), &pod, &corev1.Binding{Target: corev1.ObjectReference{Name: downNode}}))
		w.Must(w.Client.Create(w.Context(), &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
			Reason:         "FailedCreatePodSandBox", Message: `no network for sandbox "` + strings.Repeat("3a", 32) + `": flannel has no subnet`,
		}))
	}
	w.interruptAt("waits: no network for sandbox: flannel has no subnet", "install")
}
