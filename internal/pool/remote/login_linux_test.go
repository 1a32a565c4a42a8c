package remote

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"
)

// startAgent serves a number of useless keys and then the given ones.
func startAgent(t *testing.T, useless int, keys ...testKey) (socket string) {
	keyring := agent.NewKeyring()
	for range useless {
		keys = append([]testKey{newKey(t)}, keys...)
	}
	for _, key := range keys {
		check(t, keyring.Add(agent.AddedKey{PrivateKey: key.private}))
	}
	return serveAgent(t, keyring)
}

func serveAgent(t *testing.T, keyring agent.Agent) (socket string) {
	socket = filepath.Join(t.TempDir(), "a")
	listener, err := net.Listen("unix", socket)
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { _ = agent.ServeAgent(keyring, conn) }()
		}
	}()
	return socket
}

func withoutKey(target Target) Target {
	target.PrivateKey = nil
	return target
}

func TestFilesInTheHomeFolder(t *testing.T) {
	s := startServer(t)
	home, key := t.TempDir(), newRSAKey(t)
	t.Setenv("HOME", home)
	writeFile(t, home+"/.ssh/config", fmt.Sprintf("Host web\nHostName 127.0.0.1\nPort %d\nUser nopass\nProxyJump none", s.port), 0o600)
	writeFile(t, home+"/.ssh/known_hosts", knownhosts.Line([]string{s.address()}, s.hostKey.signer.PublicKey()), 0o600)
	writeFile(t, s.path("authorized_keys"), key.line(), 0o644)
	connect := func() error {
		client, err := NewClient(Options{})
		check(t, err)
		defer client.Close()
		return runOnAll(t, client.Host(Target{Host: "web"}))
	}
	t.Setenv("SSH_AUTH_SOCK", home+"/gone")
	wantError(t, connect(), "there is no key to log in to nopass@"+s.address(), "the agent cannot be reached")

	t.Setenv("SSH_AUTH_SOCK", startAgent(t, 0, key))
	check(t, connect())

	t.Setenv("SSH_AUTH_SOCK", home+"/gone")
	writeFile(t, home+"/.ssh/id_ed25519", newKey(t).pem(t, ""), 0o600)
	writeFile(t, home+"/.ssh/id_rsa", key.pem(t, ""), 0o600)
	check(t, connect())
}

func TestAgentWithManyKeys(t *testing.T) {
	t.Parallel()
	s := startServer(t, "MaxAuthTries 3")
	socket := "IdentityAgent " + startAgent(t, 10, s.userKey)
	l := newLink(t, s, 0)
	target := withoutKey(l.carrying(s.target(t, "root")))

	client := newTestClient(t, Options{}, socket)
	check(t, runOnAll(t, client.Host(target)))
	wantEqual(t, "connections for 11 keys", l.connections(), 4)
	check(t, runOnAll(t, client.Host(target)))
	wantEqual(t, "connections after the key is known", l.connections(), 5)

	public := "IdentityFile " + writeFile(t, s.path("key.pub"), s.userKey.line(), 0o600)
	check(t, runOnAll(t, newTestClient(t, Options{}, socket, public, "IdentitiesOnly yes").Host(target)))
	wantEqual(t, "connections with the key named", l.connections(), 6)

	wrong := "IdentityFile " + writeFile(t, s.path("wrong"), newKey(t).pem(t, ""), 0o600)
	h := newTestClient(t, Options{}, socket, wrong, "IdentitiesOnly yes").Host(target)
	wantError(t, connect(t, h), "no key logs in", "(1 tried)")
	wantError(t, connect(t, h), "no key logs in")
	wantEqual(t, "connections after a refusal", l.connections(), 7)

	h = newTestClient(t, Options{}, "IdentityAgent "+startAgent(t, 6)).Host(target)
	wantError(t, connect(t, h), "(6 tried)")
}

