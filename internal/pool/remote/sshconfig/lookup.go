package sshconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A lookup collects the directives that apply to one destination, in one or two passes over the files.
type lookup struct {
	config      *Config
	destination Destination
	// onlyChecks is set for a pass that looks for mistakes, with no destination. No block applies in it.
	onlyChecks bool

	// found has the first directive of each keyword, which is the one that counts.
	found map[string]directive
	// Every IdentityFile and CertificateFile counts.
	identityFiles, certificateFiles []directive

	// canonicalHost is set after the first pass, to the name that Berth connects to. The final pass
	// compares Host lines with it, and can no longer change it.
	canonicalHost string
	// wantsFinalPass is set by a "Match final".
	wantsFinalPass bool
}

func newLookup(c *Config, destination Destination) *lookup {
	return &lookup{config: c, destination: destination, found: map[string]directive{}}
}

// A scope is what a file takes over from the place where it is included.
type scope struct {
	isSystem bool
	// applies is false for a file that is included by a block that does not apply. It is then only checked.
	applies bool
	depth   int
}

// run makes the passes that ssh makes.
func (l *lookup) run(ctx context.Context) error {
	err := l.pass(ctx)
	if err != nil {
		return err
	}
	if d, ok := l.found["hostname"]; ok {
		if _, err := (tokens{'h': ""}).expand(d.args[0]); err != nil {
			return d.refuse(err)
		}
	}
	l.canonicalHost, err = l.canonicalize(ctx, l.hostName())
	if err != nil || !l.wantsFinalPass && !l.canonicalizes() {
		return err
	}
	return l.pass(ctx)
}

func (l *lookup) pass(ctx context.Context) error {
	for _, r := range l.config.roots {
		if err := l.walk(ctx, r.directives, scope{isSystem: r.isSystem, applies: !l.onlyChecks}); err != nil {
			return err
		}
	}
	return nil
}

func (l *lookup) isFinalPass() bool { return l.canonicalHost != "" }

func (l *lookup) walk(ctx context.Context, directives []directive, file scope) (err error) {
	block := file
	for _, d := range directives {
		switch {
		case errors.Is(d.problem, errUnknownKeyword) && matchListIgnoringCase(l.value("ignoreunknown"), d.keyword):
		case d.problem != nil:
			return d.refuse(d.problem)
		case d.keyword == "host":
			block.applies = file.applies && MatchPatterns(d.args, cmp.Or(l.canonicalHost, l.destination.Host))
		case d.keyword == "match":
			if block.applies, err = l.matches(ctx, d, file.applies); err != nil {
				return d.refuse(err)
			}
		case d.keyword == "include":
			if err := l.include(ctx, d, block); err != nil {
				return err
			}
		case d.keyword == "ignoreunknown" && l.onlyChecks:
			// Which keywords are excused depends on the destination from here on.
			l.excuseAllUnknownKeywords()
		case !block.applies || usedKeywords[d.keyword] == nil:
		case d.keyword == "refuseconnection":
			return d.refuse(fmt.Errorf("%q", d.args[0]))
		default:
			l.record(d)
		}
	}
	return nil
}

func (l *lookup) excuseAllUnknownKeywords() {
	l.found["ignoreunknown"] = directive{args: []string{"*"}}
}

// proxySlot is the key in found for ProxyJump and ProxyCommand, of which only the first counts.
const proxySlot = "proxy"

func (l *lookup) record(d directive) {
	appendNew := func(list []directive) []directive {
		if slices.ContainsFunc(list, func(other directive) bool { return other.args[0] == d.args[0] }) {
			return list
		}
		return append(list, d)
	}
	slot := d.keyword
	switch d.keyword {
	case "identityfile", "identityfile2":
		l.identityFiles = appendNew(l.identityFiles)
		return
	case "certificatefile":
		l.certificateFiles = appendNew(l.certificateFiles)
		return
	case "proxyjump", "proxycommand":
		slot = proxySlot
	case "connecttimeout":
		if d.args[0] == "none" {
			return // To ssh, it is then still not set.
		}
	}
	if _, taken := l.found[slot]; !taken && len(d.args) > 0 {
		l.found[slot] = d
	}
}

// value returns the first argument of a keyword, or "" if the keyword is not set.
func (l *lookup) value(keyword string) string {
	if d, ok := l.found[keyword]; ok {
		return d.args[0]
	}
	return ""
}

func (l *lookup) hostName() string {
	if l.isFinalPass() {
		return l.canonicalHost
	}
	return strings.NewReplacer("%%", "%", "%h", l.destination.Host).Replace(cmp.Or(l.value("hostname"), "%h"))
}

func (l *lookup) user() string {
	return cmp.Or(l.destination.User, l.value("user"), l.config.options.LocalUser)
}

func (l *lookup) port() int {
	configured, _ := parsePort(l.value("port")) // It is valid, or else not set.
	return cmp.Or(l.destination.Port, configured, 22)
}
