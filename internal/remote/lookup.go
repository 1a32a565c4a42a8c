package remote

import (
	"cmp"
	"slices"
	"strings"
)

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
