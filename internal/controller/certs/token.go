package certs

import (
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"slices"
	"time"
)

// A token begins the path of every webhook. Most API servers show a webhook no credentials, so the token
// is what keeps a pod that merely reaches the Service from reserving room.
//
// A token is the random serial number of a certificate in the Secret's ca.crt. The first is that of the
// authority. Each later one has a certificate of its own, which signs nothing and which the API server is
// never given. Every release of Berth accepts tokens in this form, so they can change during an upgrade.

const (
	// tokenName is the common name of a token's certificate.
	tokenName = "berth-token"
	// tokenValidity only fills in that certificate. A token is accepted until it is taken out of the Secret.
	tokenValidity = 10 * time.Minute
)

// Token returns the older of the two tokens that the set accepts.
func (s Set) Token() string {
	if len(s.tokens) < 2 {
		return tokenOf(s.authorities[max(s.issuer(), 0)])
	}
	return tokenOf(s.tokens[0])
}

// nextToken returns the token that is to replace Token, or nothing if none has been made.
func (s Set) nextToken() string {
	if len(s.tokens) == 0 {
		return ""
	}
	return tokenOf(s.tokens[len(s.tokens)-1])
}

// Accepts reports whether a token is the present one or the next.
func (s Set) Accepts(token string) bool {
	accepted := s.tokens
	if len(s.tokens) < 2 {
		accepted = slices.Concat(s.authorities, s.tokens)
	}
	return slices.ContainsFunc(accepted, func(c tls.Certificate) bool {
		return subtle.ConstantTimeCompare([]byte(token), []byte(tokenOf(c))) == 1
	})
}

// withNewToken returns a set in which the next token has replaced the present one, and a new one is next.
func (s Set) withNewToken(now time.Time) (Set, error) {
	fresh, err := selfSigned(tokenName, now, tokenValidity)
	if err != nil {
		return Set{}, fmt.Errorf("make a webhook token: %w", err)
	}
	s.tokens = append(slices.Clone(s.tokens[max(len(s.tokens)-1, 0):]), fresh)
	return s, nil
}

func tokenOf(c tls.Certificate) string { return c.Leaf.SerialNumber.Text(36) }
