package remote

import (
	"fmt"
	"testing"
)

func TestParseAddress(t *testing.T) {
	for address, want := range map[string]string{
		"web-1":                   " web-1 0",
		"ops@web-1.example:2222":  "ops web-1.example 2222",
		"ann@corp.example@web":    "ann@corp.example web 0",
		"192.0.2.1:22":            " 192.0.2.1 22",
		"2001:db8::1":             " 2001:db8::1 0",
		"[2001:db8::1]":           " 2001:db8::1 0",
		"root@[fe80::1%eth0]:220": "root fe80::1%eth0 220",
	} {
		user, host, port, err := ParseAddress(address)
		check(t, err)
		wantEqual(t, address, fmt.Sprint(user, " ", host, " ", port), want)
	}
	for _, address := range []string{"", "@web", "ops@", "web:", "web:0", "web:65536", "web:ssh", "[::1", "[::1]22",
		"a:b:c", "two words", "web;id", "$(id)", "-oProxyCommand", "o'ps@web"} {
		_, _, _, err := ParseAddress(address)
		wantError(t, err, "[user@]host[:port]")
	}
}
