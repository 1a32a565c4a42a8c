package backup

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"filippo.io/age"
)

// Keys are what may open a file. The zero Keys open one that is not encrypted.
type Keys struct {
	Identities []Identity
	// Passphrase is called only for a file that is encrypted with one. It may be nil.
	Passphrase func() (string, error)
}

func (k Keys) unlock(stanzas []*age.Stanza) ([]byte, error) {
	if slices.ContainsFunc(stanzas, func(s *age.Stanza) bool { return s.Type == "scrypt" }) {
		return k.tryPassphrase(stanzas)
	}
	if len(k.Identities) == 0 {
		return nil, fmt.Errorf("it is encrypted to %s; name the file of a matching private key with --identity", countKeys(stanzas))
	}
	// No passphrase is asked for while a key that needs none is still untried.
	for _, locked := range []bool{false, true} {
		for _, identity := range k.Identities {
			if _, is := identity.key.(*lockedKey); is != locked {
				continue
			}
			fileKey, err := identity.key.Unwrap(stanzas)
			if errors.Is(err, age.ErrIncorrectIdentity) {
				continue
			} else if err != nil && !locked {
				return nil, damaged(err)
			}
			return fileKey, err
		}
	}
	var paths []string
	for _, identity := range k.Identities {
		paths = append(paths, identity.path)
	}
	return nil, fmt.Errorf("no key in %s opens it; it is encrypted to %s, so name the file of a matching private key with --identity",
		strings.Join(slices.Compact(paths), " or "), countKeys(stanzas))
}

func (k Keys) tryPassphrase(stanzas []*age.Stanza) ([]byte, error) {
	if k.Passphrase == nil {
		return nil, errors.New("it is encrypted with a passphrase; give that with --passphrase-file, or run the command at a terminal")
	}
	passphrase, err := k.Passphrase()
	if err != nil {
		return nil, fmt.Errorf("its passphrase: %w", err)
	}
	identity, err := age.NewScryptIdentity(passphrase)
	if err != nil {
		return nil, errEmptyPassphrase
	}
	fileKey, err := identity.Unwrap(stanzas)
	if errors.Is(err, age.ErrIncorrectIdentity) {
		return nil, errors.New("the passphrase is wrong")
	} else if err != nil {
		return nil, damaged(err)
	}
	return fileKey, nil
}

// countKeys gives, say, "2 age keys and 1 ssh-ed25519 key", which is all that a file tells of its recipients.
func countKeys(stanzas []*age.Stanza) string {
	var parts []string
	for _, kind := range []struct{ stanza, name string }{
		{"X25519", "age"}, {"mlkem768x25519", "post-quantum age"}, {"ssh-ed25519", "ssh-ed25519"}, {"ssh-rsa", "ssh-rsa"},
	} {
		others := slices.DeleteFunc(slices.Clone(stanzas), func(s *age.Stanza) bool { return s.Type == kind.stanza })
		if count := len(stanzas) - len(others); count == 1 {
			parts = append(parts, "1 "+kind.name+" key")
		} else if count > 1 {
			parts = append(parts, fmt.Sprintf("%d %s keys", count, kind.name))
		}
	}
	if len(parts) == 0 {
		return "a kind of key that only age itself can use"
	}
	return strings.Join(parts, " and ")
}
