package cctl

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/keyutil"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	sshprovider "github.com/berth-dev/berth/api/sshprovider/v1alpha1"
)

// shortLife is too little for the CA of a new cluster to go unmentioned. kubeadm's own last ten years.
const shortLife = 3 * 365 * 24 * time.Hour

func (im *importer) carryCertificates(from *sshprovider.ClusterSpec) {
	to := &im.Pool.Spec.Certificates
	// Early releases used one CA for all three, so that any kubelet's certificate opened etcd.
	owners := map[string]string{}
	for _, ca := range []struct {
		title, secret string
		field         *string
	}{
		{"API server CA", from.APIServerCASecret.Name, &to.APIServerCASecret},
		{"front proxy CA", from.FrontProxyCASecret.Name, &to.FrontProxyCASecret},
		{"etcd CA", from.EtcdCASecret.Name, &to.EtcdCASecret},
	} {
		subject, secret := fmt.Sprintf("%s (Secret %s)", ca.title, ca.secret), im.secret(ca.secret)
		certificate, err := usableCA(secret, im.now)
		if err != nil {
			im.drop(subject, "%v; kubeadm makes a new one", err)
			continue
		}
		key := string(certificate.RawSubjectPublicKeyInfo)
		if owner := owners[key]; owner != "" {
			im.drop(subject, "it is the %s too, so each would trust the other's clients; kubeadm makes a new one", owner)
			continue
		}
		if certificate.NotAfter.Before(im.now.Add(shortLife)) {
			im.check(subject, "it expires on %s, and the new cluster's certificates with it; take it out of certificates to have a new one made", day(certificate.NotAfter))
		}
		owners[key], *ca.field = ca.title, ca.secret
		im.carrySecret(secret, corev1.TLSCertKey, corev1.TLSPrivateKeyKey)
	}

	name := from.ServiceAccountKeySecret.Name
	secret := im.secret(name)
	if err := usableSigningKey(secret); err != nil {
		im.drop(fmt.Sprintf("service account key (Secret %s)", name), "%v; kubeadm makes a new one", err)
		return
	}
	to.ServiceAccountKeySecret = name
	im.carrySecret(secret, berth.SecretKeyPrivateKey, berth.SecretKeyPublicKey)
}

var errNoSecret = errors.New("the state has no such Secret")

// usableCA passes on no parser's error, since those may quote the input.
func usableCA(secret *corev1.Secret, now time.Time) (*x509.Certificate, error) {
	if secret == nil {
		return nil, errNoSecret
	}
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	switch {
	case err != nil:
		return nil, errors.New("its tls.crt and tls.key are not a certificate and its key in PEM")
	case !pair.Leaf.IsCA:
		return nil, errors.New("its certificate may not sign others")
	case now.After(pair.Leaf.NotAfter):
		return nil, fmt.Errorf("it expired on %s", day(pair.Leaf.NotAfter))
	case now.Before(pair.Leaf.NotBefore):
		return nil, fmt.Errorf("it is not valid until %s", day(pair.Leaf.NotBefore))
	}
	return pair.Leaf, nil
}

func usableSigningKey(secret *corev1.Secret) error {
	if secret == nil {
		return errNoSecret
	}
	if _, err := keyutil.ParsePrivateKeyPEM(secret.Data[berth.SecretKeyPrivateKey]); err != nil {
		return errors.New("its privatekey is not an RSA or ECDSA key in PEM")
	}
	return nil
}

func day(t time.Time) string { return t.UTC().Format(time.DateOnly) }
