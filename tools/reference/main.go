// Command reference writes the manual's generated pages: the API's from the CRDs, and the command line's from
// its commands. `go generate ./...` comes to it after client, which writes those CRDs.
package main

//go:generate go run . ../..

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("usage: reference REPOSITORY")
	}
	api, err := apiPage(args[0])
	if err != nil {
		return err
	}
	folder := filepath.Join(args[0], "docs", "reference")
	if err := os.WriteFile(filepath.Join(folder, "api.md"), api, 0o644); err != nil {
		return err
	}
	if runtime.GOOS != "linux" {
		fmt.Fprintln(os.Stderr, "cli.md stays as it is: only a build for Linux has every command.")
		return nil
	}
	return os.WriteFile(filepath.Join(folder, "cli.md"), cliPage(), 0o644)
}

// row returns one line of a table.
func row(cells ...string) string {
	line := "|"
	for _, cell := range cells {
		line += " " + strings.ReplaceAll(strings.Join(strings.Fields(cell), " "), "|", `\|`) + " |"
	}
	return line + "\n"
}

// header returns a table's first lines.
func header(titles ...string) string {
	return "\n" + row(titles...) + strings.Repeat("|---", len(titles)) + "|\n"
}

func code(text string) string { return "`" + text + "`" }

// codes lists words as code.
func codes(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return code(strings.Join(words, "`, `"))
}

// section links to a heading of the same page.
func section(label, heading string) string {
	return "[" + label + "](#" + strings.ReplaceAll(strings.ToLower(heading), " ", "-") + ")"
}

var codeOrMarkup = regexp.MustCompile("`[^`]*`|[*<\\[~$]")

// prose keeps Markdown from finding markup in plain text, other than code in backquotes.
func prose(text string) string {
	return codeOrMarkup.ReplaceAllStringFunc(text, func(match string) string {
		if len(match) > 1 {
			return match
		}
		return `\` + match
	})
}
