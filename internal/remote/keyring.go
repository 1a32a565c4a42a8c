package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"
)

// A keyring holds the keys of all hosts, so that each is read and unlocked once.
type keyring struct {
	prompter Prompter
	keys     memo[keySource, *privateKey]
	agents   memo[string, []ssh.Signer]

	mu sync.Mutex
	// lastAccepted is offered first, since a pool's hosts tend to take the same key.
	lastAccepted ssh.PublicKey
}

// An identity is one key or certificate to offer. Either agent or key signs for it.
type identity struct {
	// public is nil for a locked key in the PEM format with no .pub file beside it.
	public ssh.PublicKey
	agent  ssh.Signer
	key    *privateKey
}

// identities lists what to offer, in order. Notes say why something else cannot be offered.
func (k *keyring) identities(ctx context.Context, target Target, s settings) (list []identity, notes []string, err error) {
	var inAgent []ssh.Signer
	if s.agentSocket != "" {
		inAgent, err = k.agents.get(s.agentSocket, func() ([]ssh.Signer, error) { return agentSigners(ctx, s.agentSocket) })
		if err != nil {
			notes = append(notes, err.Error())
		}
	}
	add := func(id identity) {
		if !slices.ContainsFunc(list, func(other identity) bool { return sameKey(other.public, id.public) }) {
			list = append(list, id)
		}
	}
	addKey := func(source keySource) error {
		source.passphrase = target.Passphrase
		key, err := k.keys.get(source, source.load)
		if err != nil {
			return err
		}
		id := identity{key: key}
		if key.unlocked() == nil {
			if i := slices.IndexFunc(inAgent, func(s ssh.Signer) bool { return sameKey(s.PublicKey(), key.public) }); i >= 0 {
				id = identity{agent: inAgent[i]}
			} else if key.unusable != nil {
				return key.unusable
			}
		}
		if id.public = key.certificate; id.public != nil {
			add(id)
		}
		id.public = key.public
		add(id)
		return nil
	}
	addFiles := func(paths []string) {
		for _, path := range paths {
			if err := addKey(keySource{path: path}); err != nil && !errors.Is(err, fs.ErrNotExist) {
				notes = append(notes, err.Error())
			}
		}
	}

	for _, own := range []keySource{{text: string(target.PrivateKey)}, {path: s.ownKeyFile}} {
		if own != (keySource{}) {
			if err := addKey(own); err != nil {
				return nil, nil, err
			}
		}
	}
	addFiles(s.keyFiles)
	named := len(list)
	if !s.identitiesOnly {
		for _, signer := range inAgent {
			add(identity{public: signer.PublicKey(), agent: signer})
		}
	}
	if !s.identitiesOnly || named == 0 {
		addFiles(s.defaultKeyFiles)
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	rank := func(id identity) int {
		switch {
		case sameKey(id.public, k.lastAccepted):
			return 0
		case id.public != nil:
			return 1
		default:
			return 2 // It cannot be offered without asking for its passphrase.
		}
	}
	slices.SortStableFunc(list[named:], func(a, b identity) int { return rank(a) - rank(b) })
	return list, notes, nil
}

func (k *keyring) accepted(key ssh.PublicKey) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.lastAccepted = key
}

// signer returns nil while the key is locked.
func (id identity) signer() ssh.Signer {
	if id.agent != nil {
		return id.agent
	}
	return id.key.unlocked()
}

// A keySource is the path of a private key, or its text.
type keySource struct{ path, text, passphrase string }

func (s keySource) load() (*privateKey, error) {
	if s.path == "" {
		return parseKey("the given private key", []byte(s.text), s.passphrase), nil
	}
	data, err := os.ReadFile(s.path)
	if err != nil {
		return nil, fmt.Errorf("read the private key: %w", err)
	}
	key := parseKey(s.path, data, s.passphrase)
	if key.public == nil {
		key.public = readPublicKey(s.path + ".pub")
	}
	key.certificate = readPublicKey(s.path + "-cert.pub")
	return key, nil
}

// A memo computes the value for each key once. Its zero value is ready to use.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]func() (V, error)
}

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	m.mu.Lock()
	if m.values == nil {
		m.values = map[K]func() (V, error){}
	}
	if m.values[key] == nil {
		m.values[key] = sync.OnceValues(compute)
	}
	value := m.values[key]
	m.mu.Unlock()
	return value()
}
