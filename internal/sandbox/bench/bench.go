// Package bench measures Berth beside no quota and native ResourceQuota on one control plane.
//
// The speed of a control plane swings from one minute to the next, so the systems take turns and
// every figure is a median. The pods name a scheduler that does not exist: the work measured ends
// where scheduling begins.
package bench

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/berth-dev/berth/internal/sandbox"
)

// Options sizes the load.
type Options struct {
	Rounds, Pods, Waiting int
}

const (
	namespaces = 10
	clients    = 16
	// samplesPerRound is the number of timed releases, and of timed creates, for each round.
	samplesPerRound = 10
	// settle is long enough for every coalesced status write to be sent.
	settle = 1500 * time.Millisecond
)

// Run measures, and prints the results. It shows its progress on a second stream.
func Run(ctx context.Context, s *sandbox.Sandbox, options Options, out, progress io.Writer) error {
	systems, err := measureRates(ctx, s, options, progress)
	if err != nil {
		return err
	}
	fmt.Fprintf(progress, "timing releases with %d pods waiting\n", options.Waiting)
	release, create, err := measureRelease(ctx, s, options)
	if err != nil {
		return err
	}

	fmt.Fprintf(out, "%d pods over %d namespaces from %d clients, %s gating, medians of %d interleaved rounds\n\n", options.Pods, namespaces, clients, s.Gating, options.Rounds)
	table := printers.GetNewTabWriter(out)
	fmt.Fprintln(table, "SYSTEM\tPODS/S\tSHARE OF NO QUOTA\tAPI WRITES PER POD")
	for _, system := range systems {
		fmt.Fprintf(table, "%s\t%.0f\t%.2f\t%.2f\n", system.title, median(system.rates), median(system.rates)/median(systems[0].rates), median(system.writes))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "\nFreed room to next release, %d pods waiting: %.1f ms\nOne lone create to its watch event: %.1f ms\nRatio: %.1f\n",
		options.Waiting, median(release), median(create), median(release)/median(create))
	return err
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func newPod(namespace, name string) *corev1.Pod {
	pod := sandbox.NewPod(namespace, name, corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("1Gi")})
	pod.Spec.SchedulerName = "none"
	return pod
}

// roomFor returns limits that n pods fill.
func roomFor(n int) corev1.ResourceQuotaSpec {
	return corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{
		corev1.ResourcePods:           *resource.NewQuantity(int64(n), resource.DecimalSI),
		corev1.ResourceRequestsCPU:    *resource.NewQuantity(int64(n), resource.DecimalSI),
		corev1.ResourceRequestsMemory: *resource.NewQuantity(int64(n)<<30, resource.BinarySI),
	}}
}
