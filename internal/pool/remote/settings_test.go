//go:build unix

package remote

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-dev/berth/internal/pool/remote/sshconfig"
)

func resolve(t *testing.T, target Target, files map[string]string) (settings, error) {
	t.Helper()
	home := t.TempDir()
	for name, content := range files {
		writeFile(t, filepath.Join(home, ".ssh", name), content, 0o600)
	}
	t.Setenv("HOME", home)
	config, err := sshconfig.Load(t.Context(), sshconfig.Options{File: "~/.ssh/config", Home: home, LocalUser: "me"})
	if err != nil {
		return settings{}, err
	}
	return resolveSettings(t.Context(), config, target)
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
	CertificateFile ~/%n.cert
	IdentitiesOnly yes
	AddressFamily inet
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
	home := os.Getenv("HOME")
	want := settings{
		user: "ops", network: "tcp4", address: "web1.example:2222", connectTimeout: 3 * time.Second,
		proxyCommand: "connect '#web1.example' 2222",
		keyFiles:     []string{home + "/my keys/ops", "/keys/all"}, identitiesOnly: true, agentSocket: home + "/agent.sock",
		certificateFiles: []string{home + "/web1.cert"},
		knownAs:          "alias", userKnownHosts: []string{"/a b", home + "/hosts"},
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

func TestBadSettings(t *testing.T) {
	for _, c := range []struct {
		target       Target
		config, want string
	}{
		{Target{Host: "web", Port: 65536}, "", `port "65536"`},
		{Target{Host: "web"}, "Host web\nHostName %x", "config:2: HostName"},
		{Target{Host: "web$(id)"}, "ProxyCommand connect %h", "not a host name"},
		{Target{Host: "web", User: "$(id)"}, "ProxyCommand connect %r", "not safe"},
		{Target{Host: "web", User: `ann\`}, `Match exec "test %r"`, "not safe"},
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
		"Host windows", `ProxyJump CORP\ann@one,CORP\\bob@two,ann@corp.example@three,ssh://CORP%5Cann@four,%r@%h-gate`,
		"Host *", "User me", "ProxyJump gate")
	for host, want := range map[string]string{
		"deep":    "me@deep:22 me@two:22 ann@one:23 me@gate:22",
		"windows": `me@windows:22 me@windows-gate:22 CORP\ann@four:22 ann@corp.example@three:22 CORP\bob@two:22 CORP\ann@one:22 me@gate:22`,
	} {
		var chain []string
		for h := client.Host(Target{Host: host}); h != nil; h = h.via {
			check(t, h.refusal)
			chain = append(chain, h.String())
		}
		wantEqual(t, "chain", strings.Join(chain, " "), want)
	}

	h := client.Host(Target{Host: "a"})
	for h.via != nil {
		h = h.via
	}
	wantError(t, h.refusal, "form a loop")
}
