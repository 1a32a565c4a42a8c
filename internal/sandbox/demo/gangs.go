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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/sandbox"
)

const (
	training = "training"
	workers  = 6

	gangStory = `Team training may use 8 GPUs. It submits two Indexed Jobs, each of 6 workers that need one another.
Pod by pod they could get 5 GPUs and 3, and neither would ever run. Berth releases each Job whole.`
)

// runJobsInTurn shows two Jobs that do not fit together.
func runJobsInTurn(ctx context.Context, s *sandbox.Sandbox, out io.Writer) error {
	fmt.Fprintf(out, "\n%s\n", gangStory)
	if err := s.CreateNamespace(ctx, training, map[string]string{aaq.GatingLabel: "true"}); err != nil {
		return err
	}
	quota := &aaq.ApplicationAwareResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: training, Name: "gpus"}}
	quota.Spec.Hard = gpus(8)
	if err := s.Client.Create(ctx, quota); err != nil {
		return err
	}
	changes, err := s.WatchPods(ctx, training)
	if err != nil {
		return err
	}
	defer changes.Stop()
	start := time.Now()
	for _, job := range []*batchv1.Job{gangJob(training, "resnet"), gangJob(training, "bert")} {
		if err := s.Client.Create(ctx, job); err != nil {
			return err
		}
		if err := awaitPodsOf(ctx, s, job); err != nil {
			return err
		}
	}
	timeline, followed := make(chan string, 4), make(chan error, 1)
	go func() {
		defer close(timeline)
		followed <- followJobs(changes, start, timeline)
	}()
	if err := showCommand(ctx, s, out, "why -n "+training+" job/bert"); err != nil {
		return err
	}
	fmt.Fprintln(out)
	for line := range timeline {
		fmt.Fprintln(out, line)
	}
	return <-followed
}

func gangJob(team, name string) *batchv1.Job {
	j := job(team, name, workers, 1)
	j.Spec.CompletionMode, j.Spec.Template.Spec.Subdomain = new(batchv1.IndexedCompletion), name
	j.Spec.Template.Annotations[sandbox.RunForAnnotation] = "2s"
	j.Spec.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")}
	return j
}

// followJobs tells when all the workers of a Job have started and when they have ended, until two Jobs have.
func followJobs(changes sandbox.PodWatch, start time.Time, timeline chan<- string) error {
	type step struct {
		job   string
		phase corev1.PodPhase
	}
	phases, reached, done := map[types.UID]corev1.PodPhase{}, map[step]int{}, 0
	words := map[corev1.PodPhase]string{corev1.PodRunning: "runs on 6 GPUs", corev1.PodSucceeded: "has finished"}
	return changes.Until(func(_ watch.EventType, pod *corev1.Pod) bool {
		now := step{pod.Labels[batchv1.JobNameLabel], pod.Status.Phase}
		if phases[pod.UID] == now.phase || words[now.phase] == "" {
			return false
		}
		phases[pod.UID] = now.phase
		reached[now]++
		if reached[now] == workers {
			timeline <- timelineEntry(start, training+"/"+now.job, words[now.phase])
			if now.phase == corev1.PodSucceeded {
				done++
			}
		}
		return done == 2
	})
}
