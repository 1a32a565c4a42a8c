package poolfile

import (
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	nameRule = "lower-case letters, digits, - and ."
	portRule = "must be a port, from 1 to 65535"
)

var (
	aliasPattern     = regexp.MustCompile(`^\w[\w.+-]{0,252}$`)
	interfacePattern = regexp.MustCompile(`^\w[\w.-]{0,14}$`)
	// What has only digits and dots was meant as an address. Resolvers read 010.0.0.1 as octal and 10.1 as 10.0.0.1.
	numericPattern = regexp.MustCompile(`^[\d.]+$`)
)

// isSSHHost accepts an address, a DNS name, or an alias of the SSH configuration.
func isSSHHost(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Zone() == "" || interfacePattern.MatchString(address.Zone())
	}
	return aliasPattern.MatchString(host) && !numericPattern.MatchString(host)
}

// isHost accepts an address, or a DNS name in lower case.
func isHost(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Zone() == ""
	}
	return len(validation.IsDNS1123Subdomain(host)) == 0 && !numericPattern.MatchString(host)
}

// isName accepts what can be both an object's name and a label's value.
func isName(name string) bool {
	return len(name) <= maxName && len(validation.IsDNS1123Subdomain(name)) == 0
}

// splitEndpoint reads host or host:port. The port is 0 if there is none.
func splitEndpoint(text string) (host string, port int, ok bool) {
	host, digits, err := net.SplitHostPort(text)
	switch {
	case err == nil:
		port, ok = parsePort(digits)
		if !ok {
			return "", 0, false
		}
	case strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]"):
		host = text[1 : len(text)-1]
	default:
		host = text
	}
	host = respellName(host)
	return host, port, isHost(host)
}

// isInert reports whether text means only itself between quotes in a systemd unit, TOML or keepalived.conf.
func isInert(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("\"'`\\", r) })
}

// checkURL never quotes the URL, which may hold a password.
func (s *source) checkURL(field, text string, schemes ...string) *url.URL {
	if !isInert(text) {
		s.report(field, "must have no spaces, quotes, backslashes, or characters that are not printable ASCII")
		return nil
	}
	parsed, err := url.Parse(text)
	if err == nil && slices.Contains(schemes, parsed.Scheme) && !strings.ContainsAny(text, "?#") {
		if _, _, ok := splitEndpoint(parsed.Host); ok {
			return parsed
		}
	}
	s.report(field, "must be a URL such as %s://host:port, with no query", schemes[0])
	return nil
}

func (s *source) checkPath(field, path string) (ok bool) {
	switch {
	case strings.Contains(path, "-----BEGIN"):
		s.report(field, "must be the path of a file; a key itself goes into a Secret")
	case strings.ContainsFunc(path, unicode.IsControl):
		s.report(field, "must be a path, without control characters")
	default:
		return true
	}
	return false
}
