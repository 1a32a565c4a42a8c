package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/sandbox"
)

const (
	robotics, ranking = "robotics", "ranking"

	sharingStory = `Teams robotics and ranking share 12 GPUs, and each is guaranteed 6. While ranking is idle, robotics runs two Jobs of 6.`
	reclaimStory = `Now ranking submits a Job of 6. A borrower may run for 10 minutes before it is evicted, which this demo sets to 0.`
)

// borrowAndGiveBack shows a Job that borrows another team's GPUs, is evicted when that team asks, and then runs again.
func borrowAndGiveBack(ctx context.Context, s *sandbox.Sandbox, out io.Writer) error {
	fmt.Fprintf(out, "\n%s\n", sharingStory)
	if err := createGuarantees(ctx, s); err != nil {
		return err
	}
	for _, name := range []string{"walk", "grasp"} {
		job := gangJob(robotics, name)
		delete(job.Spec.Template.Annotations, sandbox.RunForAnnotation)
		if err := s.Client.Create(ctx, job); err != nil {
			return err
		}
		if _, err := awaitJob(ctx, s, robotics, func(j *batchv1.Job) bool { return j.Name == name && runs(j) }); err != nil {
			return err
		}
	}
	time.Sleep(statusDelay)
	if err := showCommand(ctx, s, out, "quota -n "+robotics); err != nil {
		return err
	}

	fmt.Fprintf(out, "\n%s\n\n", reclaimStory)
	start := time.Now()
	if err := s.Client.Create(ctx, gangJob(ranking, "clicks")); err != nil {
		return err
	}
	evicted := func(j *batchv1.Job) bool { return j.Annotations[aaq.RequeuedAnnotation] != "" }
	for _, step := range []struct {
		team    string
		reached func(*batchv1.Job) bool
		what    string
	}{
		{robotics, evicted, "is evicted, and waits again"},
		{ranking, func(j *batchv1.Job) bool { return runs(j) || j.Status.Succeeded > 0 }, "runs on 6 GPUs"},
		{ranking, func(j *batchv1.Job) bool { return j.Status.Succeeded == workers }, "has finished"},
		{robotics, func(j *batchv1.Job) bool { return evicted(j) && runs(j) && j.Status.Failed == 0 }, "borrows them again, and has counted no failure"},
	} {
		job, err := awaitJob(ctx, s, step.team, step.reached)
		if err != nil {
			return err
		}
		fmt.Fprintln(out, timelineEntry(start, job.Namespace+"/"+job.Name, step.what))
	}
	return nil
}

func gpus(n int64) corev1.ResourceList {
	return corev1.ResourceList{"requests.nvidia.com/gpu": *resource.NewQuantity(n, resource.DecimalSI)}
}

func createGuarantees(ctx context.Context, s *sandbox.Sandbox) error {
	const department = "learning"
	shared := &aaq.ApplicationAwareClusterResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: department, Annotations: map[string]string{aaq.MinimumRunAnnotation: "0s"}}}
	shared.Spec.Selector.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"department": department}}
	shared.Spec.Quota.Hard = gpus(2 * workers)
	for _, team := range []string{robotics, ranking} {
		if err := s.CreateNamespace(ctx, team, map[string]string{aaq.GatingLabel: "true", "department": department}); err != nil {
			return err
		}
		quota := &aaq.ApplicationAwareResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: "gpus"}}
		quota.Spec.Hard, quota.Spec.Guaranteed = gpus(2*workers), gpus(workers)
		if err := s.Client.Create(ctx, quota); err != nil {
			return err
		}
	}
	return s.Client.Create(ctx, shared)
}

func runs(job *batchv1.Job) bool { return ptr.Deref(job.Status.Ready, 0) == workers }

// awaitJob returns the first of a team's Jobs to reach a state.
func awaitJob(ctx context.Context, s *sandbox.Sandbox, team string, reached func(*batchv1.Job) bool) (found *batchv1.Job, err error) {
	err = wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var jobs batchv1.JobList
		err := s.Client.List(ctx, &jobs, client.InNamespace(team))
		for _, job := range jobs.Items {
			if reached(&job) {
				found = &job
			}
		}
		return found != nil, err
	})
	return found, err
}