func TestKeyWithAPassphrase(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	locked := writeFile(t, s.path("locked"), s.userKey.pem(t, "sesame"), 0o600)
	useless := writeFile(t, s.path("useless"), newKey(t).pem(t, "sesame"), 0o600)
	// The PEM format hides the public key too.
	old := newRSAKey(t)
	oldFile := writeFile(t, s.path("old"), old.pem(t, ""), 0o600)
	check(t, exec.Command("ssh-keygen", "-p", "-m", "PEM", "-N", "sesame", "-f", oldFile).Run())
	writeFile(t, s.path("authorized_keys"), s.userKey.line()+"\n"+old.line(), 0o644)

	for name, c := range map[string]struct {
		file, given, config string
		typed               []string
		want                string
	}{
		"given":            {file: locked, given: "sesame"},
		"given wrong":      {file: locked, given: "barley", want: "does not unlock"},
		"missing":          {file: locked, want: "needs a passphrase"},
		"typed":            {file: locked, typed: []string{"barley", "sesame"}},
		"typed wrong":      {file: locked, typed: []string{"a", "b", "c"}, want: "was wrong"},
		"in the agent":     {file: locked, config: "IdentityAgent " + startAgent(t, 0, s.userKey), typed: []string{}},
		"only if it helps": {file: useless, config: "IdentityFile " + locked, typed: []string{"sesame"}},
		"PEM":              {file: oldFile, typed: []string{"sesame"}},
		"no such file":     {file: s.path("absent"), want: "read the private key"},
		"not a key":        {file: s.path("banner"), want: "neither a private key"},
	} {
		t.Run(name, func(t *testing.T) {
			user := &person{secrets: c.typed}
			var options Options
			if c.typed != nil {
				options.Prompter = user
			}
			target := withoutKey(s.target(t, "root"))
			target.IdentityFile, target.Passphrase = c.file, c.given
			if err := runOnAll(t, copies(newTestClient(t, options, c.config), target, 2)...); c.want == "" {
				check(t, err)
			} else {
				wantError(t, err, c.want)
			}
			wantEqual(t, "questions", len(user.questions), len(c.typed))
		})
	}
}

func TestUsersOfADirectory(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	for _, user := range directoryUsers {
		target := s.target(t, user)
		target.JumpHosts = []string{user + "@" + s.address()}
		h := newTestClient(t, Options{AcceptNewHostKeys: true}).Host(target)
		wantEqual(t, "the user who logged in", run(t, h, `printf %s "$SUDO_USER"`), user)

		target.JumpHosts, target.Host = nil, "behind"
		h = newTestClient(t, Options{AcceptNewHostKeys: true}, "Host behind", "HostName 127.0.0.1", "ProxyJump "+user+"@"+s.address()).Host(target)
		check(t, runOnAll(t, h))
		wantEqual(t, "jump host", h.via.String(), user+"@"+s.address())
	}
}

func TestServersThatAKeyDoesNotSatisfy(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]string{
		"PubkeyAuthentication no":                  "does not take keys",
		"AuthenticationMethods publickey,password": "with a key alone",
		"Ciphers 3des-cbc":                         "no common algorithm",
	} {
		wantError(t, connect(t, startServer(t, config, "PasswordAuthentication yes").host(t, "root")), want)
	}
}

func TestMaxStartups(t *testing.T) {
	t.Parallel()
	s := startServer(t, "MaxStartups 2")
	check(t, runOnAll(t, copies(newTestClient(t, Options{}, "ConnectTimeout 60"), s.target(t, "root"), 8)...))
}

func TestUnreachableHosts(t *testing.T) {
	t.Parallel()
	rude := listen(t)
	go func() {
		for conn, err := rude.Accept(); err == nil; conn, err = rude.Accept() {
			_ = conn.Close()
		}
	}()
	client := newTestClient(t, Options{}, "ConnectTimeout 2")
	for port, want := range map[int]string{
		closedPort(t):     "connection refused: check the address",
		portOf(listen(t)): "no answer within 2s",
		portOf(rude):      "keeps closing the connection",
	} {
		wantError(t, connect(t, client.Host(Target{Host: "127.0.0.1", Port: port})), fmt.Sprint("127.0.0.1:", port), want)
	}
}

func TestIPv6(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("no IPv6 on loopback")
	}
	defer listener.Close()
	s := startServer(t, "ListenAddress ::1")
	target := s.target(t, "root")
	target.Host, target.HostKeys = "::1", nil
	h := newTestClient(t, Options{AcceptNewHostKeys: true}, "UserKnownHostsFile "+s.path("known")).Host(target)
	conn, err := h.Dial(t.Context(), listener.Addr().String())
	check(t, err)
	defer conn.Close()
	far, err := listener.Accept()
	check(t, err)
	defer far.Close()
	wantEqual(t, "known as", strings.Fields(readFile(t, s.path("known")))[0], fmt.Sprintf("[::1]:%d", s.port))
}

func TestKeysAreExchangedAgain(t *testing.T) {
	t.Parallel()
	h := startServer(t, "RekeyLimit 64K").host(t, "root")
	wantEqual(t, "bytes", len(run(t, h, "head -c 500000 /dev/zero")), 500000)
}
