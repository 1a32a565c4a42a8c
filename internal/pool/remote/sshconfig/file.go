package sshconfig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
)

// maxFileBytes leaves room for a generated file with a hundred thousand hosts.
const maxFileBytes = 32 << 20

const (
	blanks        = " \t\r\n"
	byteOrderMark = "\ufeff"
)

// A directive is a line of a file that is neither empty nor a comment.
type directive struct {
	path string
	line int
	// name is the keyword as it is written, and keyword the same in lower case.
	name, keyword string
	args          []string
	// text is the arguments as they are written, which is what a shell gets of a command.
	text string
	// problem says why ssh refuses the line. IgnoreUnknown can excuse errUnknownKeyword.
	problem error
}

var errUnknownKeyword = errors.New("is not a keyword of ssh_config")

// refuse returns an error that names the directive's file, line and keyword.
func (d directive) refuse(problem error) error {
	if !errors.Is(problem, errUnknownKeyword) {
		return fmt.Errorf("%s:%d: %.64s: %w", d.path, d.line, d.name, problem)
	}
	return fmt.Errorf("%s:%d: %+.64q %w: correct it, or name it in an IgnoreUnknown line above", d.path, d.line, d.name, problem)
}

// readFile parses a file. A line that is not valid is returned with its problem, and is no error yet.
func (c *Config) readFile(ctx context.Context, path string) ([]directive, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	var directives []directive
	number := 0
	for line := range strings.Lines(text) {
		number++
		if d, ok := parseLine(line); ok {
			d.path, d.line = path, number
			directives = append(directives, d)
		}
	}
	checkDirectives(ctx, directives, c.installed)
	return directives, nil
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	switch text := string(data); {
	case err != nil:
		return "", err
	case len(text) > maxFileBytes:
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	case strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff"):
		return "", fmt.Errorf("%s:1: the file is in UTF-16, which ssh does not read: save it as UTF-8 without a byte order mark", path)
	case strings.HasPrefix(text, byteOrderMark) && runtime.GOOS != "windows": // OpenSSH for Windows skips the mark.
		return "", fmt.Errorf("%s:1: the file begins with a byte order mark, which ssh refuses: save it as UTF-8 without one", path)
	default:
		return strings.TrimPrefix(text, byteOrderMark), nil
	}
}

// parseLine reports false for an empty line or a comment.
func parseLine(line string) (d directive, ok bool) {
	line = strings.TrimLeft(strings.TrimRight(line, blanks+"\f"), blanks)
	if line == "" || line[0] == '#' {
		return d, false
	}
	d.name = line
	if end := strings.IndexAny(line, blanks+"="); end > 0 {
		d.name = line[:end]
		d.text = strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(line[end:], blanks), "="), blanks)
	}
	d.keyword = strings.ToLower(strings.ReplaceAll(d.name, `"`, ""))
	switch _, known := keywords[d.keyword]; {
	case strings.ContainsRune(d.name, '\u00a0'):
		d.name, d.problem = "this line", errors.New("replace its no-break space with a plain one")
	case strings.HasPrefix(d.name, "```"):
		d.problem = errors.New("take out the lines with ```")
	case d.text == "" && !known:
		d.problem = errors.New("is not a keyword with a value after it")
	case d.text == "":
		d.problem = errNoValue
	default:
		d.args, d.problem = SplitArguments(d.text)
	}
	return d, true
}

// SplitArguments splits text as ssh does: at blanks outside quotes, and up to a comment.
func SplitArguments(text string) ([]string, error) {
	var args []string
	for {
		text = strings.TrimLeft(text, " \t")
		if text == "" || text[0] == '#' {
			return args, nil
		}
		var arg []byte
		var quote byte
		for ; text != "" && (quote != 0 || (text[0] != ' ' && text[0] != '\t')); text = text[1:] {
			switch b := text[0]; {
			case b == '\\' && len(text) > 1 && (strings.IndexByte(`\"'`, text[1]) >= 0 || quote == 0 && text[1] == ' '):
				text = text[1:]
				arg = append(arg, text[0])
			case quote == 0 && (b == '"' || b == '\''):
				quote = b
			case quote != 0 && b == quote:
				quote = 0
			default:
				arg = append(arg, b)
			}
		}
		if quote != 0 {
			return nil, errors.New("a quote is not closed")
		}
		args = append(args, string(arg))
	}
}
