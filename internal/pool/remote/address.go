package remote

import (
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth-dev/berth/internal/pool/remote/sshconfig"
)

// hostPattern admits nothing that a shell would interpret, because a ProxyCommand may hold the host.
var hostPattern = regexp.MustCompile(`^[A-Za-z0-9_:][A-Za-z0-9_.:%+-]*$`)

// ParseAddress splits [user@]host[:port], or the same as an ssh:// URI. The user may be a directory's, such as
// CORP\ann or ann@corp.example. An IPv6 address needs brackets only before a port.
// A missing user is "" and a missing port is 0.
func ParseAddress(s string) (user, host string, port int, err error) {
	invalid := func(why string) (string, string, int, error) {
		return "", "", 0, fmt.Errorf("address %q %s: write it as [user@]host[:port]", withoutPassword(s), why)
	}
	host, isURI := strings.CutPrefix(s, "ssh://")
	if strings.Contains(host, "://") {
		return invalid("is a URI that does not begin with ssh://")
	}
	if at := strings.LastIndexByte(host, '@'); at >= 0 {
		user, host = host[:at], host[at+1:]
		if isURI {
			// ssh ignores the parameters that may follow the user, such as ;fingerprint=.
			user, _, _ = strings.Cut(user, ";")
			user, err = url.PathUnescape(user)
		}
		if err != nil || !sshconfig.IsInertUser(user) {
			return invalid("has no valid user")
		}
	}
	if isURI {
		var path string
		host, path, _ = strings.Cut(host, "/")
		if path != "" {
			return invalid("has a path")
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

// HasPassword reports whether an address looks like user:password@host. [ParseAddress] takes both for the user, as ssh
// does, since some gateways have such names.
func HasPassword(address string) bool {
	user, _, _ := strings.Cut(withoutPassword(address), ":...@")
	return user != address && !strings.Contains(user, ";") // a parameter such as ;fingerprint= may have colons
}

// withoutPassword hides what stands between a colon and the @ of an address, where other tools take a password.
func withoutPassword(address string) string {
	start, end := 0, strings.LastIndexByte(address, '@')
	if scheme := strings.Index(address, "://"); scheme >= 0 && scheme == strings.IndexByte(address, ':') {
		start = scheme + len("://")
	}
	if colon := strings.IndexByte(address[start:], ':'); colon >= 0 && start+colon < end {
		return address[:start+colon] + ":..." + address[end:]
	}
	return address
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
