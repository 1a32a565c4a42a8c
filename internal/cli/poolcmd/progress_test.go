package poolcmd

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/pool/plan"
)

// screenAfter replays the only movement that the console makes: up, and erasing from there.
func screenAfter(t *testing.T, file *os.File) (lines []string) {
	text, err := os.ReadFile(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	moves := regexp.MustCompile(`\x1b\[(\d*)A\r\x1b\[J`)
	for line := range strings.Lines(string(text)) {
		for _, move := range moves.FindAllStringSubmatch(line, -1) {
			up, _ := strconv.Atoi(move[1])
			lines = lines[:len(lines)-max(up, 1)]
		}
		line = ansi.Strip(moves.ReplaceAllString(line, ""))
		if line != "" {
			lines = append(lines, regexp.MustCompile(`^[⠀-⣿]| \(\d+s\)|\n`).ReplaceAllString(line, ""))
		}
	}
	return lines
}

func TestProgressOnATerminal(t *testing.T) {
	screen, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	p := &progress{console: prompt.New(t.Context(), prompt.Streams{Screen: screen, Out: screen})}
	a, b := plan.Step{Machine: "a", Title: "join"}, plan.Step{Machine: "b", Title: "join"}
	expect := func(want ...string) {
		t.Helper()
		if got := screenAfter(t, screen); !slices.Equal(got, append([]string{"Plan:", " 1. a, b: join"}, want...)) {
			t.Fatalf("the screen has %q, want the plan and %q", got, want)
		}
	}
	p.Show(&plan.Plan{Stages: [][]plan.Step{{a, b}}})
	p.Begin(a)
	p.Begin(b)
	expect(" [1/2] a: join", " [2/2] b: join")
	p.Say("a host's \x1b[2J")
	p.End(b, nil)
	expect("a host's ^[[2J", "✓ [2/2] b: join", " [1/2] a: join")
	p.End(a, errors.New("no"))
	expect("a host's ^[[2J", "✓ [2/2] b: join", "✗ [1/2] a: join")
}

func TestOnlyAYesIsConsent(t *testing.T) {
	for answer, want := range map[string]bool{"y\n": true, "YES\r\n": true, "\n": false, "n\n": false, "yep\n": false, "": false} {
		var asked strings.Builder
		in, err := os.Open(os.DevNull)
		if err != nil {
			t.Fatal(err)
		}
		p := &progress{console: prompt.New(t.Context(),
			prompt.Streams{Keyboard: in, Answers: strings.NewReader(answer), Questions: &asked})}
		err = p.Consent([]plan.Step{{Machine: "a", Harm: plan.Removes}, {Machine: "c", Harm: plan.Evicts},
			{Machine: "a", Harm: plan.Removes}, {Machine: "b", Harm: plan.Removes}})
		in.Close()
		if (err == nil) != want ||
			!strings.Contains(asked.String(), "takes a, b out of the cluster, and what is stored there is lost. It evicts the pods of c,") {
			t.Errorf("%q to %q: %v", answer, asked.String(), err)
		}
	}
}
