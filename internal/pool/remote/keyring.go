package remote

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

// A keyring holds the keys of all hosts, so that each is read and unlocked once.
type keyring struct {
	prompter Prompter
	keys     memo[keySource, *privateKey]
	agents   memo[string, *agentClient]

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

// with returns an identity that offers a certificate, and signs as id does.
func (id identity) with(certificate *ssh.Certificate) identity {
	id.public = certificate
	return id
}

// identities lists what to offer, in order. Notes say why something else cannot be offered, or may be refused.
func (k *keyring) identities(ctx context.Context, target Target, s settings) (identities []identity, notes []string, err error) {
	list := &identityList{keyring: k, passphrase: target.Passphrase}
	if s.agentSocket != "" {
		list.inAgent, err = k.agentSigners(ctx, s.agentSocket)
		if err != nil {
			list.notes = append(list.notes, err.Error())
		}
	}
	for _, own := range []keySource{{text: string(target.PrivateKey)}, {path: s.ownKeyFile}} {
		if own != (keySource{}) {
			if err := list.addKey(own); err != nil {
				return nil, nil, err
			}
		}
	}
	own := len(list.identities)
	certificateFiles := slices.Concat(s.certificateFiles, list.addKeyFiles(s.keyFiles))
	named := len(list.identities)
	if !s.identitiesOnly {
		for _, signer := range list.inAgent {
			list.add(identity{public: signer.PublicKey(), agent: signer})
		}
	}
	if !s.identitiesOnly || named == 0 {
		list.addKeyFiles(s.defaultKeyFiles)
	}
	k.putLikeliestFirst(list.identities[named:])
	list.addCertificateFiles(certificateFiles, own)
	return list.identities, append(list.notes, certificateNotes(list.identities, time.Now())...), nil
}

// agentSigners lists an agent's keys anew for each login, since a "Match exec" command or the user may
// have added a certificate since the last.
func (k *keyring) agentSigners(ctx context.Context, socket string) ([]ssh.Signer, error) {
	client, err := k.agents.get(socket, func() (*agentClient, error) { return dialAgent(ctx, socket) })
	if err != nil {
		return nil, err
	}
	return client.signers()
}

func (k *keyring) putLikeliestFirst(identities []identity) {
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
	slices.SortStableFunc(identities, func(a, b identity) int { return rank(a) - rank(b) })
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
