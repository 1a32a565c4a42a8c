package demo

import (
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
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

// submit has the pods arrive in one order, so that every run shows the same figures.
func submit(ctx context.Context, s *sandbox.Sandbox) error {
	for _, object := range []client.Object{
		job(vision, "train", 4, 2), pod(speech, "decode-1", 2), job(speech, "clean", 2, 1), pod(speech, "decode-2", 2), pod(speech, lastPod, 2),
	} {
		if err := s.Client.Create(ctx, object); err != nil {
			return err
		}
		if job, isJob := object.(*batchv1.Job); isJob {
			if err := awaitPodsOf(ctx, s, job); err != nil {
				return err
			}
		}
	}
	return nil
}

func awaitPodsOf(ctx context.Context, s *sandbox.Sandbox, job *batchv1.Job) error {
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var made corev1.PodList
		err := s.Client.List(ctx, &made, client.InNamespace(job.Namespace), client.MatchingLabels{batchv1.JobNameLabel: job.Name})
		return len(made.Items) >= int(*job.Spec.Parallelism), err
	})
}

func pod(team, name string, cpu int64) *corev1.Pod {
	pod := sandbox.NewPod(team, name, cpus(corev1.ResourceCPU, cpu))
	pod.Annotations = map[string]string{sandbox.RunForAnnotation: "3s"}
	return pod
}

func job(team, name string, parallelism int32, cpu int64) *batchv1.Job {
	template := pod("", "", cpu)
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: name},
		Spec:       batchv1.JobSpec{Parallelism: &parallelism, Completions: &parallelism, Template: corev1.PodTemplateSpec{ObjectMeta: template.ObjectMeta, Spec: template.Spec}},
	}
}
