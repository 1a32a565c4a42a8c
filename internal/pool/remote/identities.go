package remote

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/crypto/ssh"
)

// An identityList gathers the keys and certificates to offer to one host, each once and in order.
type identityList struct {
	keyring    *keyring
	passphrase string
	inAgent    []ssh.Signer

	identities []identity
	// notes say why something cannot be offered.
	notes []string
}

func (l *identityList) add(id identity) {
	if l.index(id.public) < 0 {
		l.identities = append(l.identities, id)
	}
}

func (l *identityList) index(public ssh.PublicKey) int {
	return slices.IndexFunc(l.identities, func(id identity) bool { return sameKey(id.public, public) })
}

// fromAgent returns the agent's identity for exactly this key or certificate, if it has one.
func (l *identityList) fromAgent(public ssh.PublicKey) (identity, bool) {
	for _, signer := range l.inAgent {
		if sameKey(signer.PublicKey(), public) {
			return identity{public: public, agent: signer}, true
		}
	}
	return identity{}, false
}

// addKey adds a key, after the certificate that lies beside it. The agent signs for what is not unlocked.
func (l *identityList) addKey(source keySource) error {
	source.passphrase = l.passphrase
	key, err := l.keyring.keys.get(source, source.load)
	if err != nil {
		// The agent may hold what only a .pub or -cert.pub file is left of.
		key = &privateKey{public: readPublicKey(source.path + ".pub"), unusable: err}
	}
	id, usable := identity{public: key.public, key: key}, key.unusable == nil
	if inAgent, ok := l.fromAgent(key.public); ok && key.unlocked() == nil {
		id, usable = inAgent, true
	}
	certifiedByAgent := false
	if source.path != "" {
		if certificate, err := readCertificate(source.path + "-cert.pub"); err == nil {
			var inAgent identity
			inAgent, certifiedByAgent = l.fromAgent(certificate)
			if certifiedByAgent && key.unlocked() == nil {
				l.add(inAgent)
			} else if usable {
				l.add(id.with(certificate))
			}
		}
	}
	switch {
	case usable:
		l.add(id)
	case !certifiedByAgent:
		return key.unusable
	}
	return nil
}

// addKeyFiles skips the files that do not exist, as ssh does. It returns those that hold a certificate instead of a key.
func (l *identityList) addKeyFiles(paths []string) (certificateFiles []string) {
	for _, path := range paths {
		if _, err := readCertificate(path); err == nil {
			certificateFiles = append(certificateFiles, path)
		} else if err := l.addKey(keySource{path: path}); err != nil && !errors.Is(err, fs.ErrNotExist) {
			l.notes = append(l.notes, err.Error())
		}
	}
	return certificateFiles
}

// certified returns the identity that offers a CertificateFile. The agent signs if it holds the
// certificate, or else the key on the list that the certificate is for.
func (l *identityList) certified(path string) (identity, error) {
	certificate, err := readCertificate(path)
	if err != nil {
		return identity{}, err
	}
	if i := l.index(certificate); i >= 0 {
		return l.identities[i], nil
	}
	if id, ok := l.fromAgent(certificate); ok {
		return id, nil
	}
	if i := l.index(certificate.Key); i >= 0 {
		return l.identities[i].with(certificate), nil
	}
	return identity{}, fmt.Errorf("the private key of the certificate %s is missing: name it with IdentityFile", path)
}

// addCertificateFiles puts each certificate before its key if that is among the first ownKeys identities, and
// else right after those.
func (l *identityList) addCertificateFiles(paths []string, ownKeys int) {
	next := ownKeys
	for _, path := range paths {
		id, err := l.certified(path)
		if err != nil {
			l.notes = append(l.notes, err.Error())
			continue
		}
		at := next
		if i := l.index(asUserCertificate(id.public).Key); i >= 0 {
			at = min(at, i)
		}
		if i := l.index(id.public); i >= 0 && i < next {
			continue
		} else if i >= 0 {
			l.identities = slices.Delete(l.identities, i, i+1)
		}
		l.identities = slices.Insert(l.identities, at, id)
		next++
	}
}
