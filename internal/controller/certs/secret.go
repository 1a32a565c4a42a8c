package certs

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// The keys of the Secret, beside tls.crt and tls.key. The first has the authorities and then the tokens, and
// the second has their keys in the same order.
const (
	bundleKey        = "ca.crt"
	authorityKeysKey = "ca.key"
)

func certificatePEM(c tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: c.Leaf.Raw})
}

// Bundle returns the authorities in PEM.
func (s Set) Bundle() (bundle []byte) {
	for _, authority := range s.authorities {
		bundle = append(bundle, certificatePEM(authority)...)
	}
	return bundle
}

func (s Set) encode() (map[string][]byte, error) {
	key, err := keyutil.MarshalPrivateKeyToPEM(s.Server.PrivateKey)
	data := map[string][]byte{corev1.TLSCertKey: certificatePEM(s.Server), corev1.TLSPrivateKeyKey: key}
	for _, authority := range slices.Concat(s.authorities, s.tokens) {
		data[bundleKey] = append(data[bundleKey], certificatePEM(authority)...)
		key, keyErr := keyutil.MarshalPrivateKeyToPEM(authority.PrivateKey)
		data[authorityKeysKey], err = append(data[authorityKeysKey], key...), errors.Join(err, keyErr)
	}
	return data, err
}

// Decode reads the data of the Secret.
func Decode(data map[string][]byte) (s Set, err error) {
	if s.Server, err = tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey]); err != nil {
		return Set{}, fmt.Errorf("%s: %w", corev1.TLSCertKey, err)
	}
	authorities, err := cert.ParseCertsPEM(data[bundleKey])
	if err != nil {
		return Set{}, fmt.Errorf("%s: %w", bundleKey, err)
	}
	keys := data[authorityKeysKey]
	for _, leaf := range authorities {
		// This takes the first key.
		authority, err := tls.X509KeyPair(certificatePEM(tls.Certificate{Leaf: leaf}), keys)
		if err != nil {
			return Set{}, fmt.Errorf("%s: %w", authorityKeysKey, err)
		}
		if leaf.Subject.CommonName == tokenName {
			s.tokens = append(s.tokens, authority)
		} else {
			s.authorities = append(s.authorities, authority)
		}
		_, keys = pem.Decode(keys)
	}
	if len(s.authorities) == 0 {
		return Set{}, fmt.Errorf("%s has no authority", bundleKey)
	}
	return s, nil
}
