// Package demo shows two teams that submit more work than their quotas allow, two training jobs that run in turn, a team
// that borrows GPUs and gives them back, a pod that waits for GPU memory, and a virtual machine that migrates while its quota is full.
package demo

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-dev/berth/internal/cli"
	"github.com/berth-dev/berth/internal/sandbox"
)

const (
	// statusDelay is the time that status takes to show the work.
	statusDelay = 1500 * time.Millisecond
	timeout     = 2 * time.Minute
)

// Run plays the demo. It fails unless every pod succeeds.
func Run(ctx context.Context, s *sandbox.Sandbox, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := createTeams(ctx, s); err != nil {
		return err
	}
	changes, err := s.WatchPods(ctx, corev1.NamespaceAll)
	if err != nil {
		return err
	}
	defer changes.Stop()

	fmt.Fprintf(out, "\n%s\n", story)
	start := time.Now()
	if err := submit(ctx, s); err != nil {
		return err
	}
	timeline := make(chan string, 3*pods)
	var followErr error
	go func() {
		defer close(timeline)
		followErr = follow(changes, start, timeline)
	}()

	time.Sleep(statusDelay)
	for _, args := range []string{"quota -A", "queue -A", "why -n " + speech + " " + lastPod} {
		if err := showCommand(ctx, s, out, args); err != nil {
			return err
		}
	}
	fmt.Fprint(out, "\nAs room comes back, the waiting pods start by themselves:\n")
	for line := range timeline {
		fmt.Fprintln(out, line)
	}
	if followErr != nil {
		return followErr
	}
	fmt.Fprintf(out, "\nAll %d pods ran, and none was refused.\n", pods)
	if err := runJobsInTurn(ctx, s, out); err != nil {
		return err
	}
	if err := borrowAndGiveBack(ctx, s, out); err != nil {
		return err
	}
	if err := waitForGPUMemory(ctx, s, out); err != nil {
		return err
	}
	if err := migrateAtFullQuota(ctx, s, out); err != nil {
		return err
	}
	_, err = fmt.Fprint(out, "\nFor a sandbox that stays up: berth-sandbox up --dir DIR\n")
	return err
}

func showCommand(ctx context.Context, s *sandbox.Sandbox, out io.Writer, args string) error {
	fmt.Fprintf(out, "\n$ berth %s\n", args)
	cmd := cli.New("berth", genericiooptions.IOStreams{Out: out, ErrOut: out})
	cmd.SetArgs(append(strings.Fields(args), "--kubeconfig", s.Kubeconfig()))
	return cmd.ExecuteContext(ctx)
}

func timelineEntry(start time.Time, who, what string) string {
	return fmt.Sprintf("%5.1fs  %-24s %s", time.Since(start).Seconds(), who, what)
}

// follow tells when each pod starts and ends, until all have succeeded.
func follow(changes sandbox.PodWatch, start time.Time, timeline chan<- string) error {
	type progress struct {
		created time.Time
		phase   corev1.PodPhase
	}
	seen, succeeded := map[types.UID]progress{}, 0
	return changes.Until(func(_ watch.EventType, pod *corev1.Pod) bool {
		last, known := seen[pod.UID]
		if !known {
			last.created = time.Now()
		}
		seen[pod.UID] = progress{last.created, pod.Status.Phase}
		tell := func(what string) { timeline <- timelineEntry(start, pod.Namespace+"/"+pod.Name, what) }
		switch waited := time.Since(last.created); {
		case pod.Status.Phase == last.phase:
		case pod.Status.Phase == corev1.PodRunning && waited > statusDelay:
			tell(fmt.Sprintf("runs, after waiting %.0fs", waited.Seconds()))
		case pod.Status.Phase == corev1.PodRunning:
			tell("runs")
		case pod.Status.Phase == corev1.PodSucceeded:
			tell("done")
			succeeded++
		}
		return succeeded == pods
	})
}
