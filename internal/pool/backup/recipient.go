package backup

import (
	"errors"
	"fmt"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"
)

// A Recipient is a public key to encrypt to.
type Recipient struct {
	key age.Recipient
	// text is the same for the same key, whatever its comment.
	text string
}

var errPrivateKey = errors.New("it is a private key, where a public one is wanted; " +
	"take that from `age-keygen -y FILE`, or from an SSH key's .pub file")

// ParseRecipient reads a public key of age or SSH. Its errors do not quote the text, as the libraries' do, since
// that may be a secret in the wrong place.
func ParseRecipient(text string) (Recipient, error) {
	var key age.Recipient
	var err error
	switch text = strings.TrimSpace(text); {
	case holdsPrivateKey(text):
		return Recipient{}, errPrivateKey
	case strings.ContainsAny(text, "\r\n"):
		return Recipient{}, errors.New("it has several lines; give each public key by itself")
	case strings.HasPrefix(text, "age1pq1"):
		key, err = age.ParseHybridRecipient(text)
	case strings.HasPrefix(text, "age1") && isPlugins(text):
		return Recipient{}, errors.New("it is for a plugin of age, and Berth runs none; use a key from age-keygen, or an SSH key")
	case strings.HasPrefix(text, "age1"):
		key, err = age.ParseX25519Recipient(text)
	default:
		return parseSSHRecipient(text)
	}
	if err != nil {
		return Recipient{}, errors.New("it is a public key of age that is mistyped or cut short; copy it again")
	}
	return Recipient{key, text}, nil
}

// isPlugins knows age1NAME1... by its second 1, which a key's alphabet lacks, and from a typing slip by its length.
func isPlugins(text string) bool {
	name, _, found := strings.Cut(strings.TrimPrefix(text, "age1"), "1")
	const nativeLength = 62
	return found && name != "" && len(text) != nativeLength
}

func parseSSHRecipient(text string) (Recipient, error) {
	public, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil {
		return Recipient{}, errors.New("it is not a whole public key, which begins with age1, ssh-ed25519 or ssh-rsa")
	}
	var key age.Recipient
	switch public.Type() {
	case ssh.KeyAlgoED25519:
		key, err = agessh.NewEd25519Recipient(public)
	case ssh.KeyAlgoRSA:
		key, err = agessh.NewRSARecipient(public)
	default:
		err = fmt.Errorf("its type is %s", public.Type())
	}
	if err != nil {
		return Recipient{}, fmt.Errorf("age cannot encrypt to this SSH key: %w; use ssh-ed25519, or ssh-rsa of at least 2048 bits", err)
	}
	return Recipient{key, string(public.Marshal())}, nil
}

// ReadRecipients reads a file with a public key on each line that is not empty or a comment.
func ReadRecipients(path string) ([]Recipient, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	if holdsPrivateKey(text) {
		return nil, fmt.Errorf("%s: %w", path, errPrivateKey)
	}
	var recipients []Recipient
	for number, line := range keyLines(text) {
		recipient, err := ParseRecipient(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, number, err)
		}
		recipients = append(recipients, recipient)
	}
	if len(recipients) == 0 {
		return nil, fmt.Errorf("%s: it holds no public key", path)
	}
	return recipients, nil
}

func holdsPrivateKey(text string) bool {
	text = strings.ToUpper(text)
	return strings.Contains(text, "AGE-SECRET-KEY-") || strings.Contains(text, "PRIVATE KEY-----")
}
