package remote

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// startServerForCertificates starts an sshd that takes the authority's certificates, and no plain key.
func startServerForCertificates(t *testing.T, config ...string) (s *server, authority testKey) {
	authority = newKey(t)
	trusted := writeFile(t, filepath.Join(t.TempDir(), "authority.pub"), authority.line(), 0o644)
	return startServer(t, append(config, "TrustedUserCAKeys "+trusted, "AuthorizedKeysFile none")...), authority
}

func userCertificate(t *testing.T, authority, key testKey, validBefore uint64) *ssh.Certificate {
	certificate := &ssh.Certificate{
		Key: key.signer.PublicKey(), KeyId: "ann", CertType: ssh.UserCert, ValidPrincipals: []string{"root"}, ValidBefore: validBefore,
	}
	check(t, certificate.SignCert(rand.Reader, authority.signer))
	return certificate
}

func TestUserCertificates(t *testing.T) {
	t.Parallel()
	s, authority := startServerForCertificates(t)
	for keyType, key := range map[string]testKey{"Ed25519": newKey(t), "RSA": newRSAKey(t)} {
		certificate := userCertificate(t, authority, key, ssh.CertTimeInfinity)
		contents := map[string]string{
			"key": key.pem(t, ""), "locked": key.pem(t, "sesame"), "key.pub": key.line(),
			"key-cert.pub": authorizedKey(certificate), "locked-cert.pub": authorizedKey(certificate), "issued": authorizedKey(certificate),
			"expired":  authorizedKey(userCertificate(t, authority, key, 86400)),
			"stranger": authorizedKey(userCertificate(t, authority, newKey(t), ssh.CertTimeInfinity)),
		}
		holdsCertificate := agent.NewKeyring()
		check(t, holdsCertificate.Add(agent.AddedKey{PrivateKey: key.private, Certificate: certificate}))
		agentWithKey, agentWithCertificate := "IdentityAgent "+startAgent(t, 0, key), "IdentityAgent "+serveAgent(t, holdsCertificate)

		// In config, DIR stands for the folder with the files.
		for name, c := range map[string]struct {
			files   string
			config  []string
			ownKey  bool
			typed   []string
			refusal string
		}{
			"no certificate":              {files: "key", config: []string{"IdentityFile DIR/key"}, refusal: "no key logs in"},
			"beside the key":              {files: "key key-cert.pub", config: []string{"IdentityFile DIR/key"}},
			"beside a locked key":         {files: "locked locked-cert.pub", config: []string{"IdentityFile DIR/locked"}, typed: []string{"sesame"}},
			"named":                       {files: "key issued", config: []string{"IdentityFile DIR/key", "CertificateFile DIR/issued"}},
			"named, for a locked key":     {files: "locked issued", config: []string{"IdentityFile DIR/locked", "CertificateFile DIR/issued"}, typed: []string{"sesame"}},
			"named, for the target's key": {files: "issued", config: []string{"CertificateFile DIR/issued"}, ownKey: true},
			"named, for the agent's key":  {files: "issued", config: []string{agentWithKey, "CertificateFile DIR/issued"}},
			"named as an IdentityFile":    {files: "key issued", config: []string{"IdentityFile DIR/issued", "IdentityFile DIR/key"}},
			"named after a useless one":   {files: "expired issued", config: []string{"CertificateFile DIR/expired", "CertificateFile DIR/issued"}, ownKey: true},
			"in the agent":                {config: []string{agentWithCertificate}},
			"picked from the agent":       {files: "issued", config: []string{agentWithCertificate, "IdentitiesOnly yes", "CertificateFile DIR/issued"}},
			"in the agent, key locked":    {files: "locked locked-cert.pub", config: []string{agentWithCertificate, "IdentitiesOnly yes", "IdentityFile DIR/locked"}},
			"only public files on disk":   {files: "key.pub key-cert.pub", config: []string{agentWithKey, "IdentitiesOnly yes", "IdentityFile DIR/key"}},
			"expired":                     {files: "expired", config: []string{"CertificateFile DIR/expired"}, ownKey: true, refusal: `"ann" expired at 1970-01-02T00:00:00Z`},
			"for another key":             {files: "stranger", config: []string{"CertificateFile DIR/stranger"}, ownKey: true, refusal: "stranger is missing: name it with IdentityFile"},
			"not a certificate":           {files: "key.pub", config: []string{"CertificateFile DIR/key.pub"}, ownKey: true, refusal: "key.pub is not a user certificate"},
			"no such file":                {config: []string{"CertificateFile DIR/absent"}, ownKey: true, refusal: "read the certificate"},
		} {
			t.Run(keyType+"/"+name, func(t *testing.T) {
				folder := t.TempDir()
				for file := range strings.FieldsSeq(c.files) {
					writeFile(t, filepath.Join(folder, file), contents[file], 0o600)
				}
				target := withoutKey(s.target(t, "root"))
				if c.ownKey {
					target.PrivateKey = []byte(contents["key"])
				}
				user := &person{secrets: c.typed}
				client := newTestClient(t, Options{Prompter: user}, strings.ReplaceAll(strings.Join(c.config, "\n"), "DIR", folder))
				if err := connect(t, client.Host(target)); c.refusal == "" {
					check(t, err)
				} else {
					wantError(t, err, c.refusal)
				}
				wantEqual(t, "questions", len(user.questions), len(c.typed))
			})
		}
	}
}

func TestANamedCertificateIsOfferedFirst(t *testing.T) {
	t.Parallel()
	s, authority := startServerForCertificates(t, "MaxAuthTries 2")
	l := newLink(t, s, 0)
	issued := writeFile(t, s.path("issued"), authorizedKey(userCertificate(t, authority, s.userKey, ssh.CertTimeInfinity)), 0o600)
	client := newTestClient(t, Options{}, "IdentityAgent "+startAgent(t, 5, s.userKey), "CertificateFile "+issued)
	check(t, connect(t, client.Host(withoutKey(l.carrying(s.target(t, "root"))))))
	wantEqual(t, "connections", l.connections(), 1)
}

func TestACertificateThatIsIssuedLaterIsUsed(t *testing.T) {
	t.Parallel()
	s, authority := startServerForCertificates(t)
	certificate := userCertificate(t, authority, s.userKey, ssh.CertTimeInfinity)

	t.Run("by Match exec", func(t *testing.T) {
		writeFile(t, s.path("fresh"), authorizedKey(certificate), 0o600)
		writeFile(t, s.path("key-cert.pub"), authorizedKey(userCertificate(t, authority, s.userKey, 86400)), 0o600)
		client := newTestClient(t, Options{},
			"IdentityFile "+writeFile(t, s.path("key"), s.userKey.pem(t, ""), 0o600),
			`Match originalhost renewing exec "mv `+s.path("fresh")+" "+s.path("key-cert.pub")+`"`, "HostName 127.0.0.1")
		target := withoutKey(s.target(t, "root"))
		wantError(t, connect(t, client.Host(target)), "expired")
		_, err := os.Stat(s.path("fresh"))
		check(t, err)
		target.Host = "renewing"
		check(t, connect(t, client.Host(target)))
	})
	t.Run("into the agent", func(t *testing.T) {
		keyring := agent.NewKeyring()
		client, target := newTestClient(t, Options{}, "IdentityAgent "+serveAgent(t, keyring)), withoutKey(s.target(t, "root"))
		wantError(t, connect(t, client.Host(target)), "there is no key")
		check(t, keyring.Add(agent.AddedKey{PrivateKey: s.userKey.private, Certificate: certificate}))
		check(t, connect(t, client.Host(target)))
	})
}
