// Package certs makes and rotates the certificates that the replicas serve and the webhooks' tokens, and keeps them in a Secret.
package certs

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/berth-dev/berth/internal/quota/specs"
)

// skew is how far a certificate is dated back, for clocks that are behind.
const skew = 5 * time.Minute

// A Set is all that the replicas share to serve webhooks. It is not changed once made.
type Set struct {
	Server tls.Certificate
	// authorities has the oldest first.
	authorities []tls.Certificate
	// tokens has the certificates of the webhooks' present token and of the next, once those have been made.
	tokens []tls.Certificate
}

// Roots returns the authorities.
func (s Set) Roots() *x509.CertPool {
	pool := x509.NewCertPool()
	for _, authority := range s.authorities {
		pool.AddCert(authority.Leaf)
	}
	return pool
}

func issued(c tls.Certificate) time.Time { return c.Leaf.NotBefore.Add(skew) }

// Renewal returns the time at which a certificate is to be replaced.
func Renewal(c tls.Certificate, lifetime specs.Lifetime) time.Time {
	return issued(c).Add(lifetime.Duration - lifetime.RenewBefore)
}

// due reports whether a certificate is old enough to be replaced, or was made for another lifetime.
func due(c tls.Certificate, lifetime specs.Lifetime, end, now time.Time) bool {
	return !now.Before(Renewal(c, lifetime)) || !c.Leaf.NotAfter.Equal(end)
}

// issuer returns the index of the authority that signed the serving certificate, or -1.
func (s Set) issuer() int {
	return slices.IndexFunc(s.authorities, func(authority tls.Certificate) bool {
		return s.Server.Leaf != nil && bytes.Equal(s.Server.Leaf.AuthorityKeyId, authority.Leaf.SubjectKeyId)
	})
}

// Renew returns the set that should follow this one, which may be the zero Set or the same. A new
// authority signs nothing until it is trusted, unless no other is left.
func (s Set) Renew(now time.Time, host string, wanted specs.Serving, trusted func(authority *x509.Certificate) bool) (_ Set, err error) {
	s.authorities = slices.DeleteFunc(slices.Clone(s.authorities), func(authority tls.Certificate) bool { return !now.Before(authority.Leaf.NotAfter) })
	// The one before the issuer stays, for a replica or an API server that is behind.
	s.authorities = s.authorities[max(s.issuer()-1, 0):]
	if n := len(s.authorities); n == 0 || due(s.authorities[n-1], wanted.CA, issued(s.authorities[n-1]).Add(wanted.CA.Duration), now) {
		authority, err := selfSigned(fmt.Sprint("berth-ca@", now.Unix()), now, wanted.CA.Duration)
		if err != nil {
			return Set{}, fmt.Errorf("make a certificate authority: %w", err)
		}
		s.authorities = append(s.authorities, authority)
	}

	issuer := s.issuer()
	signer := max(issuer, 0)
	for i := signer; i < len(s.authorities); i++ {
		if trusted(s.authorities[i].Leaf) {
			signer = i
		}
	}
	end := func(start time.Time) time.Time {
		return slices.MinFunc([]time.Time{start.Add(wanted.Server.Duration), s.authorities[signer].Leaf.NotAfter}, time.Time.Compare)
	}
	if signer != issuer || !suits(s.Server, host) || due(s.Server, wanted.Server, end(issued(s.Server)), now) {
		if s.Server, err = newServer(now, end(now), host, s.authorities[signer]); err != nil {
			return Set{}, fmt.Errorf("make a serving certificate: %w", err)
		}
	}
	return s, nil
}

// suits reports whether a replica can serve under a name with a certificate, and show it to another replica.
func suits(c tls.Certificate, host string) bool {
	return c.Leaf.VerifyHostname(host) == nil && slices.Contains(c.Leaf.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
}

func selfSigned(name string, now time.Time, duration time.Duration) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: now.Add(-skew), NotAfter: now.Add(duration),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	return sign(template, key, tls.Certificate{Leaf: template, PrivateKey: key})
}

// newServer uses RSA, as AAQ does, so that a list of ciphers written for AAQ still works.
func newServer(now, end time.Time, host string, authority tls.Certificate) (tls.Certificate, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: host},
		NotBefore: now.Add(-skew), NotAfter: end,
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	return sign(template, key, authority)
}

func sign(template *x509.Certificate, key crypto.Signer, authority tls.Certificate) (tls.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, Leaf: leaf, PrivateKey: key}, err
}
