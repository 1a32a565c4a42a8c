package replay_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/replay"
)

const header = "namespace,submitted,duration,pods,nvidia.com/gpu\n"

func readJobs(file string) (*replay.Jobs, error) {
	return replay.ReadJobs(strings.NewReader(file), func(name corev1.ResourceName) bool {
		return slices.Contains([]corev1.ResourceName{"nvidia.com/gpu", "cpu", "hugepages-2Mi"}, name)
	})
}

func TestTimesCountFromTheFirstJob(t *testing.T) {
	const day = 24 * 60 * 60
	for cells, want := range map[string][]int64{
		"1700000060|1700000000":                  {60, 0},
		"0|1h|1:30:00":                           {0, 3600, 5400},
		"46083.5s|46090s":                        {0, 6},
		"2026-03-04 09:00|2026-03-04T10:00:01Z":  {0, 3601},
		"3/4/2026|3/5/2026|3/14/2026":            {0, day, 10 * day},
		"4/3/2026|5/3/2026|14/3/2026":            {0, day, 10 * day},
		"3/4/2026 9:00 AM|3/4/2026 1:00 PM":      {0, 4 * 3600},
		"4 Mar 2026 09:00|5 March 2026 09:00:30": {0, day + 30},
	} {
		jobs, err := readJobs(header + "a," + strings.ReplaceAll(cells, "|", ",1,1,1\na,") + ",1,1,1\n")
		if err != nil {
			t.Errorf("%s: %v", cells, err)
			continue
		}
		var got []int64
		for _, job := range jobs.Items {
			got = append(got, job.Submitted)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", cells, got, want)
		}
	}
}

func TestColumnsOfResources(t *testing.T) {
	jobs, err := readJobs("Pods,Name,Duration,Submitted,Namespace,requests.cpu,NVIDIA.com/GPU,hugepages-2Mi\n2,train,1m,0,Vision,500m,,1Gi\n")
	if err != nil {
		t.Fatal(err)
	}
	const want = "[cpu nvidia.com/gpu hugepages-2Mi] [name] vision 60"
	if got := fmt.Sprintf("%v %v %s %d", jobs.Resources, jobs.Ignored, jobs.Items[0].Namespace, jobs.Items[0].Duration); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestABadRowIsNamed(t *testing.T) {
	const good = header + "a,0,60,1,1\n"
	for _, c := range []struct{ file, want string }{
		{header, "it has no jobs below its header"},
		{"namespace,submitted,duration,pods,cpu,requests.cpu\n", "the header has two columns for cpu"},
		{good + "a b,0,60,1,1", `line 3: namespace is "a b": the name of a namespace`},
		{good + "a\x1b[2J,0,60,1,1", `line 3: namespace is "a\x1b[2J"`},
		{good + "Total,0,60,1,1", `line 3: namespace is "Total": remove this row`},
		{good + "\na,,60,1,1", "line 4: submitted is empty"},
		{good + "a,2026-03-04,60,1,1", `line 3: submitted is "2026-03-04": it is a date, and the first row has none`},
		{good + "a,1700000000000,60,1,1", `line 3: submitted is "1700000000000": it is too large for seconds`},
		{good + "a,1700000000,60,1,1", "line 3: submitted is more than ten years after the first job, on line 2"},
		{good + "a,0,-1,1,1", `line 3: duration is "-1"`},
		{good + "a,0,1e99,1,1", `line 3: duration is "1e99": it must be at most ten years`},
		{good + "a,0,60,0,1", `line 3: pods is "0": it must be a whole number from 1 to 10000`},
		{good + "a,0,60,1.5,1", `line 3: pods is "1.5"`},
		{good + "a,0,60,1,-1", `line 3: nvidia.com/gpu is "-1": it must be a quantity`},
		{header + "a,3/4/2026,1,1,1\na,3/5/2026,1,1,1", "line 3: submitted could have the day or the month first"},
		{header + "a,3/14/2026,1,1,1\na,14/3/2026,1,1,1", `line 3: submitted is "14/3/2026": its day and month are in another order`},
		{header + "a,46083.375,1,1,1\na,46084,1,1,1", "line 2: submitted could be seconds or a spreadsheet's count of days"},
	} {
		if _, err := readJobs(c.file); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
