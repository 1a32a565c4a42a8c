package simulatecmd

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/berth-dev/berth/internal/cli/display"
)

// progress shows how far a long replay has come: on one line of a terminal, or else as a new line now and then.
type progress struct {
	out      io.Writer
	file     string
	jobs     int
	terminal bool
	next     time.Time
	// shown is set once a line is on the terminal.
	shown bool
}

func newProgress(out io.Writer, file string, jobs int) *progress {
	return &progress{out: out, file: file, jobs: jobs, terminal: display.Width(out) > 0 && os.Getenv("TERM") != "dumb", next: time.Now().Add(time.Second)}
}

func (p *progress) show(finished int) {
	if time.Now().Before(p.next) {
		return
	}
	line := fmt.Sprintf("Simulating: %d of %d jobs have finished (%d%%)", finished, p.jobs, 100*finished/p.jobs)
	if !p.terminal {
		fmt.Fprintf(p.out, "%s, under %s\n", line, display.Plain(p.file))
		p.next = time.Now().Add(5 * time.Second)
		return
	}
	display.Overwrite(p.out, line)
	p.shown, p.next = true, time.Now().Add(time.Second/5)
}

func (p *progress) end() {
	if p.shown {
		display.Overwrite(p.out, "")
	}
}
