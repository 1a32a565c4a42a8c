package cli_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-dev/berth/internal/cli"
	"github.com/berth-dev/berth/internal/packaging/version"
)

func TestEveryCommandHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !cmd.Hidden && !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("no example runs %s", cmd.CommandPath())
		}
		for _, below := range cmd.Commands() {
			visit(below)
		}
	}
	visit(cli.New("kubectl berth", genericiooptions.IOStreams{}))
}

func TestHelpHasACommandsOwnFlagsFirst(t *testing.T) {
	want := regexp.MustCompile(`(?s)\nFlags:\n(.*--watch.*)\n\nFlags as in kubectl:\n.*--kubeconfig`)
	for _, command := range []string{"quota", "check"} {
		help, _ := run("", command+" --help")
		if own := want.FindStringSubmatch(help); own == nil || strings.Contains(own[1], "--kubeconfig") {
			t.Errorf("the help of %s is:\n%s", command, help)
		}
	}
}

func TestVersion(t *testing.T) {
	for _, line := range []string{"version", "--version"} {
		if stdout, stderr := run("", line); stdout != version.String()+"\n" {
			t.Errorf("%s prints %q and %q", line, stdout, stderr)
		}
	}
}

func TestMistakesNameTheNextStep(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a request for %s", r.URL) }))
	defer server.Close()
	t.Chdir(t.TempDir())
	t.Setenv("KUBECONFIG", "none")
	if err := os.WriteFile("job.yaml", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"quota --all":          "unknown flag: --all; see berth quota --help",
		"quota vision/team":    "as in: berth quota -n vision team",
		"queue vision":         "as in: berth queue -n vision",
		"check now":            `berth check takes no argument, and was given "now"`,
		"why ./job.yaml":       "as in: berth why -f ./job.yaml",
		"why lab/job/train":    "To list the pods that wait: berth queue",
		"release":              "name one pod",
		"release vision/train": "its namespace with -n",
	} {
		if _, stderr := run("", line+" --server "+server.URL); !strings.Contains(stderr, want) {
			t.Errorf("%s: got %q, want %q in it", line, stderr, want)
		}
	}
}

// run adds an error to stderr.
func run(stdin, line string) (stdout, stderr string) {
	var out, errOut strings.Builder
	cmd := cli.New("berth", genericiooptions.IOStreams{In: strings.NewReader(stdin), Out: &out, ErrOut: &errOut})
	cmd.SetArgs(strings.Fields(line))
	if err := cmd.Execute(); err != nil {
		errOut.WriteString("error: " + err.Error())
	}
	return out.String(), errOut.String()
}
