package demo

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/sandbox"
)

const (
	vision, speech = "vision", "speech"

	story = `Two teams may use 4 CPUs each, and 7 together.
Team vision submits a Job of 4 pods with 2 CPUs each. Team speech submits 3 such pods and a Job of 2 with 1 CPU.`
	pods    = 4 + 3 + 2
	lastPod = "decode-3"
)

func cpus(key corev1.ResourceName, n int64) corev1.ResourceList {
	return corev1.ResourceList{key: *resource.NewQuantity(n, resource.DecimalSI)}
}

func createTeams(ctx context.Context, s *sandbox.Sandbox) error {
	for _, team := range []string{vision, speech} {
		if err := s.CreateNamespace(ctx, team, map[string]string{aaq.GatingLabel: "true", "department": "research"}); err != nil {
			return err
		}
		quota := &aaq.ApplicationAwareResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: "team"}}
		quota.Spec.Hard = cpus(corev1.ResourceRequestsCPU, 4)
		if err := s.Client.Create(ctx, quota); err != nil {
			return err
		}
	}
	shared := &aaq.ApplicationAwareClusterResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "research"}}
	shared.Spec.Selector.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"department": "research"}}
	shared.Spec.Quota.Hard = cpus(corev1.ResourceRequestsCPU, 7)
	return s.Client.Create(ctx, shared)
}

func work() []client.Object {
	objects := []client.Object{job(vision, "train", 4, 2), job(speech, "clean", 2, 1)}
	for i := range 3 {
		objects = append(objects, pod(speech, fmt.Sprint("decode-", i+1), 2))
	}
	return objects
}

func pod(team, name string, cpu int64) *corev1.Pod {
	pod := sandbox.NewPod(team, name, cpus(corev1.ResourceCPU, cpu))
	pod.Annotations = map[string]string{sandbox.RunForAnnotation: "4s"}
	return pod
}

func job(team, name string, parallelism int32, cpu int64) *batchv1.Job {
	template := pod("", "", cpu)
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: name},
		Spec:       batchv1.JobSpec{Parallelism: &parallelism, Completions: &parallelism, Template: corev1.PodTemplateSpec{ObjectMeta: template.ObjectMeta, Spec: template.Spec}},
	}
}
