package poolfile

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// PKI returns the user's own CAs and service account key, by their paths under /etc/kubernetes/pki: ca.crt,
// ca.key, front-proxy-ca.*, etcd/ca.*, sa.key and sa.pub. It leaves out what the pool names no Secret for.
func (f *File) PKI() map[string][]byte {
	files := make(map[string][]byte, len(f.pki))
	for path, data := range f.pki {
		files[path] = slices.Clone(data)
	}
	return files
}

func (l *loader) readPKI() {
	named := l.Pool.Spec.Certificates
	l.pki = map[string][]byte{}
	l.readCA("ca", l.secretAt("spec.certificates.apiServerCASecret", named.APIServerCASecret))
	l.readCA("front-proxy-ca", l.secretAt("spec.certificates.frontProxyCASecret", named.FrontProxyCASecret))
	l.readCA("etcd/ca", l.secretAt("spec.certificates.etcdCASecret", named.EtcdCASecret))
	l.readSigner(l.secretAt("spec.certificates.serviceAccountKeySecret", named.ServiceAccountKeySecret))
}

func (l *loader) readCA(path string, s *secret) {
	if s == nil || !s.checkKeys(caKeys, caKeys...) {
		return
	}
	public := s.publicHalf(corev1.TLSPrivateKeyKey)
	chain, err := parseCertificates(s.data[corev1.TLSCertKey])
	if err != nil {
		s.reportKey(corev1.TLSCertKey, err.Error())
		return
	}
	switch ca := chain[0]; {
	case !ca.IsCA || ca.KeyUsage != 0 && ca.KeyUsage&x509.KeyUsageCertSign == 0:
		s.reportKey(corev1.TLSCertKey, "is no CA: it may not sign certificates")
	case time.Now().After(ca.NotAfter):
		s.reportKey(corev1.TLSCertKey, "expired on "+ca.NotAfter.Format(time.DateOnly))
	}
	if public != nil && !public.Equal(chain[0].PublicKey) {
		s.reportKey(corev1.TLSPrivateKeyKey, "is not the key of the first certificate in "+corev1.TLSCertKey)
	}
	l.pki[path+".crt"], l.pki[path+".key"] = s.data[corev1.TLSCertKey], s.data[corev1.TLSPrivateKeyKey]
}

func (l *loader) readSigner(s *secret) {
	if s == nil || !s.checkKeys(signerKeys, berth.SecretKeyPrivateKey) {
		return
	}
	public := s.publicHalf(berth.SecretKeyPrivateKey)
	if public == nil {
		return
	}
	encoded := s.data[berth.SecretKeyPublicKey]
	if encoded == nil {
		der, _ := x509.MarshalPKIXPublicKey(public) // cannot fail for RSA and ECDSA
		encoded = pem.EncodeToMemory(&pem.Block{Type: keyutil.PublicKeyBlockType, Bytes: der})
	} else if keys, err := keyutil.ParsePublicKeysPEM(encoded); err != nil || holdsPrivateKey(encoded) {
		s.reportKey(berth.SecretKeyPublicKey, "must be a public key in PEM, or left out")
	} else if !slices.ContainsFunc(keys, func(key any) bool { return public.Equal(key) }) {
		s.reportKey(berth.SecretKeyPublicKey, "does not belong to "+berth.SecretKeyPrivateKey+"; leave it out to have it derived")
	}
	l.pki["sa.key"], l.pki["sa.pub"] = s.data[berth.SecretKeyPrivateKey], encoded
}

type publicKey interface{ Equal(crypto.PublicKey) bool }

// publicHalf reads a private key as kubeadm will. If that fails, it reports so and returns nil.
func (s *secret) publicHalf(key string) publicKey {
	switch private, _ := keyutil.ParsePrivateKeyPEM(s.data[key]); private := private.(type) {
	case *rsa.PrivateKey:
		return &private.PublicKey
	case *ecdsa.PrivateKey:
		return &private.PublicKey
	}
	s.reportKey(key, "must be an RSA or ECDSA private key in PEM, without a passphrase")
	return nil
}

// parseCertificates returns at least one. It refuses a key among them, since certificates go to every host.
func parseCertificates(data []byte) ([]*x509.Certificate, error) {
	if holdsPrivateKey(data) {
		return nil, errors.New("holds a private key, and may hold only certificates")
	}
	// The parser passes over a block that is damaged.
	chain, err := cert.ParseCertsPEM(data)
	if err != nil || len(chain) != bytes.Count(data, []byte("-----BEGIN ")) {
		return nil, errors.New("must be certificates in PEM, with their line breaks; start the value with | to keep them")
	}
	return chain, nil
}

func holdsPrivateKey(data []byte) bool { return bytes.Contains(data, []byte("PRIVATE KEY-----")) }
