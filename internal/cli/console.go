package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth-dev/berth/internal/text/printable"
)

// A console lets many goroutines print and ask. On a terminal, it keeps some live lines below the rest.
type console struct {
	ctx context.Context
	// in and screen are nil unless they are terminals.
	in, screen *os.File
	answers    *bufio.Reader
	out, ask   io.Writer

	mutex sync.Mutex
	live  func() []string
	drawn int
}

func newConsole(cmd *cobra.Command) *console {
	c := &console{ctx: cmd.Context(), in: terminal(cmd.InOrStdin()), answers: bufio.NewReader(cmd.InOrStdin()),
		out: coloured(cmd.OutOrStdout()), ask: cmd.ErrOrStderr(), live: func() []string { return nil }}
	if os.Getenv("TERM") != "dumb" {
		c.screen = terminal(cmd.OutOrStdout())
	}
	return c
}

// terminal returns the file behind one of a command's streams if that is a terminal, and else nil.
func terminal(stream any) *os.File {
	if w, is := stream.(printable.Writer); is {
		stream = w.To
	}
	if file, is := stream.(*os.File); is && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

func (c *console) attended() bool { return c.in != nil }

// Say prints text that may come from a host.
func (c *console) Say(text string) { c.print(printable.Text(text)) }

func (c *console) print(lines ...string) {
	c.change(func() {
		for _, line := range lines {
			fmt.Fprintln(c.out, line)
		}
	})
}

// change runs f alone, with the live lines out of the way.
func (c *console) change(f func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.drawn > 0 {
		fmt.Fprint(c.screen, ansi.CursorUp(c.drawn), "\r", ansi.EraseScreenBelow)
	}
	f()
	if c.drawn = 0; c.screen == nil {
		return
	}
	width, height, err := term.GetSize(int(c.screen.Fd()))
	if err != nil || width == 0 {
		width, height = 80, 24
	}
	lines := c.live()
	if room := max(height/2, 2); len(lines) > room {
		lines = append(lines[:room-1], fmt.Sprintf("  and %d more", len(lines)-room+1))
	}
	for _, line := range lines {
		fmt.Fprintln(c.out, ansi.Truncate(line, width-1, "…"))
	}
	c.drawn = len(lines)
}

// animate redraws the live lines until it is stopped.
func (c *console) animate() (stop func()) {
	ticks, done := time.NewTicker(250*time.Millisecond), make(chan struct{})
	go func() {
		for c.screen != nil {
			select {
			case <-ticks.C:
				c.change(func() {})
			case <-done:
				return
			}
		}
	}()
	return func() {
		ticks.Stop()
		close(done)
		c.change(func() { c.live = func() []string { return nil } })
	}
}

// Confirm takes only a yes for an answer.
func (c *console) Confirm(question string) (bool, error) {
	answer, err := c.question(question+" [y/N] ", func() (string, error) { return c.answers.ReadString('\n') })
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes", err
}

// Secret reads without echo.
func (c *console) Secret(question string) (string, error) {
	mustCleanUp(c.ctx) // the echo has to be turned on again
	return c.question(strings.TrimRight(question, ": ")+": ", func() (string, error) {
		defer fmt.Fprintln(c.ask)
		secret, err := term.ReadPassword(int(c.in.Fd()))
		return string(secret), err
	})
}

// question ends at an interrupt too, and leaves the terminal as it found it.
func (c *console) question(text string, read func() (string, error)) (answer string, err error) {
	type reply struct {
		text string
		err  error
	}
	c.change(func() {
		if err = context.Cause(c.ctx); err != nil {
			return
		}
		if state, err := term.GetState(int(c.in.Fd())); err == nil {
			defer term.Restore(int(c.in.Fd()), state) //nolint:errcheck // nothing more can be done for it
		}
		fmt.Fprint(c.ask, printable.Text(text))
		replies := make(chan reply, 1)
		go func() { text, err := read(); replies <- reply{text, err} }()
		select {
		case r := <-replies:
			answer, err = r.text, r.err
		case <-c.ctx.Done():
			err = context.Cause(c.ctx)
		}
		if err != nil {
			fmt.Fprintln(c.ask)
		}
	})
	return answer, err
}
