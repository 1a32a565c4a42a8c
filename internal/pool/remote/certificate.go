package remote

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/crypto/ssh"
)

// readCertificate reads a user certificate. It is read anew for each login, since one that lasts
// minutes may have been renewed since the last.
func readCertificate(path string) (*ssh.Certificate, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the certificate: %w", err)
	}
	key, _, _, _, _ := ssh.ParseAuthorizedKey(data)
	certificate := asUserCertificate(key)
	if certificate == nil {
		return nil, fmt.Errorf("%s is not a user certificate", path)
	}
	return certificate, nil
}

// asUserCertificate returns nil for a plain key, a host certificate or nil.
func asUserCertificate(key ssh.PublicKey) *ssh.Certificate {
	if key == nil {
		return nil
	}
	// An agent's keys have a type of their own, whatever they hold.
	parsed, _ := ssh.ParsePublicKey(key.Marshal())
	if certificate, ok := parsed.(*ssh.Certificate); ok && certificate.CertType == ssh.UserCert {
		return certificate
	}
	return nil
}

// certificateNotes says which of the certificates among some identities are outside their time, which
// sshd tells only its log. They are offered all the same, since it is the host's clock that counts.
func certificateNotes(identities []identity, now time.Time) (notes []string) {
	format := func(seconds uint64) string { return time.Unix(int64(seconds), 0).UTC().Format(time.RFC3339) }
	for _, id := range identities {
		switch certificate := asUserCertificate(id.public); {
		case certificate == nil:
		case certificate.ValidBefore <= uint64(now.Unix()):
			notes = append(notes, fmt.Sprintf("the certificate %q expired at %s", certificate.KeyId, format(certificate.ValidBefore)))
		case certificate.ValidAfter > uint64(now.Unix()):
			notes = append(notes, fmt.Sprintf("the certificate %q is not valid before %s", certificate.KeyId, format(certificate.ValidAfter)))
		}
	}
	return notes
}
