package remote

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

var errUnknownHostKey = errors.New("the host key is unknown")

// A hostTrust decides which keys one host may present.
type hostTrust struct {
	settings settings
	records  []hostRecord
	pinned   bool
}

func (h *Host) trust() (hostTrust, error) {
	t := hostTrust{settings: h.settings, pinned: len(h.target.HostKeys) > 0}
	if !t.pinned {
		var err error
		t.records, err = h.client.knownHosts.records(h.settings)
		return t, err
	}
	for i, line := range h.target.HostKeys {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if err != nil {
			return t, fmt.Errorf("pinned host key %d is not a public key: give a line such as \"ssh-ed25519 AAAA...\"", i+1)
		}
		t.records = append(t.records, hostRecord{key: plainKey(key)})
	}
	return t, nil
}

// algorithms puts the key types on record first. The others follow, so that a host with none of
// those types is reported as changed, with the key that it has now.
func (t hostTrust) algorithms() []string {
	var certificates, recorded, others []string
	if slices.ContainsFunc(t.records, func(r hostRecord) bool { return r.marker == markerAuthority }) {
		certificates = []string{ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01,
			ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01}
	}
	for _, algorithm := range []string{ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384,
		ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256} {
		keyType := algorithm
		if strings.HasPrefix(algorithm, "rsa-") {
			keyType = ssh.KeyAlgoRSA
		}
		if slices.ContainsFunc(t.records, func(r hostRecord) bool { return r.marker == "" && r.key.Type() == keyType }) {
			recorded = append(recorded, algorithm)
		} else {
			others = append(others, algorithm)
		}
	}
	return slices.Concat(certificates, recorded, others)
}

func (t hostTrust) check(presented ssh.PublicKey) error {
	key, name := plainKey(presented), t.settings.knownAs
	if t.has(markerRevoked, key) {
		return fmt.Errorf("the host key of %s is marked as revoked (%s): give the host a new key", name, fingerprint(key))
	}
	if t.has("", key) || t.certifies(presented) {
		return nil
	}
	if t.pinned {
		return fmt.Errorf("the host key of %s is not one of the pinned keys (it is %s): if the host was reinstalled, pin its new key",
			name, fingerprint(key))
	}
	for _, r := range t.records {
		switch {
		case r.marker != "":
		case r.path == "":
			return fmt.Errorf("the host key of %s has changed to %s since it was accepted", name, fingerprint(key))
		default:
			return fmt.Errorf("the host key of %s has changed to %s, so this may be another machine: "+
				"if the host was reinstalled, remove the old key (line %d) with: ssh-keygen -R '%s' -f '%s'",
				name, fingerprint(key), r.line, name, r.path)
		}
	}
	return errUnknownHostKey
}

func (t hostTrust) certifies(presented ssh.PublicKey) bool {
	certificate, ok := presented.(*ssh.Certificate)
	if !ok || certificate.CertType != ssh.HostCert ||
		!t.has(markerAuthority, certificate.SignatureKey) || t.has(markerRevoked, certificate.SignatureKey) {
		return false
	}
	principal := t.settings.knownAs
	if host, _, err := net.SplitHostPort(principal); err == nil {
		principal = host
	}
	return new(ssh.CertChecker).CheckCert(principal, certificate) == nil
}

func (t hostTrust) has(marker string, key ssh.PublicKey) bool {
	return slices.ContainsFunc(t.records, func(r hostRecord) bool { return r.marker == marker && sameKey(r.key, key) })
}

func plainKey(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

func sameKey(a, b ssh.PublicKey) bool {
	return a != nil && b != nil && bytes.Equal(a.Marshal(), b.Marshal())
}

func fingerprint(key ssh.PublicKey) string {
	return key.Type() + " " + ssh.FingerprintSHA256(key)
}

func authorizedKey(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}
