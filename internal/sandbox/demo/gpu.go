package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/sandbox"
)

const (
	language = "language"

	gpuStory = `The nodes have simulated GPUs of 40Gi and 80Gi, which the real scheduler allocates.
Team language may use 120Gi of GPU memory. Its pods tune and serve ask for a GPU of 80Gi each.`
)

// waitForGPUMemory shows a pod that waits for GPU memory, though GPUs are free.
func waitForGPUMemory(ctx context.Context, s *sandbox.Sandbox, out io.Writer) error {
	fmt.Fprintf(out, "\n%s\n", gpuStory)
	if err := s.CreateNamespace(ctx, language, map[string]string{aaq.GatingLabel: "true"}); err != nil {
		return err
	}
	quota := &aaq.ApplicationAwareResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: language, Name: "gpus"}}
	quota.Spec.Hard = corev1.ResourceList{sandbox.GPUClass + charge.DeviceDomain + "memory": resource.MustParse("120Gi")}
	large := sandbox.NewTemplate(language, "large", sandbox.GPUClass, 1,
		fmt.Sprintf(`device.capacity[%q].memory.compareTo(quantity("80Gi")) >= 0`, sandbox.GPUDriver))
	tune, serve := sandbox.WithTemplate(sandbox.NewPod(language, "tune", nil), large.Name), sandbox.WithTemplate(sandbox.NewPod(language, "serve", nil), large.Name)
	for _, object := range []client.Object{quota, large, tune, serve} {
		if err := s.Client.Create(ctx, object); err != nil {
			return err
		}
	}
	if err := awaitRunning(ctx, s, tune); err != nil {
		return err
	}
	time.Sleep(statusDelay)
	if err := showCommand(ctx, s, out, "why -n "+language+" "+serve.Name); err != nil {
		return err
	}
	if err := s.Client.Delete(ctx, tune); err != nil {
		return err
	}
	if err := awaitRunning(ctx, s, serve); err != nil {
		return err
	}
	fmt.Fprint(out, "\nWhen tune is deleted, serve starts by itself:\n")
	return showCommand(ctx, s, out, "devices --node "+serve.Spec.NodeName)
}

func awaitRunning(ctx context.Context, s *sandbox.Sandbox, pod *corev1.Pod) error {
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := s.Client.Get(ctx, client.ObjectKeyFromObject(pod), pod)
		return pod.Status.Phase == corev1.PodRunning, err
	})
}
