package display

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/berth-dev/berth/internal/testsupport/verify"
	"github.com/berth-dev/berth/internal/text/printable"
)

// onTerminal runs a function with a pseudo-terminal of some size, and returns what it has written to it.
func onTerminal(t *testing.T, width, height uint16, run func(terminal io.Writer)) string {
	t.Helper()
	emulator, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	verify.Must(t, err)
	defer emulator.Close()
	fd := int(emulator.Fd())
	verify.Must(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	verify.Must(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: width, Row: height}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	verify.Must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	verify.Must(t, err)

	written := make(chan []byte)
	go func() {
		data, _ := io.ReadAll(emulator) // it ends with an error once the terminal is closed
		written <- data
	}()
	run(terminal)
	verify.Must(t, terminal.Close())
	return strings.ReplaceAll(string(<-written), "\r\n", "\n")
}

// showOnce shows 100 lines. Its context has ended, so that a watch ends after the first time.
func showOnce(t *testing.T, out io.Writer, line string, flags Flags) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	cmd := &cobra.Command{}
	cmd.SetContext(ctx)
	cmd.SetOut(printable.Writer{To: out})
	err := View[int]{
		Read: func() (int, error) { return 100, nil },
		Print: func(w io.Writer, lines int) {
			for i := range lines {
				fmt.Fprintln(w, line+fmt.Sprint(i+1))
			}
		},
	}.Show(cmd, &flags)
	if err != nil {
		t.Error(err)
	}
}

func TestAWatchKeepsTheHeadOfALongList(t *testing.T) {
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "1") // which must not stop the redrawing
	long := strings.Repeat("x", 70)
	for line, want := range map[string]string{
		"pod-": "pod-1\npod-2\npod-3\npod-4\n… 96 more lines; without --watch, all are shown\n",
		long:   long + "1\n" + long + "2\n… 98 more lines; without --watch, all are shown\n",
	} {
		got := onTerminal(t, 60, 6, func(terminal io.Writer) { showOnce(t, terminal, line, Flags{Watch: true}) })
		if got != clearScreen+want {
			t.Errorf("got %q, want %q after clearing the screen", got, want)
		}
	}
}

func TestOnlyAWatchOnATerminalLeavesLinesOut(t *testing.T) {
	t.Setenv("TERM", "xterm")
	var piped strings.Builder
	showOnce(t, &piped, "pod-", Flags{Watch: true})
	for name, got := range map[string]string{
		"a watch into a pipe":      piped.String(),
		"a terminal":               onTerminal(t, 60, 6, func(terminal io.Writer) { showOnce(t, terminal, "pod-", Flags{}) }),
		"a terminal with its room": onTerminal(t, 60, 101, func(terminal io.Writer) { showOnce(t, terminal, "pod-", Flags{Watch: true}) }),
	} {
		if strings.Count(got, "pod-") != 100 || !strings.HasSuffix(got, "pod-100\n") {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
