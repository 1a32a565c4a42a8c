package remote

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// A config is the parsed ssh_config files, the one that takes precedence first.
type config struct {
	files           [][]directive
	home, localUser string
}

// A directive is one line of an ssh_config file.
type directive struct {
	keyword string // in lower case
	args    []string
	// text is the arguments as written, which a ProxyCommand hands to the shell.
	text     string
	included [][]directive
}

const maxIncludeDepth = 16

func systemFolder() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("ProgramData"), "ssh")
	}
	return "/etc/ssh"
}

func loadConfig(file, home, localUser string) (*config, error) {
	c := &config{home: home, localUser: localUser}
	type source struct{ path, includeFolder string }
	sources := []source{{cmp.Or(file, "~/.ssh/config"), "~/.ssh"}}
	if file == "" {
		sources = append(sources, source{filepath.Join(systemFolder(), "ssh_config"), systemFolder()})
	}
	for _, s := range sources {
		directives, err := c.parse(c.expandHome(s.path), c.expandHome(s.includeFolder), 0)
		if err != nil && (file != "" || !errors.Is(err, fs.ErrNotExist)) {
			return nil, fmt.Errorf("read the SSH configuration: %w", err)
		}
		c.files = append(c.files, directives)
	}
	return c, nil
}

func (c *config) parse(path, includeFolder string, depth int) ([]directive, error) {
	if depth > maxIncludeDepth {
		return nil, fmt.Errorf("%s includes itself: correct its Include lines", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var directives []directive
	for line := range strings.Lines(string(data)) {
		line = strings.TrimSpace(line)
		end := strings.IndexAny(line, " \t=")
		if end <= 0 || line[0] == '#' {
			continue
		}
		d := directive{keyword: strings.ToLower(line[:end]), text: strings.TrimLeft(line[end:], " \t=")}
		if d.args = splitArguments(d.text); len(d.args) == 0 {
			continue
		}
		if d.keyword == "include" {
			if d.included, err = c.include(d.args, includeFolder, depth+1); err != nil {
				return nil, err
			}
		}
		directives = append(directives, d)
	}
	return directives, nil
}

func (c *config) include(patterns []string, folder string, depth int) ([][]directive, error) {
	var files [][]directive
	for _, pattern := range patterns {
		if pattern = c.expandHome(pattern); !filepath.IsAbs(pattern) {
			pattern = filepath.Join(folder, pattern)
		}
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return nil, fmt.Errorf("include %s: %w", pattern, err)
		}
		for _, path := range paths {
			if info, err := os.Stat(path); err != nil || info.IsDir() {
				continue
			}
			directives, err := c.parse(path, folder, depth)
			if err != nil {
				return nil, err
			}
			files = append(files, directives)
		}
	}
	return files, nil
}

func (c *config) expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok && c.home != "" {
		return filepath.Join(c.home, rest)
	}
	return path
}

// splitArguments splits at blanks outside quotes, and stops at a comment.
func splitArguments(text string) []string {
	var args []string
	for {
		if text = strings.TrimLeft(text, " \t"); text == "" || text[0] == '#' {
			return args
		}
		var arg []byte
		var quote byte
		for ; text != "" && (quote != 0 || (text[0] != ' ' && text[0] != '\t')); text = text[1:] {
			switch b := text[0]; {
			case b == '\\' && len(text) > 1 && strings.IndexByte(`\"' `, text[1]) >= 0:
				text = text[1:]
				arg = append(arg, text[0])
			case quote == 0 && (b == '"' || b == '\''):
				quote = b
			case b == quote:
				quote = 0
			default:
				arg = append(arg, b)
			}
		}
		args = append(args, string(arg))
	}
}
