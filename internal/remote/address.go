package remote

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// These admit nothing that a shell would interpret, because a ProxyCommand may hold both.
var (
	hostPattern = regexp.MustCompile(`^[A-Za-z0-9_:][A-Za-z0-9_.:%+-]*$`)
	userPattern = regexp.MustCompile(`^[\pL\pN_.][\pL\pN_.@+:/=-]*$`)
)

// ParseAddress splits [user@]host[:port]. An IPv6 address needs brackets only before a port.
// A missing user is "" and a missing port is 0.
func ParseAddress(s string) (user, host string, port int, err error) {
	invalid := func(why string) (string, string, int, error) {
		return "", "", 0, fmt.Errorf("address %q %s: write it as [user@]host[:port]", s, why)
	}
	host = s
	if at := strings.LastIndexByte(s, '@'); at >= 0 {
		user, host = s[:at], s[at+1:]
		if !userPattern.MatchString(user) {
			return invalid("has no valid user")
		}
	}
	var portText string
	var hasPort bool
	switch {
	case strings.HasPrefix(host, "["):
		inner, rest, closed := strings.Cut(host[1:], "]")
		portText, hasPort = strings.CutPrefix(rest, ":")
		if !closed || (rest != "" && !hasPort) {
			return invalid("has misplaced brackets")
		}
		host = inner
	case strings.Count(host, ":") == 1:
		host, portText, hasPort = strings.Cut(host, ":")
	}
	if !validHost(host) {
		return invalid("has no valid host")
	}
	if hasPort {
		if port, err = parsePort(portText); err != nil {
			return invalid("has no port from 1 to 65535")
		}
	}
	return user, host, port, nil
}

func validHost(host string) bool {
	if strings.Contains(host, ":") {
		if _, err := netip.ParseAddr(host); err != nil {
			return false
		}
	}
	return hostPattern.MatchString(host)
}

func parsePort(s string) (int, error) {
	port, err := strconv.ParseUint(s, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("port %q is not a number from 1 to 65535", s)
	}
	return int(port), nil
}
