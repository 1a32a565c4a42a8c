package poolfile_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/remote"
)

// secret returns a document with some keys and values.
func secret(name string, pairs ...string) string {
	text := "---\napiVersion: v1\nkind: Secret\nmetadata: {name: " + name + "}\nstringData:\n"
	for pair := range slices.Chunk(pairs, 2) {
		text += fmt.Sprintf("  %s: %q\n", pair[0], pair[1])
	}
	return text
}

type keyPair struct{ cert, key, public string }

func newKeyPair(isCA bool, life time.Duration) keyPair {
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{IsCA: isCA, BasicConstraintsValid: true, NotAfter: time.Now().Add(life)}
	return keyPair{
		cert:   encode("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))),
		key:    encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))),
		public: encode("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(key.Public()))),
	}
}

func TestPKI(t *testing.T) {
	a, b, c, d := newKeyPair(true, time.Hour), newKeyPair(true, time.Hour), newKeyPair(true, time.Hour), newKeyPair(false, time.Hour)
	file := parse(t, oneMaster+fmt.Sprintf("  trustedCAs: [%q]\n", a.cert+b.cert)+
		"  certificates: {apiServerCASecret: a, frontProxyCASecret: b, etcdCASecret: c, serviceAccountKeySecret: d}\n"+
		secret("a", "tls.crt", a.cert, "tls.key", a.key, "ca.crt", "passed over")+secret("b", "tls.crt", b.cert, "tls.key", b.key)+
		secret("c", "tls.crt", c.cert, "tls.key", c.key)+secret("d", "privatekey", d.key))
	got := map[string]string{}
	for path, data := range file.PKI() {
		got[path] = string(data)
	}
	equal(t, map[string]string{
		"ca.crt": a.cert, "ca.key": a.key, "front-proxy-ca.crt": b.cert, "front-proxy-ca.key": b.key,
		"etcd/ca.crt": c.cert, "etcd/ca.key": c.key, "sa.key": d.key, "sa.pub": d.public,
	}, got)
	equal(t, 0, len(parse(t, oneMaster).PKI()))
}

func TestBadKeys(t *testing.T) {
	ca, leaf, expired := newKeyPair(true, time.Hour), newKeyPair(false, time.Hour), newKeyPair(true, -time.Hour)
	const asCA, asSigner = "  certificates: {etcdCASecret: s}\n", "  certificates: {serviceAccountKeySecret: s}\n"
	for want, text := range map[string]string{
		"[tls.key]: is not the key of":      asCA + secret("s", "tls.crt", ca.cert, "tls.key", leaf.key),
		"[tls.crt]: is no CA":               asCA + secret("s", "tls.crt", leaf.cert, "tls.key", leaf.key),
		"[tls.crt]: expired on":             asCA + secret("s", "tls.crt", expired.cert, "tls.key", expired.key),
		"[tls.crt]: holds a private key":    asCA + secret("s", "tls.crt", ca.cert+ca.key, "tls.key", ca.key),
		"[publickey]: does not belong":      asSigner + secret("s", "privatekey", ca.key, "publickey", leaf.public),
		"[publickey]: must be a public key": asSigner + secret("s", "privatekey", ca.key, "publickey", ca.key),
		"trustedCAs[0]: holds a private":    fmt.Sprintf("  trustedCAs: [%q]", ca.key),
		"trustedCAs[0]: must be cert":       fmt.Sprintf("  trustedCAs: [%q]", ca.cert+leaf.cert[:100]),
	} {
		_, err := poolfile.Parse("pool.yaml", []byte(oneMaster+text))
		wantError(t, err, want)
		if strings.Contains(fmt.Sprint(err), "BEGIN") {
			t.Errorf("PEM is in the message: %v", err)
		}
	}
}

func TestTarget(t *testing.T) {
	folder, home := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	private := ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])
	key := pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte("open"))))
	hostKey := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(private.Public())))))
	text := head + `  ssh: {user: ops, port: 2222, identityFile: keys/id, credentialSecret: shared}
  machines:
  - {host: a, roles: [Master], hostKeys: ["[a]:2222 ` + hostKey + `"], jumpHosts: [gate]}
  - {host: b, roles: [Node], credentialSecret: own, identityFile: ~/id}
` + secret("shared", "username", "overridden") + "data: {sudo-password: MDEyMwo=, username: eA==}\n" +
		secret("own", "username", "ann", "ssh-privatekey", string(key), "passphrase", "open")
	file := must(poolfile.Parse(filepath.Join(folder, "pool.yaml"), []byte(text)))

	equal(t, remote.Target{
		Host: "a", Port: 2222, User: "ops", IdentityFile: filepath.Join(folder, "keys/id"),
		HostKeys: []string{hostKey}, JumpHosts: []string{"gate"}, SudoPassword: "0123",
	}, must(file.Target(file.Pool.Spec.Machines[0])))
	equal(t, remote.Target{Host: "b", Port: 2222, User: "ann", IdentityFile: filepath.Join(home, "id"), PrivateKey: key, Passphrase: "open"},
		must(file.Target(file.Pool.Spec.Machines[1])))

	// A record stands by itself, and takes only its Secret from the file.
	equal(t, remote.Target{Host: "gone", User: "overridden", SudoPassword: "0123"},
		must(file.Target(berth.Machine{Host: "gone", Login: berth.Login{CredentialSecret: "shared"}})))
	_, err := file.Target(berth.Machine{Host: "gone", Login: berth.Login{CredentialSecret: "lost"}})
	wantError(t, err, `"lost", which is no longer in the pool file`)
	_, err = file.Target(berth.Machine{Name: "odd", Host: "-oProxyCommand=x"})
	wantError(t, err, "machine odd: host: must be")

	_, err = poolfile.Parse("pool.yaml", []byte(strings.Replace(text, `"open"`, `"shut"`, 1)))
	wantError(t, err, "stringData[passphrase]: does not open ssh-privatekey")
}
