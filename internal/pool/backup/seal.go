package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"filippo.io/age"
)

// maxRecipients is the most that age reads. It writes any number.
const maxRecipients = 1024

var errEmptyPassphrase = errors.New("the passphrase is empty")

// A Seal says how a file is encrypted. The zero Seal says nothing, and Write refuses it.
type Seal struct {
	recipients []age.Recipient
	plain      bool
}

// Unencrypted leaves a file in plain text.
func Unencrypted() Seal { return Seal{plain: true} }

// WithPassphrase lets the passphrase open a file.
func WithPassphrase(passphrase string) (Seal, error) {
	recipient, err := age.NewScryptRecipient(passphrase)
	if err != nil {
		return Seal{}, errEmptyPassphrase
	}
	return Seal{recipients: []age.Recipient{recipient}}, nil
}

// ToRecipients lets the private key of any recipient open a file. One that is given twice counts once.
func ToRecipients(recipients []Recipient) (Seal, error) {
	var keys []age.Recipient
	seen := map[string]bool{}
	for _, r := range recipients {
		if !seen[r.text] && r.key != nil {
			keys, seen[r.text] = append(keys, r.key), true
		}
	}
	switch {
	case len(keys) == 0:
		return Seal{}, errors.New("there is no recipient")
	case len(keys) > maxRecipients:
		return Seal{}, fmt.Errorf("there are %d recipients, and age reads a file with at most %d", len(keys), maxRecipients)
	case slices.ContainsFunc(keys, func(key age.Recipient) bool { return isPostQuantum(key) != isPostQuantum(keys[0]) }):
		return Seal{}, errors.New("post-quantum keys (age1pq1...) cannot be mixed with others, which would undo their protection; use one kind")
	}
	return Seal{recipients: keys}, nil
}

func isPostQuantum(key age.Recipient) bool {
	_, is := key.(*age.HybridRecipient)
	return is
}

// Encrypts reports whether the file will need a key or a passphrase.
func (s Seal) Encrypts() bool { return len(s.recipients) > 0 }

func (s Seal) String() string {
	if s.plain {
		return "not encrypted"
	} else if !s.Encrypts() {
		return "no encryption chosen"
	} else if _, is := s.recipients[0].(*age.ScryptRecipient); is {
		return "encrypted with a passphrase"
	} else if len(s.recipients) == 1 {
		return "encrypted to 1 recipient"
	}
	return fmt.Sprintf("encrypted to %d recipients", len(s.recipients))
}

// write returns the file's key, with which it can be read back where no private key is at hand.
func (s Seal) write(to io.Writer, fill func(io.Writer) error) (fileKey []byte, err error) {
	if s.plain {
		return nil, fill(to)
	}
	first := &keyCatcher{Recipient: s.recipients[0]}
	plain, err := age.Encrypt(to, append([]age.Recipient{first}, s.recipients[1:]...)...)
	if err != nil {
		return nil, err
	} else if err := fill(plain); err != nil {
		return nil, err
	}
	return first.fileKey, plain.Close()
}

type keyCatcher struct {
	age.Recipient
	fileKey []byte
}

// WrapWithLabels is what age calls. The labels must pass through: by them it knows which recipients may be mixed.
func (c *keyCatcher) WrapWithLabels(fileKey []byte) ([]*age.Stanza, []string, error) {
	c.fileKey = bytes.Clone(fileKey)
	if labelled, is := c.Recipient.(age.RecipientWithLabels); is {
		return labelled.WrapWithLabels(fileKey)
	}
	stanzas, err := c.Wrap(fileKey)
	return stanzas, nil, err
}
