package display

import (
	"io"
	"regexp"
	"strings"

	"charm.land/lipgloss/v2"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/berth-dev/berth/internal/text/printable"
)

// The colours of what is well, of what needs a look, and of what is wrong.
var (
	Good    = lipgloss.NewStyle().Foreground(lipgloss.Green)
	Caution = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	Bad     = lipgloss.NewStyle().Foreground(lipgloss.Red)
)

// colourCode matches what these three styles write, and no other command to the terminal.
var colourCode = regexp.MustCompile(`\x1b\[(3[123])?m`)

// unescaped returns the stream behind one of a command's writers, which escape all control characters. It is for
// finding out whether that is a terminal, and for Berth's own commands to the terminal.
func unescaped(w io.Writer) io.Writer {
	if escaping, is := w.(printable.Writer); is {
		return escaping.To
	}
	return w
}

// Coloured returns a writer that escapes as w does, except for the colours of Good, Caution and Bad. It passes those
// on if the terminal wants them, and else leaves them out.
func Coloured(w io.Writer) io.Writer {
	return colourWriter{to: unescaped(w), wanted: wantsColour(w)}
}

func wantsColour(w io.Writer) bool { return printers.AllowsColorOutput(unescaped(w)) }

type colourWriter struct {
	to     io.Writer
	wanted bool
}

func (w colourWriter) Write(data []byte) (int, error) {
	var text strings.Builder
	start := 0
	for _, code := range colourCode.FindAllIndex(data, -1) {
		text.WriteString(printable.Text(string(data[start:code[0]])))
		if w.wanted {
			text.Write(data[code[0]:code[1]])
		}
		start = code[1]
	}
	text.WriteString(printable.Text(string(data[start:])))
	_, err := io.WriteString(w.to, text.String())
	if err != nil {
		return 0, err
	}
	return len(data), nil
}
