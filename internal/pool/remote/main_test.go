package remote

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
)

// TestMain keeps the tests away from the keys and the agent of whoever runs them.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "remote")
	if err == nil {
		err = errors.Join(os.Setenv("HOME", home), os.Setenv("USERPROFILE", home), os.Setenv("SSH_AUTH_SOCK", ""))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	_ = os.RemoveAll(home)
	os.Exit(code)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got error %v, want one with %q", err, phrase)
		}
	}
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func writeFile(t testing.TB, path, content string, mode os.FileMode) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), mode))
	return path
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

type testKey struct {
	private any
	signer  ssh.Signer
}

func newKey(t testing.TB) testKey {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	return keyOf(t, private)
}

func keyOf(t testing.TB, private any) testKey {
	t.Helper()
	signer, err := ssh.NewSignerFromKey(private)
	check(t, err)
	return testKey{private, signer}
}

func (k testKey) line() string { return authorizedKey(k.signer.PublicKey()) }

func (k testKey) pem(t testing.TB, passphrase string) string {
	t.Helper()
	block, err := ssh.MarshalPrivateKey(k.private, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(k.private, "", []byte(passphrase))
	}
	check(t, err)
	return string(pem.EncodeToMemory(block))
}

// A person gives set answers and remembers the questions.
type person struct {
	consents bool
	secrets  []string

	mu        sync.Mutex
	questions []string
}

func (p *person) Confirm(question string) (bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.questions = append(p.questions, question)
	return p.consents, nil
}

func (p *person) Secret(question string) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.questions = append(p.questions, question)
	if len(p.secrets) == 0 {
		return "", errors.New("no answer left")
	}
	secret := p.secrets[0]
	p.secrets = p.secrets[1:]
	return secret, nil
}

// newTestClient returns a client that has only the given configuration.
func newTestClient(t testing.TB, options Options, config ...string) *Client {
	t.Helper()
	folder := t.TempDir()
	config = append(config, "Host *", "GlobalKnownHostsFile none", "UserKnownHostsFile "+filepath.Join(folder, "known_hosts"))
	options.ConfigFile = writeFile(t, filepath.Join(folder, "config"), strings.Join(config, "\n"), 0o600)
	client, err := NewClient(options)
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}
