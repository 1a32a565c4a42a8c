package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/text/printable"
)

const (
	// statusDelay is a little more than the time by which status may be behind, except in a burst.
	statusDelay  = 1200 * time.Millisecond
	pollInterval = time.Second
	clearScreen  = "\x1b[H\x1b[2J"
)

var formats = []string{"json", "yaml"}

// output has the flags that say how a result is shown.
type output struct {
	format string
	watch  bool
}

func newOutput(cmd *cobra.Command) *output {
	o := &output{}
	cmd.Flags().StringVarP(&o.format, "output", "o", "", "output format: json or yaml")
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "show the result again whenever it changes")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if o.format = strings.ToLower(o.format); o.format != "" && !slices.Contains(formats, o.format) {
			return fmt.Errorf("--output is %q; it must be json or yaml", o.format)
		}
		return nil
	}
	return o
}

// A view is what a command shows.
type view[T any] struct {
	read func() (T, error)
	// early, if set, reports whether a result may only mean that status has not caught up.
	early func(T) bool
	print func(io.Writer, T)
}

func (v view[T]) show(cmd *cobra.Command, o *output) error {
	result, err := v.read()
	if err == nil && v.early != nil && v.early(result) && !o.watch {
		pause(cmd.Context(), statusDelay)
		result, err = v.read()
	}
	out := cmd.OutOrStdout()
	redraw := o.watch && o.format == "" && wantsColour(out)
	for shown := []byte(nil); err == nil; result, err = v.read() {
		data, err := json.MarshalIndent(result, "", "  ")
		if err != nil {
			return err
		}
		if redraw || !bytes.Equal(data, shown) {
			if err := v.write(out, o.format, result, data, separator(o.format, redraw, shown == nil)); err != nil {
				return err
			}
			shown = data
		}
		if !o.watch {
			return nil
		}
		pause(cmd.Context(), pollInterval)
		if cmd.Context().Err() != nil {
			break
		}
	}
	if o.watch && cmd.Context().Err() != nil {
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
func (v view[T]) write(out io.Writer, format string, result T, data []byte, separator string) error {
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
		v.print(colourWriter{to: text, wanted: wantsColour(out)}, result)
	}
	// All is escaped by now, and the separator may be a command to clear the screen.
	_, err := text.WriteTo(unescaped(out))
	return err
}
