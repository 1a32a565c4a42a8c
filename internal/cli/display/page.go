package display

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// A Page collects text for a terminal of some width, or for a file or a pipe if Width is zero.
type Page struct {
	Width int
	text  strings.Builder
}

func (p *Page) Write(data []byte) (int, error) { return p.text.Write(data) }

// String returns the text, with the lines that are too long for the terminal broken between words.
func (p *Page) String() string {
	if p.Width == 0 {
		return p.text.String()
	}
	var text strings.Builder
	for line := range strings.Lines(p.text.String()) {
		words := strings.TrimLeft(line, " ")
		indent := len(line) - len(words)
		for _, part := range wrap(strings.TrimSuffix(words, "\n"), indent, indent+2, p.Width) {
			text.WriteString(part + "\n")
		}
	}
	return text.String()
}

// Width returns the columns of the terminal that w is for, or zero if it is not for one.
func Width(w io.Writer) int {
	if page, is := w.(*Page); is {
		return page.Width
	}
	width, _ := terminalSize(w)
	return width
}

// terminalSize returns zeros unless w is a terminal that knows its size.
func terminalSize(w io.Writer) (width, height int) {
	file, is := unescaped(w).(*os.File)
	if !is {
		return 0, 0
	}
	width, height, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0, 0
	}
	return width, height
}

// wrap breaks text into lines that end by the column width. The first is indented by first, and the others by rest.
// A word that is too long for a line stays whole, and is left to the terminal to wrap, so that it can still be copied.
func wrap(text string, first, rest, width int) (lines []string) {
	line, empty := spaces(first), true
	for _, word := range wordsOf(text) {
		if !empty && lipgloss.Width(line+strings.TrimRight(word, " ")) > width {
			lines = append(lines, strings.TrimRight(line, " "))
			line = spaces(rest)
		}
		line, empty = line+word, false
	}
	return append(lines, strings.TrimRight(line, " "))
}

// word matches up to the next place where a line may be broken: after spaces, or after a comma. Messages put a kubectl
// command last, and it counts as one word, since a line break in it would spoil it for pasting into a shell.
var word = regexp.MustCompile(`kubectl .*|[^ ,]*(, *| +|$)`)

func wordsOf(text string) []string { return word.FindAllString(text, -1) }

func spaces(count int) string { return strings.Repeat(" ", count) }

// head returns as much of the beginning of text as a terminal shows without scrolling, and says how much is left out.
func head(text string, width, height int) string {
	rowsOf := func(line string) int { return max(1, (lipgloss.Width(line)+width-1)/width) }
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	rest := func(shown int) string {
		return fmt.Sprintf("… %d more lines; without --watch, all are shown", len(lines)-shown)
	}

	// The last row of the terminal is the cursor's.
	used, withRest := 0, 0
	for i, line := range lines {
		used += rowsOf(line)
		if used >= height {
			// The cut may fall inside coloured text.
			return strings.Join(append(lines[:withRest], ansi.ResetStyle+rest(withRest)), "\n") + "\n"
		}
		if used+rowsOf(rest(i+1)) < height {
			withRest = i + 1
		}
	}
	return text
}
