package remote

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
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

// A lookup collects the directives that apply to one target. The first of each keyword wins.
type lookup struct {
	target        Target
	localUser     string
	found         map[string]directive
	identityFiles []string
	// A "Match final" asks for a second pass, and applies in that one.
	wantsFinal, final bool
}

func (c *config) lookup(target Target) *lookup {
	l := &lookup{target: target, localUser: c.localUser, found: map[string]directive{}}
	for _, file := range c.files {
		l.collect(file)
	}
	if l.wantsFinal {
		l.final = true
		for _, file := range c.files {
			l.collect(file)
		}
	}
	return l
}

func (l *lookup) collect(file []directive) {
	active := true
	for _, d := range file {
		switch {
		case d.keyword == "host":
			active = matchList(d.args, l.target.Host)
		case d.keyword == "match":
			active = l.matches(d.args)
		case !active:
		case d.keyword == "include":
			for _, included := range d.included {
				l.collect(included)
			}
		case d.keyword == "identityfile":
			if !slices.Contains(l.identityFiles, d.args[0]) {
				l.identityFiles = append(l.identityFiles, d.args[0])
			}
		default:
			slot := d.keyword
			if slot == "proxyjump" || slot == "proxycommand" {
				slot = "proxy" // They compete.
			}
			if _, taken := l.found[slot]; !taken {
				l.found[slot] = d
			}
		}
	}
}

// matches evaluates a Match line. One with a criterion not known here, such as exec, never applies.
func (l *lookup) matches(args []string) bool {
	for len(args) > 0 {
		criterion, negated := strings.CutPrefix(strings.ToLower(args[0]), "!")
		args = args[1:]
		subject, takesList := map[string]string{
			"host": l.hostName(), "originalhost": l.target.Host, "user": l.user(), "localuser": l.localUser,
		}[criterion]
		var holds bool
		switch {
		case criterion == "all":
			holds = true
		case criterion == "final":
			holds, l.wantsFinal = l.final, true
		case criterion == "canonical":
			holds = l.final
		case takesList && len(args) > 0:
			holds, args = matchList(strings.Split(args[0], ","), subject), args[1:]
		default:
			return false
		}
		if holds == negated {
			return false
		}
	}
	return true
}

func (l *lookup) value(keyword string) string {
	if d, ok := l.found[keyword]; ok {
		return d.args[0]
	}
	return ""
}

func (l *lookup) hostName() string {
	return strings.NewReplacer("%%", "%", "%h", l.target.Host).Replace(cmp.Or(l.value("hostname"), "%h"))
}

func (l *lookup) user() string {
	return cmp.Or(l.target.User, l.value("user"), l.localUser)
}

// matchList reports whether name matches one of the patterns, and none that starts with "!".
func matchList(patterns []string, name string) bool {
	matched := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matchWildcards(strings.ToLower(pattern), strings.ToLower(name)) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

func matchWildcards(pattern, name string) bool {
	for ; pattern != ""; pattern, name = pattern[1:], name[1:] {
		if pattern[0] == '*' {
			return matchWildcards(pattern[1:], name) || (name != "" && matchWildcards(pattern, name[1:]))
		}
		if name == "" || (pattern[0] != '?' && pattern[0] != name[0]) {
			return false
		}
	}
	return name == ""
}
