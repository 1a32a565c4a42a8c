package remote

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
)

// A privateKey is a key file or a Target's key, which may be locked by a passphrase.
type privateKey struct {
	name   string
	data   []byte
	public ssh.PublicKey
	// unusable says why only an agent can sign with this key.
	unusable error

	signer    atomic.Pointer[ssh.Signer]
	asking    sync.Once
	unlockErr error
}

const passphraseTries = 3

func parseKey(name string, data []byte, passphrase string) *privateKey {
	key := &privateKey{name: name, data: data}
	signer, err := ssh.ParsePrivateKey(data)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		key.public = locked.PublicKey
		if passphrase == "" {
			key.unlockErr = fmt.Errorf("%s needs a passphrase: give it, add the key to the agent, or run on a terminal", name)
			return key
		}
		if signer, err = ssh.ParsePrivateKeyWithPassphrase(data, []byte(passphrase)); err != nil {
			key.unlockErr = fmt.Errorf("the given passphrase does not unlock %s: %w", name, err)
			return key
		}
	}
	if err != nil {
		// An IdentityFile may be a public key, to pick one of the agent's.
		key.public, _, _, _, _ = ssh.ParseAuthorizedKey(data)
		key.unusable = fmt.Errorf("%s is neither a private key that Berth can read nor a key in the agent", name)
		return key
	}
	key.public = signer.PublicKey()
	key.signer.Store(&signer)
	return key
}

func (k *privateKey) unlocked() ssh.Signer {
	if signer := k.signer.Load(); signer != nil {
		return *signer
	}
	return nil
}

// unlock asks for the passphrase. Later calls share the outcome of the first.
func (k *privateKey) unlock(prompter Prompter) error {
	k.asking.Do(func() {
		if prompter != nil {
			k.unlockErr = k.ask(prompter)
		}
	})
	return k.unlockErr
}

func (k *privateKey) ask(prompter Prompter) error {
	question := "Passphrase for " + k.name
	for range passphraseTries {
		passphrase, err := prompter.Secret(question)
		if err != nil {
			return fmt.Errorf("ask for the passphrase of %s: %w", k.name, err)
		}
		if passphrase == "" {
			return fmt.Errorf("no passphrase was given for %s", k.name)
		}
		if signer, err := ssh.ParsePrivateKeyWithPassphrase(k.data, []byte(passphrase)); err == nil {
			k.signer.Store(&signer)
			return nil
		}
		question = "That was wrong. Passphrase for " + k.name
	}
	return fmt.Errorf("the passphrase for %s was wrong", k.name)
}

// readPublicKey returns nil if the file is missing or holds no key.
func readPublicKey(path string) ssh.PublicKey {
	data, _ := os.ReadFile(path)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(data)
	return key
}
