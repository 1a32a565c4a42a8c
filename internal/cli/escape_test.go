package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-dev/berth/internal/cli/display"
)

func TestACommandCannotForgetToEscape(t *testing.T) {
	const text, want = "a\a\b\x1b[2J\x1b[8m\u009b\u202e\n", `a\u0007\u0008^[[2J^[[8m\u009b\u202e` + "\n"
	var stdout, stderr strings.Builder
	root := New("berth", genericiooptions.IOStreams{Out: &stdout, ErrOut: &stderr})
	root.AddCommand(&cobra.Command{Use: "careless", Run: func(cmd *cobra.Command, _ []string) {
		fmt.Fprint(cmd.OutOrStdout(), text)
		fmt.Fprint(display.Coloured(cmd.OutOrStdout()), text)
		fmt.Fprint(cmd.ErrOrStderr(), text)
	}})
	root.SetArgs([]string{"careless"})
	err := root.Execute()
	if err != nil || stdout.String() != want+want || stderr.String() != want {
		t.Errorf("got %v, %q and %q", err, stdout.String(), stderr.String())
	}
}
