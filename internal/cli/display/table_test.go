package display

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"
)

func printed(table Table, width int) string {
	page := &Page{Width: width}
	table.Print(page)
	return "\n" + page.String()
}

func TestATableSuitsTheWidth(t *testing.T) {
	const note = "it waits for a long time, and for a reason that takes many words"
	notes := Table{Rows: [][]string{{"NAME", "NOTE"}, {"first-of-all", note}, {"second", note}, {"third", "fine"}}}
	machines := Table{Headings: true, Details: 2, Rows: [][]string{
		{"RACK", "NAME", "STATE", "VERSION", "OWNER"},
		{"rack-in-the-cellar", "a", "up", "1.37.2", "vision"},
		{"", "a-name-that-is-very-long", "down", None, "speech"},
	}}
	for name, c := range map[string]struct {
		table Table
		width int
		want  string
	}{
		"no terminal": {notes, 0, `
NAME           NOTE
first-of-all   it waits for a long time, and for a reason that takes many words
second         it waits for a long time, and for a reason that takes many words
third          fine
`},
		"the last column wraps": {notes, 60, `
NAME          NOTE
first-of-all  it waits for a long time, and for a reason
              that takes many words
second        as above
third         fine
`},
		"the last column goes below": {notes, 45, `
NAME          NOTE
first-of-all
      it waits for a long time, and for a
      reason that takes many words
second        as above
third         fine
`},
		"headings": {machines, 60, `
RACK
  NAME                       STATE   VERSION   OWNER
rack-in-the-cellar
  a                          up      1.37.2    vision
  a-name-that-is-very-long   down    -         speech
`},
		"details": {machines, 40, `
RACK
  NAME                       STATE
rack-in-the-cellar
  a                          up
      version: 1.37.2; owner: vision
  a-name-that-is-very-long   down
      owner: speech
`},
		"a long cell ends its line": {machines, 30, `
RACK
  NAME  STATE
rack-in-the-cellar
  a     up
      version: 1.37.2; owner:
      vision
  a-name-that-is-very-long
        down
      owner: speech
`},
	} {
		if diff := cmp.Diff(c.want, printed(c.table, c.width)); diff != "" {
			t.Errorf("%s: (-want +got)\n%s", name, diff)
		}
	}
}

func TestNoWordIsLostAndOnlyALongWordPassesTheWidth(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		columns, width := 4+random.IntN(3), 20+random.IntN(160)
		table := Table{Rows: [][]string{strings.Fields("A B C D E F")[:columns]}, Headings: seed%2 == 0, Details: random.IntN(3)}
		var words []string
		for range 1 + random.IntN(5) {
			cells := make([]string, columns)
			for i := range cells {
				first := len(words)
				for range 1 + random.IntN(1+i) {
					words = append(words, fmt.Sprintf("<%d%s>", len(words), strings.Repeat("x", random.IntN(1+random.IntN(60)))))
				}
				cells[i] = Caution.Render(strings.Join(words[first:], " "))
			}
			table.Rows = append(table.Rows, cells)
		}
		got := ansi.Strip(printed(table, width))
		for _, word := range words {
			if strings.Count(got, word) != 1 {
				t.Fatalf("seed %d: %s is not there once:%s", seed, word, got)
			}
		}
		for line := range strings.SplitSeq(got, "\n") {
			if len(line) > width && len(strings.Fields(line)) > 1 {
				t.Fatalf("seed %d: %q is wider than %d", seed, line, width)
			}
		}
	}
}

func TestTextIsBrokenBetweenWordsButNotInACommand(t *testing.T) {
	page := &Page{Width: 30}
	fmt.Fprint(page, "  12  in a class with a rather long name\n\nTo turn it on: kubectl label namespace default gated=true\n")
	const want = "  12  in a class with a rather\n    long name\n\nTo turn it on:\n  kubectl label namespace default gated=true\n"
	if page.String() != want {
		t.Errorf("got %q, want %q", page, want)
	}
}
