// Package displaytest compares what a command prints, at several widths, with a file that a person has read.
package displaytest

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"github.com/berth-dev/berth/internal/cli/display"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

// Check prints for terminals of 80 and 160 columns and for a pipe, and compares the result with testdata/NAME.txt.
// Whatever that file has, no line may be wider than its terminal.
func Check(t *testing.T, name string, printTo func(io.Writer)) {
	t.Helper()
	var got strings.Builder
	for _, width := range []int{80, 160, 0} {
		page := &display.Page{Width: width}
		printTo(page)
		text, title := ansi.Strip(page.String()), fmt.Sprint(width, " columns")
		if width == 0 {
			title = "no terminal"
		}
		fmt.Fprintf(&got, "-- %s --\n%s", title, text)
		for line := range strings.SplitSeq(text, "\n") {
			if width > 0 && ansi.StringWidth(line) > width {
				t.Errorf("%s: this is wider than %d columns: %s", name, width, line)
			}
		}
	}
	path := filepath.Join("testdata", name+".txt")
	if *update {
		if err := os.WriteFile(path, []byte(got.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Errorf("%s: (-want +got)\n%s", path, diff)
	}
}
