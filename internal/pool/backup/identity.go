package backup

import (
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"filippo.io/age/armor"
	"golang.org/x/crypto/ssh"
)

// An Identity is a private key from a file.
type Identity struct {
	key  age.Identity
	path string
}

var errSSHKeyType = errors.New("age takes only SSH keys of the types ssh-ed25519 and ssh-rsa")

// ReadIdentities reads a file that age-keygen wrote, or an SSH private key. passphrase is called only if the key
// has one, and then not before a backup turns out to need the key. It may be nil.
func ReadIdentities(path string, passphrase func() (string, error)) ([]Identity, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	if strings.Contains(text, "PRIVATE KEY-----") {
		key, err := parseSSHIdentity(path, []byte(strings.TrimSpace(text)), passphrase)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return []Identity{{key, path}}, nil
	}
	var identities []Identity
	for number, line := range keyLines(text) {
		keys, err := age.ParseIdentities(strings.NewReader(line))
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %s", path, number, describeLine(line))
		}
		identities = append(identities, Identity{keys[0], path})
	}
	if len(identities) == 0 {
		return nil, fmt.Errorf("%s: it holds no private key", path)
	}
	return identities, nil
}

// describeLine says why a line is no identity, without quoting it.
func describeLine(line string) string {
	switch _, err := ParseRecipient(line); {
	case err == nil:
		return "it is a public key, and only the private one opens a backup"
	case strings.HasPrefix(line, "AGE-PLUGIN-"):
		return "it is for a plugin of age, and Berth runs none; decrypt the backup with `age -d`, and name the result"
	case line == armor.Header:
		return "it is itself encrypted; give it as --identity <(age -d FILE)"
	case holdsPrivateKey(line):
		return "it is a private key of age that is mistyped or cut short"
	}
	return "it is not a private key of age or SSH"
}

func parseSSHIdentity(path string, pem []byte, passphrase func() (string, error)) (age.Identity, error) {
	private, err := ssh.ParseRawPrivateKey(pem)
	if missing, is := errors.AsType[*ssh.PassphraseMissingError](err); is {
		if public := missing.PublicKey; public != nil && !isSSHStanza(public.Type()) {
			return nil, errSSHKeyType
		}
		return &lockedKey{path, pem, missing.PublicKey, passphrase}, nil
	} else if err != nil {
		return nil, fmt.Errorf("it cannot be read as an SSH private key: %w", err)
	}
	return sshIdentity(private)
}

func sshIdentity(private any) (age.Identity, error) {
	switch private := private.(type) {
	case *ed25519.PrivateKey:
		return agessh.NewEd25519Identity(*private)
	case ed25519.PrivateKey:
		return agessh.NewEd25519Identity(private)
	case *rsa.PrivateKey:
		return agessh.NewRSAIdentity(private)
	}
	return nil, errSSHKeyType
}

func isSSHStanza(kind string) bool { return kind == ssh.KeyAlgoED25519 || kind == ssh.KeyAlgoRSA }

// A lockedKey is an SSH key with a passphrase. agessh's own needs the public key, which the older PEM form hides,
// and drops the cause of an error, such as an interrupt.
type lockedKey struct {
	path       string
	pem        []byte
	public     ssh.PublicKey
	passphrase func() (string, error)
}

func (k *lockedKey) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	if !slices.ContainsFunc(stanzas, k.mayOpen) {
		return nil, age.ErrIncorrectIdentity
	}
	identity, err := k.open()
	if err != nil {
		return nil, fmt.Errorf("the key %s: %w", k.path, err)
	}
	return identity.Unwrap(stanzas)
}

// mayOpen goes by the start of the public key's hash, with which age marks a stanza.
func (k *lockedKey) mayOpen(stanza *age.Stanza) bool {
	if k.public == nil {
		return isSSHStanza(stanza.Type)
	}
	hash := sha256.Sum256(k.public.Marshal())
	return stanza.Type == k.public.Type() && slices.Index(stanza.Args, base64.RawStdEncoding.EncodeToString(hash[:4])) == 0
}

func (k *lockedKey) open() (age.Identity, error) {
	if k.passphrase == nil {
		return nil, errors.New("it has a passphrase; give that with --passphrase-file, or run the command at a terminal")
	}
	passphrase, err := k.passphrase()
	if err != nil {
		return nil, err
	} else if passphrase == "" {
		return nil, errEmptyPassphrase
	}
	private, err := ssh.ParseRawPrivateKeyWithPassphrase(k.pem, []byte(passphrase))
	if errors.Is(err, x509.IncorrectPasswordError) {
		return nil, errors.New("its passphrase is wrong")
	} else if err != nil {
		return nil, err
	}
	return sshIdentity(private)
}
