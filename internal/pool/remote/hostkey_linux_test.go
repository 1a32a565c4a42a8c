package remote

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func certify(t *testing.T, authority, key testKey, kind uint32, principal string) string {
	t.Helper()
	certificate := &ssh.Certificate{
		Key: key.signer.PublicKey(), CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: ssh.CertTimeInfinity,
	}
	check(t, certificate.SignCert(rand.Reader, authority.signer))
	return authorizedKey(certificate)
}

func newRSAKey(t *testing.T) testKey {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	return keyOf(t, private)
}

func newECDSAKey(t *testing.T) testKey {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	return keyOf(t, private)
}

func TestHostKeysOnRecord(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	rsaKey, certified, authority, stranger := newRSAKey(t), newKey(t), newKey(t), newKey(t)
	s := startServer(t,
		"HostKey "+writeFile(t, folder+"/certified", certified.pem(t, ""), 0o600),
		"HostKey "+writeFile(t, folder+"/rsa", rsaKey.pem(t, ""), 0o600),
		"HostCertificate "+writeFile(t, folder+"/certificate", certify(t, authority, certified, ssh.HostCert, "127.0.0.1"), 0o600))
	name := knownhosts.Normalize(s.address())
	const unknown = "was not accepted"

	for title, c := range map[string]struct {
		known, config, pinned string
		want                  string
	}{
		"pinned":                  {pinned: rsaKey.line() + " comment", known: name + " " + stranger.line()},
		"another is pinned":       {pinned: stranger.line(), known: name + " " + certified.line(), want: "not one of the pinned keys"},
		"the pin is no key":       {pinned: "SHA256:abc", want: "pinned host key 1 is not a public key"},
		"only RSA is on record":   {known: name + " " + rsaKey.line()},
		"hashed, after bad lines": {known: "junk\nold 1024 35 1234\n" + knownhosts.HashHostname(name) + " " + certified.line()},
		"under an alias":          {known: "x,alias " + certified.line(), config: "HostKeyAlias alias"},
		"for another port":        {known: "127.0.0.1 " + certified.line(), want: unknown},
		"changed":                 {known: "\n" + name + " " + stranger.line(), want: "(line 2) with: ssh-keygen -R '" + name + "'"},
		"changed with its type":   {known: name + " " + newECDSAKey(t).line(), want: "has changed"},
		"checking turned off":     {known: name + " " + stranger.line(), config: "StrictHostKeyChecking no", want: "has changed"},
		"revoked":                 {known: name + " " + certified.line() + "\n@revoked * " + certified.line(), want: "revoked"},
		"certified":               {known: "@cert-authority * " + authority.line()},
		"certified by another":    {known: "@cert-authority * " + stranger.line(), want: unknown},
		"certified as another":    {known: "@cert-authority * " + authority.line(), config: "HostKeyAlias alias", want: unknown},
		"revoked authority":       {known: "@cert-authority * " + authority.line() + "\n@revoked * " + authority.line(), want: unknown},
	} {
		t.Run(title, func(t *testing.T) {
			file := writeFile(t, filepath.Join(t.TempDir(), "known"), c.known, 0o600)
			target := s.target(t, "root")
			target.HostKeys = nil
			if c.pinned != "" {
				target.HostKeys = []string{c.pinned}
			}
			options := Options{Prompter: &person{}, AcceptNewHostKeys: c.want != "" && c.want != unknown}
			h := newTestClient(t, options, c.config, `UserKnownHostsFile "`+file+`"`).Host(target)
			if err := connect(t, h); c.want != "" {
				wantError(t, err, c.want)
				wantEqual(t, "connections", len(h.connections), 0)
			} else {
				check(t, err)
			}
			wantEqual(t, "known_hosts", readFile(t, file), c.known)
		})
	}
}

func TestUnknownHostKey(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	target := s.target(t, "root")
	target.HostKeys = nil
	line := knownhosts.Line([]string{s.address()}, s.hostKey.signer.PublicKey()) + "\n"
	digest := ssh.FingerprintSHA256(s.hostKey.signer.PublicKey())
	connect := func(options Options, config ...string) error {
		return runOnAll(t, copies(newTestClient(t, options, config...), target, 3)...)
	}

	file := s.path("new/known_hosts")
	wantError(t, connect(Options{}, "UserKnownHostsFile "+file), "is unknown", digest)
	wantError(t, connect(Options{Prompter: &person{}}, "UserKnownHostsFile "+file), "was not accepted")
	_, err := os.Stat(file)
	wantEqual(t, "known_hosts is absent", os.IsNotExist(err), true)

	user := &person{consents: true}
	check(t, connect(Options{Prompter: user}, "UserKnownHostsFile "+file))
	wantEqual(t, "questions", len(user.questions), 1)
	wantEqual(t, "the question has the fingerprint", strings.Contains(user.questions[0], digest), true)
	wantEqual(t, "known_hosts", readFile(t, file), line)

	writeFile(t, file, "# no line break", 0o600)
	check(t, connect(Options{AcceptNewHostKeys: true}, "UserKnownHostsFile "+file))
	wantEqual(t, "known_hosts", readFile(t, file), "# no line break\n"+line)

	writeFile(t, file, "", 0o600)
	check(t, connect(Options{AcceptNewHostKeys: true}, "UserKnownHostsFile "+file, "HashKnownHosts yes"))
	wantEqual(t, "hashed", strings.HasPrefix(readFile(t, file), "|1|"), true)
	check(t, connect(Options{}, "UserKnownHostsFile "+file))

	check(t, connect(Options{Prompter: user}, "UserKnownHostsFile none"))
	wantEqual(t, "questions", len(user.questions), 2)
}
