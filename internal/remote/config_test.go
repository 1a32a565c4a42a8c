//go:build unix

package remote

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func resolve(t *testing.T, target Target, files map[string]string) (settings, error) {
	t.Helper()
	home := t.TempDir()
	for name, content := range files {
		writeFile(t, filepath.Join(home, ".ssh", name), content, 0o600)
	}
	c, err := loadConfig("~/.ssh/config", home, "me")
	if err != nil {
		return settings{}, err
	}
	c.home = "/home/me"
	return c.resolve(target)
}

func TestSettings(t *testing.T) {
	t.Setenv("KEYS", "/keys")
	got, err := resolve(t, Target{Host: "web1"}, map[string]string{
		"config": `
# The first value wins.
Include missing conf.d/*
Host web? !web2
	HostName=%h.example # a comment
	port = 2222
	IdentityFile "~/my keys/%r"
	IdentitiesOnly yes
	IdentityAgent ~/agent.sock
	UserKnownHostsFile "/a b" %d/hosts
	HostKeyAlias Alias
	ConnectTimeout 3
	ProxyCommand connect '#%h' %p
Host *
	Port 1
	User nobody
	ProxyJump ignored
	IdentityFile ${KEYS}/all
	GlobalKnownHostsFile none
`,
		"conf.d/a": "Host web1\r\n\tUser ops\r\nHost db\r\n\tUser db\r\n",
	})
	check(t, err)
	want := settings{
		user: "ops", address: "web1.example:2222", connectTimeout: 3 * time.Second,
		proxyCommand: "connect '#web1.example' 2222",
		keyFiles:     []string{"/home/me/my keys/ops", "/keys/all"}, identitiesOnly: true, agentSocket: "/home/me/agent.sock",
		knownAs: "alias", userKnownHosts: []string{"/a b", "/home/me/hosts"},
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(settings{})); diff != "" {
		t.Error(diff)
	}
}

func TestTargetWinsOverConfig(t *testing.T) {
	got, err := resolve(t, Target{Host: "::1", Port: 23, User: "ann", JumpHosts: []string{"mine"}},
		map[string]string{"config": "Port 24\nUser bob\nProxyJump theirs"})
	check(t, err)
	wantEqual(t, "settings", strings.Join(append(got.jumps, got.user, got.address, got.knownAs), " "), "mine ann [::1]:23 [::1]:23")
}

func TestWhichBlocksApply(t *testing.T) {
	for line, applies := range map[string]bool{
		"Host WEB":                            true,
		"Host db\t*b":                         true,
		"Host web?":                           false,
		"Host * !web":                         false,
		"Host !db":                            false,
		"Match all":                           true,
		"Match final all":                     true,
		"Match canonical all":                 false,
		"Match host db,*.example":             true,
		"Match host web":                      false,
		"Match originalhost web user ops":     true,
		"Match originalhost web !user ops":    false,
		"Match localuser me":                  true,
		`Match exec "test -e x"`:              false,
		`Match !exec "test -e x"`:             false,
		"Match host *.example tagged anytime": false,
		"Match host":                          false,
	} {
		got, err := resolve(t, Target{Host: "web", User: "ops"}, map[string]string{
			"config": "HostName web.example\n" + line + "\nInclude port\nHost *\nConnectTimeout 1m",
			"port":   "Port 2222",
		})
		check(t, err)
		wantEqual(t, line, got.address == "web.example:2222", applies)
		wantEqual(t, "the block after "+line, got.connectTimeout, time.Minute)
	}
}

func TestBadSettings(t *testing.T) {
	for _, c := range []struct {
		target       Target
		config, want string
	}{
		{Target{Host: "web"}, "Include config", "includes itself"},
		{Target{Host: "web"}, "Port http", `port "http"`},
		{Target{Host: "web"}, "ConnectTimeout soon", `ConnectTimeout "soon"`},
		{Target{Host: "web$(id)"}, "ProxyCommand connect %h", "not a host name"},
		{Target{Host: "web", User: "$(id)"}, "ProxyCommand connect %r", "not safe"},
	} {
		_, err := resolve(t, c.target, map[string]string{"config": c.config})
		wantError(t, err, c.want)
	}
	_, err := NewClient(Options{ConfigFile: filepath.Join(t.TempDir(), "absent")})
	wantError(t, err, "read the SSH configuration", "absent")
}

func TestJumpChains(t *testing.T) {
	client := newTestClient(t, Options{},
		"Host a", "ProxyJump b", "Host b", "ProxyJump a",
		"Host deep", "ProxyJump ssh://ann@one:23,two",
		"Host *", "User me", "ProxyJump gate")
	var chain []string
	for h := client.Host(Target{Host: "deep"}); h != nil; h = h.via {
		check(t, h.refusal)
		chain = append(chain, h.String())
	}
	wantEqual(t, "chain", strings.Join(chain, " "), "me@deep:22 me@two:22 ann@one:23 me@gate:22")

	h := client.Host(Target{Host: "a"})
	for h.via != nil {
		h = h.via
	}
	wantError(t, h.refusal, "form a loop")
}
