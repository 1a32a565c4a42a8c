package certs

import (
	"crypto/subtle"
	"crypto/tls"
	"slices"
)

// Token begins the path of every webhook. The API server shows a webhook no credentials, and this keeps a
// pod that merely reaches the Service from reserving room. It changes with the authority that signs,
// because the API server names the path when a call fails.
func (s Set) Token() string { return tokenOf(s.authorities[max(s.issuer(), 0)]) }

// Accepts reports whether a token is that of any authority, so that none fails while the next is taken up.
func (s Set) Accepts(token string) bool {
	return slices.ContainsFunc(s.authorities, func(authority tls.Certificate) bool {
		return subtle.ConstantTimeCompare([]byte(token), []byte(tokenOf(authority))) == 1
	})
}

// tokenOf returns an authority's serial number, which is random. Only the admission configuration and the
// Secret have it: a server does not send its authority.
func tokenOf(authority tls.Certificate) string { return authority.Leaf.SerialNumber.Text(36) }
