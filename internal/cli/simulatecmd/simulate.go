// Package simulatecmd has the command simulate, which replays jobs under some quotas without a cluster.
package simulatecmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/quota/replay"
	"github.com/berth-dev/berth/internal/text/manifest"
	"github.com/berth-dev/berth/internal/text/spreadsheet"
)

const long = `Replay jobs under some quotas on a simulated clock, to see what a policy would do. It needs no cluster.

The jobs are a CSV file with the columns namespace, submitted, duration and pods, and one column for
each resource of a pod, such as nvidia.com/gpu. Times are seconds, or as in 2026-03-31 14:30 and 1h30m.
A row is one preemptible gang, and every namespace is gated. Nodes are not simulated.`

type options struct {
	files  []string
	jobs   string
	resume bool
}

// New returns the command simulate. Its examples call the program self.
func New(self string) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:     "simulate -f QUOTAS --jobs CSV",
		Short:   "Try quotas on a table of jobs, without a cluster",
		Long:    long,
		Example: fmt.Sprintf("  %[1]s simulate -f quotas.yaml --jobs jobs.csv\n  %[1]s simulate -f today.yaml -f planned.yaml --jobs jobs.csv --resume", self),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("give each file of quotas with -f and the jobs with --jobs, as in: %s simulate -f quotas.yaml --jobs jobs.csv", self)
			}
			return nil
		},
	}
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "a file or a folder with one policy's quotas; repeat it to compare policies")
	cmd.Flags().StringVar(&o.jobs, "jobs", "", "the CSV file of jobs, or - for standard input")
	cmd.Flags().BoolVar(&o.resume, "resume", false, "evicted jobs go on where they stopped, and do not start over")
	output := display.AddOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return display.View[*report]{Read: func() (*report, error) { return o.run(cmd, !output.ForPeople()) }, Print: printReport}.Show(cmd, output)
	}
	return cmd
}

// A report is the result. Its items are the jobs in the order of the rows, under one policy after another.
type report struct {
	Policies []policyReport `json:"policies"`
	Items    []item         `json:"items"`

	resources []corev1.ResourceName
	resume    bool
}

type policyReport struct {
	File string `json:"file"`
	// SpanSeconds is from the first job's arrival until the last one's end.
	SpanSeconds int64            `json:"spanSeconds"`
	Total       replay.Summary   `json:"total"`
	Teams       []replay.Summary `json:"teams"`
}

type item struct {
	// Policy is set if there are several.
	Policy    string `json:"policy,omitempty"`
	Namespace string `json:"namespace"`
	// WaitedSeconds is null for a job that never runs.
	WaitedSeconds *int64 `json:"waitedSeconds"`
	Evictions     int    `json:"evictions"`
	NeverRuns     string `json:"neverRuns,omitempty"`
}

func (o options) run(cmd *cobra.Command, withItems bool) (*report, error) {
	policies, jobs, err := o.read(cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	if len(jobs.Ignored) > 0 {
		quoted := make([]string, len(jobs.Ignored))
		for i, column := range jobs.Ignored {
			quoted[i] = spreadsheet.Quote(column)
		}
		display.Warn(cmd, []string{"these columns are ignored, since no quota limits them: " + strings.Join(quoted, ", ")})
	}
	r := &report{resources: jobs.Resources, resume: o.resume}
	for i, policy := range policies {
		bar := newProgress(cmd.ErrOrStderr(), nameOf(o.files[i]), len(jobs.Items))
		result, err := replay.Run(cmd.Context(), policy, jobs, replay.Options{Resume: o.resume, Progress: bar.show})
		bar.end()
		if err != nil {
			return nil, err
		}
		display.Warn(cmd, warnings(nameOf(o.files[i]), policy, jobs, result))
		teams, total := result.Summarize(jobs)
		r.Policies = append(r.Policies, policyReport{o.files[i], result.Span, total, teams})
		if withItems {
			r.addItems(jobs, result, len(policies) > 1)
		}
	}
	return r, nil
}

func (r *report) addItems(jobs *replay.Jobs, result *replay.Result, named bool) {
	for i, outcome := range result.Outcomes {
		row := item{Namespace: jobs.Items[i].Namespace, Evictions: outcome.Evictions, NeverRuns: outcome.NeverRuns}
		if outcome.NeverRuns == "" {
			row.WaitedSeconds = &result.Outcomes[i].Waited
		}
		if named {
			row.Policy = r.Policies[len(r.Policies)-1].File
		}
		r.Items = append(r.Items, row)
	}
}

func (o options) read(stdin io.Reader) (policies []*replay.Policy, jobs *replay.Jobs, err error) {
	switch {
	case len(o.files) == 0:
		return nil, nil, errors.New("give the quotas with -f")
	case o.jobs == "":
		return nil, nil, errors.New("give the jobs with --jobs")
	case o.jobs == manifest.Stdin && slices.Contains(o.files, manifest.Stdin):
		return nil, nil, errors.New("standard input can have the quotas or the jobs, but not both")
	}
	for _, file := range o.files {
		documents, err := manifest.Read([]string{file}, stdin)
		if err != nil {
			return nil, nil, err
		}
		policy, err := replay.ReadPolicy(documents)
		if errors.Is(err, replay.ErrNoQuota) {
			err = fmt.Errorf("%s: %w", nameOf(file), err)
		}
		if err != nil {
			return nil, nil, err
		}
		policies = append(policies, policy)
	}
	if o.jobs != manifest.Stdin {
		file, err := os.Open(o.jobs)
		if err != nil {
			return nil, nil, err
		}
		defer file.Close()
		stdin = file
	}
	jobs, err = replay.ReadJobs(stdin, func(resource corev1.ResourceName) bool {
		return slices.ContainsFunc(policies, func(p *replay.Policy) bool { return p.Limits(resource) })
	})
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", nameOf(o.jobs), err)
	}
	return policies, jobs, nil
}

func nameOf(file string) string {
	if file == manifest.Stdin {
		return "standard input"
	}
	return file
}
