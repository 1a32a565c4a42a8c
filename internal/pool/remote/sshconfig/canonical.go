package sshconfig

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

func (l *lookup) canonicalizes() bool {
	return isYes(l.value("canonicalizehostname")) || l.alwaysCanonicalizes()
}

func (l *lookup) alwaysCanonicalizes() bool {
	return strings.EqualFold(l.value("canonicalizehostname"), "always")
}

// canonicalize returns the name to connect to, by CanonicalizeHostname and its companions.
func (l *lookup) canonicalize(ctx context.Context, host string) (string, error) {
	looksLikeAddress := strings.ContainsAny(host, "%:") || strings.Trim(host, "0123456789.") == ""
	if !looksLikeAddress {
		host = strings.ToLower(host)
	}
	if address, err := netip.ParseAddr(host); err == nil && (address.Is4() || l.addressFamily() != "4") {
		// ssh writes an address in its shortest form, unless only letter case differs.
		if strings.EqualFold(address.String(), host) {
			return host, nil
		}
		return address.String(), nil
	}
	// Behind a proxy, names are the proxy's to resolve.
	if l.usesProxy() && !l.alwaysCanonicalizes() {
		return host, nil
	}

	if l.canonicalizes() && !looksLikeAddress {
		candidates, mustResolve := l.qualifiedNames(host)
		for _, name := range candidates {
			if l.lookUp(ctx, name) == nil {
				return l.followCNAME(ctx, strings.TrimSuffix(name, "."), name), nil
			}
		}
		if d, ok := l.found["canonicalizefallbacklocal"]; ok && mustResolve && !isYes(d.args[0]) {
			return "", d.refuse(fmt.Errorf("%s is in none of the CanonicalDomains", host))
		}
	}

	// The system's own search domains may still lead to an alias.
	rules, ok := l.found["canonicalizepermittedcnames"]
	if !ok || isNone(rules.args[0]) {
		return host, nil
	}
	switch err := l.lookUp(ctx, host); {
	case err != nil && !l.usesProxy():
		return "", rules.refuse(err)
	case err == nil && l.canonicalizes():
		return l.followCNAME(ctx, host, host), nil
	default:
		return host, nil
	}
}

func (l *lookup) lookUp(ctx context.Context, name string) error {
	_, err := net.DefaultResolver.LookupIP(ctx, "ip"+l.addressFamily(), name)
	return err
}

// qualifiedNames lists the full names to try for a host, each with a dot at its end. It reports false for a
// host with more dots than CanonicalizeMaxDots, which is taken as it is.
func (l *lookup) qualifiedNames(host string) (names []string, ok bool) {
	if strings.HasSuffix(host, ".") {
		return []string{host}, true
	}
	maxDots, _ := strconv.Atoi(cmp.Or(l.value("canonicalizemaxdots"), "1")) // It has been checked.
	if strings.Count(host, ".") > maxDots {
		return nil, false
	}
	for _, domain := range l.found["canonicaldomains"].args {
		if !isNone(domain) {
			names = append(names, host+"."+strings.ToLower(strings.TrimSuffix(domain, "."))+".")
		}
	}
	return names, true
}

// followCNAME returns the name that host is an alias of, if CanonicalizePermittedCNAMEs allows that, or else host.
func (l *lookup) followCNAME(ctx context.Context, host, nameToLookUp string) string {
	for _, rule := range l.found["canonicalizepermittedcnames"].args {
		sources, targets, _ := strings.Cut(rule, ":")
		if isNone(rule) || !matchListIgnoringCase(sources, host) {
			continue
		}
		target, err := net.DefaultResolver.LookupCNAME(ctx, nameToLookUp)
		target = strings.ToLower(strings.TrimSuffix(target, "."))
		// The answer comes from the network, and may go into a command as %h.
		if err == nil && isDomain(target) == nil && matchListIgnoringCase(cmp.Or(targets, "*"), target) {
			return target
		}
	}
	return host
}

// addressFamily returns "4", "6" or "", as the names of Go's networks end.
func (l *lookup) addressFamily() string {
	return map[string]string{"inet": "4", "inet6": "6"}[strings.ToLower(l.value("addressfamily"))]
}
