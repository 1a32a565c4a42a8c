// Package prompt asks the user for consent and secrets, and shows the progress of work without garbling those questions.
package prompt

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

	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/cli/interrupt"
	"github.com/berth-dev/berth/internal/text/printable"
)

// A Console lets many goroutines print and ask. On a terminal, it keeps some live lines below the rest.
type Console struct {
	ctx     context.Context
	streams Streams
	answers *bufio.Reader

	mutex sync.Mutex
	live  func() []string
	drawn int
}

// Streams are what a Console reads and writes.
type Streams struct {
	Answers        io.Reader
	Out, Questions io.Writer
	// Keyboard and Screen are the files behind Answers and Out if those are terminals, and else nil.
	Keyboard, Screen *os.File
}

// New returns a Console whose questions end when the context does.
func New(ctx context.Context, streams Streams) *Console {
	return &Console{ctx: ctx, streams: streams, answers: bufio.NewReader(streams.Answers), live: func() []string { return nil }}
}

// For returns a Console on a command's streams.
func For(cmd *cobra.Command) *Console {
	streams := Streams{
		Answers: cmd.InOrStdin(), Out: display.Coloured(cmd.OutOrStdout()), Questions: cmd.ErrOrStderr(),
		Keyboard: terminal(cmd.InOrStdin()),
	}
	if os.Getenv("TERM") != "dumb" {
		streams.Screen = terminal(cmd.OutOrStdout())
	}
	return New(cmd.Context(), streams)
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

// Context returns the command's context.
func (c *Console) Context() context.Context { return c.ctx }

// Attended reports whether someone is there to answer questions.
func (c *Console) Attended() bool { return c.streams.Keyboard != nil }

// ShowsLiveLines reports whether the output is a terminal on which lines can be redrawn.
func (c *Console) ShowsLiveLines() bool { return c.streams.Screen != nil }

// SetLiveLines sets the source of the live lines. It is never called at the same time as a function given to [Console.Update].
func (c *Console) SetLiveLines(lines func() []string) {
	c.Update(func(io.Writer) { c.live = lines })
}

// Say prints text that may come from a host.
func (c *Console) Say(text string) { c.Print(printable.Text(text)) }

// Print prints lines that are escaped already, and may have colours.
func (c *Console) Print(lines ...string) {
	c.Update(func(out io.Writer) {
		for _, line := range lines {
			fmt.Fprintln(out, line)
		}
	})
}

// Update runs f under the console's lock. It erases the live lines first, so that f can print, and draws them again after.
func (c *Console) Update(f func(out io.Writer)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.drawn > 0 {
		fmt.Fprint(c.streams.Screen, ansi.CursorUp(c.drawn), "\r", ansi.EraseScreenBelow)
	}
	f(c.streams.Out)
	c.drawn = 0
	if c.streams.Screen == nil {
		return
	}
	width, height, err := term.GetSize(int(c.streams.Screen.Fd()))
	if err != nil || width == 0 {
		width, height = 80, 24
	}
	lines := c.live()
	if room := max(height/2, 2); len(lines) > room {
		lines = append(lines[:room-1], fmt.Sprintf("  and %d more", len(lines)-room+1))
	}
	for _, line := range lines {
		fmt.Fprintln(c.streams.Out, ansi.Truncate(line, width-1, "…"))
	}
	c.drawn = len(lines)
}

// Animate redraws the live lines until it is stopped.
func (c *Console) Animate() (stop func()) {
	ticks, done := time.NewTicker(250*time.Millisecond), make(chan struct{})
	go func() {
		for c.streams.Screen != nil {
			select {
			case <-ticks.C:
				c.Update(func(io.Writer) {})
			case <-done:
				return
			}
		}
	}()
	return func() {
		ticks.Stop()
		close(done)
		c.SetLiveLines(func() []string { return nil })
	}
}

// Confirm takes only a yes for an answer.
func (c *Console) Confirm(question string) (bool, error) {
	answer, err := c.question(question+" [y/N] ", func() (string, error) { return c.answers.ReadString('\n') })
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes", err
}

// Secret reads without echo.
func (c *Console) Secret(question string) (string, error) {
	interrupt.MustCleanUp(c.ctx) // the echo has to be turned on again
	return c.question(strings.TrimRight(question, ": ")+": ", func() (string, error) {
		defer fmt.Fprintln(c.streams.Questions)
		secret, err := term.ReadPassword(int(c.streams.Keyboard.Fd()))
		return string(secret), err
	})
}

// question ends at an interrupt too, and leaves the terminal as it found it.
func (c *Console) question(text string, read func() (string, error)) (answer string, err error) {
	type reply struct {
		text string
		err  error
	}
	c.Update(func(io.Writer) {
		err = context.Cause(c.ctx)
		if err != nil {
			return
		}
		if state, err := term.GetState(int(c.streams.Keyboard.Fd())); err == nil {
			defer term.Restore(int(c.streams.Keyboard.Fd()), state) //nolint:errcheck // nothing more can be done for it
		}
		fmt.Fprint(c.streams.Questions, printable.Text(text))
		replies := make(chan reply, 1)
		go func() { text, err := read(); replies <- reply{text, err} }()
		select {
		case r := <-replies:
			answer, err = r.text, r.err
		case <-c.ctx.Done():
			err = context.Cause(c.ctx)
		}
		if err != nil {
			fmt.Fprintln(c.streams.Questions)
		}
	})
	return answer, err
}
