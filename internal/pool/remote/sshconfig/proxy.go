package sshconfig

import (
	"errors"
	"regexp"
	"strings"
)

// jumpFormat has the host and the port of a jump host as its groups. It lets tokens pass.
var jumpFormat = regexp.MustCompile(`^(?:ssh://)?(?:.+@)?(\[[^\]]*\]|[^:/@]+)(?::([^/]*))?/?$`)

var errJumpFormat = errors.New("write each jump host as [user@]host[:port], with commas between them")

func checkProxyJump(d directive) error {
	_, err := parseJumpHosts(d.text)
	return err
}

// parseJumpHosts returns nothing for "none".
//
// ssh hands the hosts to a shell, so people quote them and double the backslash of CORP\\ann. Those are undone here.
func parseJumpHosts(text string) (jumpHosts []string, err error) {
	text, _, _ = strings.Cut(strings.TrimLeft(text, blanks+"="), "#")
	words, err := SplitArguments(text)
	text = strings.Join(words, " ")
	if err != nil || isNone(text) {
		return nil, err
	}
	for jumpHost := range strings.SplitSeq(text, ",") {
		jumpHost = strings.TrimSpace(jumpHost)
		parts := jumpFormat.FindStringSubmatch(jumpHost)
		if parts == nil {
			return nil, errJumpFormat
		}
		if port := parts[2]; port != "" {
			if err := isPort(port); err != nil {
				return nil, err
			}
		}
		jumpHosts = append(jumpHosts, jumpHost)
	}
	return jumpHosts, nil
}

// jumpHosts returns the destination's own, or else those of ProxyJump with their tokens still in them.
func (l *lookup) jumpHosts() []string {
	d := l.found[proxySlot]
	if len(l.destination.JumpHosts) > 0 || d.keyword != "proxyjump" {
		return l.destination.JumpHosts
	}
	jumpHosts, _ := parseJumpHosts(d.text) // It has been checked.
	return jumpHosts
}

// proxyCommand returns the command with its tokens still in it, or "" if none applies.
func (l *lookup) proxyCommand() string {
	d := l.found[proxySlot]
	if len(l.destination.JumpHosts) > 0 || d.keyword != "proxycommand" || len(d.args) == 1 && isNone(d.args[0]) {
		return ""
	}
	return strings.TrimLeft(d.text, blanks+"=")
}

func (l *lookup) usesProxy() bool { return len(l.jumpHosts()) > 0 || l.proxyCommand() != "" }

// lastJumpHost is the value of %j: the name of the jump host next to the destination.
func (l *lookup) lastJumpHost() string {
	if jumpHosts := l.jumpHosts(); len(jumpHosts) > 0 {
		if parts := jumpFormat.FindStringSubmatch(jumpHosts[len(jumpHosts)-1]); parts != nil {
			return strings.Trim(parts[1], "[]")
		}
	}
	return ""
}

// expandProxy returns the jump hosts or the command, whichever applies, with their tokens replaced.
func (l *lookup) expandProxy(all tokens) (jumpHosts []string, command string, err error) {
	if len(l.destination.JumpHosts) > 0 {
		return l.destination.JumpHosts, "", nil
	}
	t := all.only("hknpr")
	for _, jumpHost := range l.jumpHosts() {
		// In a URI, a percent sign begins an encoded character.
		if !strings.HasPrefix(jumpHost, "ssh://") {
			if jumpHost, err = t.expand(jumpHost); err != nil {
				return nil, "", err
			}
		}
		jumpHosts = append(jumpHosts, jumpHost)
	}
	command, err = l.expandCommand(l.proxyCommand(), t)
	return jumpHosts, command, err
}
