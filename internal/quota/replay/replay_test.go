package replay_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/quota/replay"
	"github.com/berth-dev/berth/internal/text/manifest"
)

func clusterQuota(gpus int, annotations string) string {
	return fmt.Sprintf("---\napiVersion: aaq.kubevirt.io/v1alpha1\nkind: ApplicationAwareClusterResourceQuota\n"+
		"metadata: {name: all, annotations: {%s}}\nspec: {selector: {}, quota: {hard: {requests.nvidia.com/gpu: %d}}}\n", annotations, gpus)
}

func quota(namespace, spec string) string {
	return fmt.Sprintf("---\napiVersion: aaq.kubevirt.io/v1alpha1\nkind: ApplicationAwareResourceQuota\n"+
		"metadata: {name: team, namespace: %s}\nspec: {%s}\n", namespace, spec)
}

func guarantee(namespace string, gpus int) string {
	return quota(namespace, fmt.Sprintf("guaranteed: {requests.nvidia.com/gpu: %d}", gpus))
}

func readPolicy(t *testing.T, text string) (*replay.Policy, error) {
	t.Helper()
	documents, err := manifest.Read([]string{manifest.Stdin}, strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return replay.ReadPolicy(documents)
}

// load takes rows that are separated by spaces.
func load(t *testing.T, quotas, rows string) (*replay.Policy, *replay.Jobs) {
	t.Helper()
	policy, err := readPolicy(t, quotas)
	if err != nil {
		t.Fatal(err)
	}
	jobs, err := replay.ReadJobs(strings.NewReader(header+strings.ReplaceAll(rows, " ", "\n")), policy.Limits)
	if err != nil {
		t.Fatal(err)
	}
	return policy, jobs
}

func TestWaitsAndEvictions(t *testing.T) {
	halves := clusterQuota(4, "") + guarantee("a", 2) + guarantee("b", 2)
	for name, c := range map[string]struct {
		quotas, rows string
		resume       bool
		// want has each job's wait, and after a slash its evictions if it has any.
		want string
	}{
		"a gang starts whole":                             {clusterQuota(4, ""), "a,0,100,1,1 a,10,100,2,2", false, "0 90"},
		"rows need not be in order":                       {clusterQuota(1, ""), "a,20,100,1,1 a,0,100,1,1 a,10,100,1,1", false, "180 0 90"},
		"equal times keep their order":                    {clusterQuota(1, ""), "a,0,30,1,1 a,0,20,1,1 a,0,10,1,1", false, "0 30 50"},
		"an end comes before an arrival at the same time": {clusterQuota(1, ""), "a,0,10,1,1 a,10,0,1,1 a,10,5,1,1", false, "0 0 0"},
		"a job without GPUs never waits":                  {clusterQuota(1, ""), "a,0,10,1,1 a,0,10,1,0", false, "0 0"},
		"a job above the limit holds nobody back":         {clusterQuota(1, "berth.dev/order: strict"), "a,0,10,2,1 a,1,10,1,1", false, "never 0"},

		"best-effort lets small jobs pass":       {clusterQuota(2, "berth.dev/order: best-effort"), "a,0,2h,1,1 a,1,10,1,2 a,90m,1h,1,1", false, "0 8999 0"},
		"strict lets none pass":                  {clusterQuota(2, "berth.dev/order: strict"), "a,0,100,1,1 a,1,10,1,2 a,2,10,1,1", false, "0 99 108"},
		"fair lets them pass for an hour":        {clusterQuota(2, ""), "a,0,2h,1,1 a,1,10,1,2 a,2,10,1,1 a,90m,1h,1,1", false, "0 7199 0 1810"},
		"the team that has used less goes first": {clusterQuota(1, ""), "a,0,100,1,1 a,1,100,1,1 b,2,10,1,1", false, "0 109 98"},

		"the younger borrower is evicted": {halves, "a,0,1h,1,2 a,10,1h,1,2 b,1000,100,1,2", false, "0 100/1 0"},
		"but not before its minimum run":  {halves, "a,0,1h,1,4 b,100,50,1,2", false, "50/1 500"},
		"a borrower waits its turn":       {halves, "a,0,1h,1,4 b,1000,50,1,3", false, "0 2600"},
		"all of a job's waits are summed": {halves, "a,0,1h,1,4 b,1000,50,1,2 b,2000,70,1,2", false, "120/2 0 0"},
		"an evicted job starts over":      {halves, "a,0,1h,1,4 b,1000,50,1,2 a,2000,10,1,4", false, "50/1 0 2650"},
		"or goes on where it has stopped": {halves, "a,0,1h,1,4 b,1000,50,1,2 a,2000,10,1,4", true, "50/1 0 1650"},
		"an evicted job keeps its age":    {halves, "a,0,1h,1,4 a,10,10,1,4 b,1000,50,1,2", true, "50/1 3640 0"},
	} {
		t.Run(name, func(t *testing.T) {
			policy, jobs := load(t, c.quotas, c.rows)
			result, err := replay.Run(t.Context(), policy, jobs, replay.Options{Resume: c.resume})
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, o := range result.Outcomes {
				if o.NeverRuns != "" {
					got = append(got, "never")
				} else {
					got = append(got, strings.TrimSuffix(fmt.Sprint(o.Waited, "/", o.Evictions), "/0"))
				}
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %v, want %s", got, c.want)
			}
		})
	}
}

func TestSummaries(t *testing.T) {
	policy, jobs := load(t, clusterQuota(4, "")+guarantee("b", 2), "a,0,2h,2,2 b,30m,1h,1,2 b,0,1h,5,1")
	result, err := replay.Run(t.Context(), policy, jobs, replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	teams, total := result.Summarize(jobs)
	var got []string
	for _, s := range append(teams, total) {
		got = append(got, fmt.Sprintf("%s: %d jobs, %d never, wait %v, %d evictions, %v used, %v lost",
			s.Namespace, s.Jobs, s.NeverRun, s.MeanWaitSeconds, s.Evictions, s.UsedHours["nvidia.com/gpu"], s.LostHours["nvidia.com/gpu"]))
	}
	want := []string{
		"a: 1 jobs, 0 never, wait 3600, 1 evictions, 10 used, 2 lost",
		"b: 2 jobs, 1 never, wait 0, 0 evictions, 2 used, 0 lost",
		": 3 jobs, 1 never, wait 1800, 1 evictions, 12 used, 2 lost",
	}
	if !slices.Equal(got, want) || result.Span != 12600 {
		t.Errorf("got %q over %d seconds", got, result.Span)
	}
}

func TestALongReplayReportsProgressAndCanBeStopped(t *testing.T) {
	const count = 10_000
	policy, jobs := load(t, clusterQuota(1, ""), strings.Repeat("a,0,1,1,1 ", count))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	last := 0
	_, err := replay.Run(ctx, policy, jobs, replay.Options{Progress: func(finished int) {
		if last = finished; finished > 0 {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) || last == 0 || last > count/2 {
		t.Errorf("got %v after %d jobs", err, last)
	}
}

func TestAPolicyThatCannotBeAppliedIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"apiVersion: v1\nkind: ConfigMap\n":                                  "it has no ApplicationAwareResourceQuota",
		"apiVersion: aaq.kubevirt.io/v1alpha1\nkind: ResourceQuota\n":        `has no kind "ResourceQuota"`,
		"apiVersion: v1\nkind: Namespace\nmetadata: {name: Vision}\n":        "the name of a namespace",
		guarantee("Vision", 1):                                               "the name of a namespace",
		guarantee("a", 1) + guarantee("a", 2):                                "an earlier quota has the same name",
		quota("a", "minimum: {cpu: 1}"):                                      "minimum",
		quota("a", "hard: {requests.cpu: 1}, guaranteed: {requests.cpu: 2}"): "spec.guaranteed",
		clusterQuota(1, "berth.dev/order: random"):                           "berth.dev/order",
	} {
		if _, err := readPolicy(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
