// Package display shows what a command has found: as text and tables, as JSON or YAML, once or whenever it changes.
//
// Text from a cluster, a host or a file must pass through [Plain] before it is put into a line or a cell.
package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/interrupt"
	"github.com/berth-dev/berth/internal/text/printable"
)

const (
	// catchUpDelay is how long the controller gets to catch up.
	catchUpDelay = 1200 * time.Millisecond
	pollInterval = time.Second
	clearScreen  = "\x1b[H\x1b[2J"
)

var formats = []string{"json", "yaml"}

// Flags has the flags that say how a result is shown.
type Flags struct {
	format string
	// Watch shows the result again whenever it changes.
	Watch bool
}

// AddFlags adds --output and --watch to a command, and checks them in its PreRunE.
func AddFlags(cmd *cobra.Command) *Flags {
	o := AddOutputFlag(cmd)
	cmd.Flags().BoolVarP(&o.Watch, "watch", "w", false, "show the result again whenever it changes")
	return o
}

// AddOutputFlag is AddFlags for a result that does not change.
func AddOutputFlag(cmd *cobra.Command) *Flags {
	o := &Flags{}
	cmd.Flags().StringVarP(&o.format, "output", "o", "", "output format: json or yaml")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
	cmd.PreRunE = func(*cobra.Command, []string) error {
		o.format = strings.ToLower(o.format)
		if o.format != "" && !slices.Contains(formats, o.format) {
			return fmt.Errorf("--output is %q; it must be json or yaml", o.format)
		}
		return nil
	}
	return o
}

// ForPeople reports whether the result is shown as text and tables.
func (o *Flags) ForPeople() bool { return o.format == "" }

// A View is what a command shows.
type View[T any] struct {
	Read func() (T, error)
	// Early, if set, reports whether a result may only mean that the controller has not caught up.
	Early func(T) bool
	Print func(io.Writer, T)
	// TextOnly, if set, returns what Print shows and the result's JSON lacks, so that a watch notices a change in it.
	TextOnly func(T) string
}

// Show reads the result and prints it. With --watch it goes on until the command is interrupted.
func (v View[T]) Show(cmd *cobra.Command, o *Flags) error {
	result, err := v.Read()
	if err == nil && v.Early != nil && v.Early(result) && !o.Watch {
		interrupt.Pause(cmd.Context(), catchUpDelay)
		result, err = v.Read()
	}
	out := cmd.OutOrStdout()
	redraw := o.Watch && o.ForPeople() && Width(out) > 0 && os.Getenv("TERM") != "dumb"
	for shown := ""; err == nil; result, err = v.Read() {
		data, err := json.MarshalIndent(result, "", "  ")
		if err != nil {
			return err
		}
		state := string(data)
		if v.TextOnly != nil {
			state += v.TextOnly(result)
		}
		if redraw || state != shown {
			if err := v.write(out, o.format, result, data, separator(o.format, redraw, shown == "")); err != nil {
				return err
			}
			shown = state
		}
		if !o.Watch {
			return nil
		}
		interrupt.Pause(cmd.Context(), pollInterval)
		if cmd.Context().Err() != nil {
			break
		}
	}
	if o.Watch && cmd.Context().Err() != nil {
		return nil //nolint:nilerr // an interrupt is how a watch ends
	}
	return err
}

func separator(format string, redraw, first bool) string {
	switch {
	case redraw:
		return clearScreen
	case first || format == "json":
		return ""
	case format == "yaml":
		return "---\n"
	default:
		return "\n"
	}
}

// write prints a result in one write, so that a screen that is redrawn does not flicker.
func (v View[T]) write(out io.Writer, format string, result T, data []byte, separator string) error {
	text := bytes.NewBufferString(separator)
	switch format {
	case "json":
		fmt.Fprintln(text, printable.JSON(string(data)))
	case "yaml":
		converted, err := printable.JSONToYAML(string(data))
		if err != nil {
			return err
		}
		text.WriteString(converted)
	default:
		width, height := terminalSize(out)
		page := &Page{Width: width}
		v.Print(page, result)
		lines := page.String()
		if separator == clearScreen && width > 0 && height > 0 {
			lines = head(lines, width, height)
		}
		fmt.Fprint(colourWriter{to: text, wanted: wantsColour(out)}, lines)
	}
	// All is escaped by now, and the separator may be a command to clear the screen.
	_, err := text.WriteTo(unescaped(out))
	return err
}

// Overwrite replaces the line that a terminal's cursor is on, and leaves the cursor at its start.
func Overwrite(w io.Writer, text string) {
	fmt.Fprint(unescaped(w), "\r"+ansi.Truncate(Plain(text), Width(w)-1, "")+ansi.EraseLineRight+"\r")
}
