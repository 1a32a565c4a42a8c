package remote

import (
	"fmt"
	"testing"
)

func TestParseAddress(t *testing.T) {
	for address, want := range map[string]string{
		"web-1":                  " web-1 0",
		"ops@web-1.example:2222": "ops web-1.example 2222",
		"ann@corp.example@web":   "ann@corp.example web 0",
		`CORP\ann@web:22`:        `CORP\ann web 22`,
		"ssh://web":              " web 0",
		"ssh://ops@web:2222/":    "ops web 2222",
		"ssh://CORP%5Cann@web":   `CORP\ann web 0`,
		"ssh://ann%40corp.example;fingerprint=x@[::1]:22": "ann@corp.example ::1 22",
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
		"a:b:c", "two words", "web;id", "$(id)", "-oProxyCommand", "o'ps@web", `CORP\@web`, `\ann@web`,
		"ssh://", "ssh://web/path", "sftp://ops@web", "ssh://%24(id)@web", "ssh://ops%@web"} {
		_, _, _, err := ParseAddress(address)
		wantError(t, err, "[user@]host[:port]")
	}
}

func TestAnAddressErrorRepeatsNoPassword(t *testing.T) {
	for address, want := range map[string]string{"ops:it's secret@web": `"ops:...@web"`, "sftp://ops:secret@web:22": `"sftp://ops:...@web:22"`,
		"ops:se://cret@web": `"ops:...@web"`} {
		_, _, _, err := ParseAddress(address)
		wantError(t, err, want)
	}
}
