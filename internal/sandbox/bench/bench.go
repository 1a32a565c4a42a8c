// Package bench measures Berth beside no quota and native ResourceQuota on one control plane.
//
// The speed of a control plane swings from one minute to the next, so the things compared take turns and
// every figure is a median. The pods name a scheduler that does not exist: the work measured ends
// where scheduling begins.
package bench

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/cli-runtime/pkg/printers"

	"github.com/berth-dev/berth/internal/sandbox"
)

// Options sizes the load. The command's flags say what each is.
type Options struct {
	Rounds, Pods, Waiting, Members, Viewers, Flood, Running int
}

// A Measure is one comparison. It needs a sandbox of its own.
type Measure struct {
	Name, About string
	run         func(*bench, context.Context) error
}

// Measures has them all.
var Measures = []Measure{
	{"rate", "pods that fit, beside no quota and native ResourceQuota", (*bench).rate},
	{"release", "freed room to the next release, and writes while idle", (*bench).release},
	{"gang", "the release of a gang, beside that of as many single pods", (*bench).gang},
	{"members", "pods that fit a cluster quota with many members, and with few", (*bench).members},
	{"views", "object sizes and writes under a very large cluster quota", (*bench).views},
	{"flood", "one tenant's waits while another floods the cluster", (*bench).flood},
	{"memory", "the controller's memory, and its restart beside a list of the pods", (*bench).memory},
}

// Run measures, and prints the results. It shows its progress on a second stream.
func (m Measure) Run(ctx context.Context, s *sandbox.Sandbox, options Options, out, progress io.Writer) error {
	return m.run(&bench{s, options, out, progress}, ctx)
}

type bench struct {
	*sandbox.Sandbox
	Options
	out, progress io.Writer
}

func (b *bench) say(format string, args ...any) { fmt.Fprintf(b.progress, format+"\n", args...) }

// print shows a result as a title and a table, whose cells end at tabs.
func (b *bench) print(title string, rows ...string) error {
	fmt.Fprintf(b.out, "%s, %s gating\n\n", title, b.Gating)
	table := printers.GetNewTabWriter(b.out)
	for _, row := range rows {
		fmt.Fprintln(table, row)
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func millisecondsSince(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }
