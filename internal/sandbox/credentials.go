package sandbox

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	loopback    = "127.0.0.1"
	contextName = "berth-sandbox"
	adminUser   = "admin"
)

type keyPair struct{ cert, key string }

// newKeyPair writes a certificate for loopback that is its own authority. etcd's also serves as the
// client certificate of the API server, so that no other user of the machine can reach the data.
func (s *Sandbox) newKeyPair(name string) (keyPair, error) {
	pair := keyPair{s.path("credentials", name+".crt"), s.path("credentials", name+".key")}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return pair, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		IPAddresses: []net.IP{net.ParseIP(loopback)},
		NotBefore:   time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IsCA:        true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return pair, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return pair, err
	}
	return pair, errors.Join(
		cert.WriteCert(pair.cert, pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})),
		keyutil.WriteKey(pair.key, keyPEM))
}

// newUsers writes the API server's token file, and returns how each user connects.
func newUsers(tokenFile, address string, serving keyPair) (map[string]*rest.Config, error) {
	ca, err := os.ReadFile(serving.cert)
	if err != nil {
		return nil, err
	}
	users := map[string]*rest.Config{}
	var tokens []byte
	for name, group := range map[string]string{adminUser: user.SystemPrivilegedGroup, user.KubeControllerManager: user.AllAuthenticated, user.KubeScheduler: user.AllAuthenticated} {
		users[name] = &rest.Config{Host: "https://" + address, BearerToken: rand.Text(), TLSClientConfig: rest.TLSClientConfig{CAData: ca}, QPS: -1}
		tokens = fmt.Appendf(tokens, "%s,%s,%s,%s\n", users[name].BearerToken, name, name, group)
	}
	return users, os.WriteFile(tokenFile, tokens, 0o600)
}

// tokenLifetime is long because nothing renews a token.
const tokenLifetime = 365 * 24 * time.Hour

// configOf returns how a service account connects, with a token that may be bound to an object.
func (s *Sandbox) configOf(ctx context.Context, namespace, account string, bound *authenticationv1.BoundObjectReference) (*rest.Config, error) {
	token, err := s.Kube.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, account, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds())), BoundObjectRef: bound},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("get a token: %w", err)
	}
	config := rest.AnonymousClientConfig(s.Config)
	config.BearerToken = token.Status.Token
	return config, nil
}

func writeKubeconfig(path string, config *rest.Config) error {
	return writeKubeconfigFor("", path, config)
}

// writeKubeconfigFor makes the file appear whole.
func writeKubeconfigFor(namespace, path string, config *rest.Config) error {
	if err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{contextName: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{contextName: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{contextName: {Cluster: contextName, AuthInfo: contextName, Namespace: namespace}},
		CurrentContext: contextName,
	}, path+".new"); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// isSandboxKubeconfig reports whether a file names the sandbox's cluster and no other.
func isSandboxKubeconfig(path string) bool {
	config, err := clientcmd.LoadFromFile(path)
	return err == nil && len(config.Clusters) == 1 && config.Clusters[contextName] != nil
}
