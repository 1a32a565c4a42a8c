package simulatecmd

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/cli/displaytest"
)

const (
	examples = "../../../examples/simulate"
	header   = "namespace,submitted,duration,pods,nvidia.com/gpu\n"
)

func simulate(stdin, line string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	cmd := New("berth")
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&out)
	cmd.SetErr(&errOut)
	cmd.SetArgs(strings.Fields(line))
	err = cmd.Execute()
	return out.String(), errOut.String(), err
}

func TestTheGuideShowsWhatIsPrinted(t *testing.T) {
	t.Chdir(examples)
	page, err := os.ReadFile("../../docs/guides/simulate.md")
	if err != nil {
		t.Fatal(err)
	}
	jobs, err := os.ReadFile("jobs.csv")
	if err != nil || !strings.Contains(string(page), string(jobs)) {
		t.Errorf("the guide does not show jobs.csv: %v", err)
	}
	commands := strings.Split(string(page), "$ berth simulate ")[1:]
	if len(commands) == 0 {
		t.Fatal("the guide has no command")
	}
	for _, text := range commands {
		block, _, _ := strings.Cut(text, "```")
		line, shown, _ := strings.Cut(block, "\n")
		shown, cut := strings.CutSuffix(shown, "...\n")
		if stdout, stderr, err := simulate("", line); err != nil || stderr != "" || stdout != shown && (!cut || !strings.HasPrefix(stdout, shown)) {
			t.Errorf("%s: got %v, %q and:\n%s", line, err, stderr, stdout)
		}
	}
}

func TestItemsAreInTheOrderOfTheRows(t *testing.T) {
	t.Chdir(examples)
	const jobs = header + "ranking,1000,60,1,8\nrobotics,0,3600,2,8\n"
	for files, want := range map[string]string{
		"-f shared.yaml": "[map[evictions:0 namespace:ranking waitedSeconds:0] map[evictions:1 namespace:robotics waitedSeconds:60]]",
		"-f fixed.yaml -f shared.yaml": "[map[evictions:0 namespace:ranking policy:fixed.yaml waitedSeconds:0] " +
			"map[evictions:0 namespace:robotics neverRuns:true policy:fixed.yaml waitedSeconds:<nil>] " +
			"map[evictions:0 namespace:ranking policy:shared.yaml waitedSeconds:0] map[evictions:1 namespace:robotics policy:shared.yaml waitedSeconds:60]]",
	} {
		stdout, _, err := simulate(jobs, files+" --jobs - -o json")
		if err != nil {
			t.Fatal(err)
		}
		var result struct{ Items []map[string]any }
		if err := json.Unmarshal([]byte(stdout), &result); err != nil {
			t.Fatal(err)
		}
		for _, item := range result.Items {
			if why, set := item["neverRuns"]; set {
				item["neverRuns"] = why != ""
			}
		}
		if diff := cmp.Diff(want, fmt.Sprint(result.Items)); diff != "" {
			t.Errorf("%s: (-want +got)\n%s", files, diff)
		}
	}
}

func TestWarnings(t *testing.T) {
	t.Chdir(examples)
	shared, err := os.ReadFile("shared.yaml")
	if err != nil {
		t.Fatal(err)
	}
	unlabelled := strings.Replace(string(shared), "department: learning", "department: other", 2)
	for _, c := range []struct{ stdin, line, want string }{
		{"namespace,submitted,duration,pods,gpu\nranking,0,1,1,1\n", "-f fixed.yaml --jobs -", `these columns are ignored, since no quota limits them: "gpu"`},
		{header + "rankin,0,1,1,1\n", "-f fixed.yaml --jobs -", "so they never wait: rankin\n"},
		{header + "ranking,0,1,1,1\nranking,0,1,9,1\n", "-f fixed.yaml --jobs -", "jobs that never run (1). The first is on line 3"},
		{unlabelled, "-f - --jobs jobs.csv", "select no namespace that has jobs: learning."},
		{unlabelled, "-f - --jobs jobs.csv", "their guarantees have no effect: ranking, robotics\n"},
		{strings.ReplaceAll(string(shared), "gpu: 8", "gpu: 12"), "-f - --jobs jobs.csv", "guarantees of requests.nvidia.com/gpu in cluster quota learning add up to more than its limit"},
		{strings.ReplaceAll(string(shared), "gpu: 8", "gpus: 8"), "-f - --jobs jobs.csv", "no wider cluster quota limits requests.nvidia.com/gpus"},
		{
			"kind: ApplicationAwareResourceQuota\napiVersion: aaq.kubevirt.io/v1alpha1\nmetadata: {name: q, annotations: {berth.dev/weigth: '2'}}\nspec: {hard: {cpu: 1}}",
			"-f - --jobs jobs.csv", `"berth.dev/weigth" has no effect`,
		},
	} {
		if _, stderr, err := simulate(c.stdin, c.line); err != nil || !strings.Contains(stderr, c.want) {
			t.Errorf("got %v and %q, want %q", err, stderr, c.want)
		}
	}
}

func TestErrors(t *testing.T) {
	t.Chdir(examples)
	for line, want := range map[string]string{
		"--jobs jobs.csv":                 "give the quotas with -f",
		"-f fixed.yaml":                   "give the jobs with --jobs",
		"-f fixed.yaml jobs.csv":          "give each file of quotas with -f",
		"-f - --jobs -":                   "standard input can have the quotas or the jobs",
		"-f fixed.yaml --jobs -":          `standard input: line 2: duration is "soon"`,
		"-f fixed.yaml --jobs fixed.yaml": "fixed.yaml: it has no header",
		"-f ../job.yaml --jobs jobs.csv":  "../job.yaml: it has no ApplicationAwareResourceQuota",
	} {
		if stdout, _, err := simulate(header+"ranking,0,soon,1,1\n", line); err == nil || !strings.HasPrefix(err.Error(), want) || stdout != "" {
			t.Errorf("%s: got %v and %q, want %s", line, err, stdout, want)
		}
	}
}

func TestTables(t *testing.T) {
	cmd := New("berth")
	cmd.SetContext(t.Context())
	cmd.SetErr(io.Discard)
	for name, c := range map[string]struct {
		team  string
		files []string
	}{
		"one":        {strings.Repeat("long", 15), []string{"shared.yaml"}},
		"long_files": {"ranking", []string{strings.Repeat("folder/", 6) + "today.yaml", strings.Repeat("folder/", 6) + "new\x1b[2J\n.yaml"}},
		"many_files": {"ranking", strings.Fields(strings.Repeat("shared.yaml ", 16))},
	} {
		o := options{jobs: "-"}
		for range c.files {
			o.files = append(o.files, filepath.Join(examples, "shared.yaml"))
		}
		cmd.SetIn(strings.NewReader(header + "robotics,0,30h,2,8\n" + c.team + ",1h,3h,1,8\n"))
		r, err := o.run(cmd, false)
		if err != nil {
			t.Fatal(err)
		}
		for i, file := range c.files {
			r.Policies[i].File = file
		}
		if len(c.files) > 1 {
			r.resources = nil // its tables would show nothing new
		}
		displaytest.Check(t, name, func(w io.Writer) { printReport(w, r) })
	}
}

func TestProgress(t *testing.T) {
	t.Setenv("TERM", "xterm")
	const line, erase = "Simulating: 50 of 200 jobs have finished (25%)", "\x1b[K\r"
	for width, want := range map[int]string{
		0:  line + ", under a.yaml\n",
		80: "\r" + line + erase + "\r" + erase,
		20: "\r" + line[:19] + erase + "\r" + erase,
	} {
		page := &display.Page{Width: width}
		p := newProgress(page, "a.yaml", 200)
		p.next = time.Now().Add(time.Hour)
		p.show(10)
		p.next = time.Time{}
		p.show(50)
		p.end()
		if page.Width = 0; page.String() != want {
			t.Errorf("at %d columns: got %q, want %q", width, page.String(), want)
		}
	}
}
