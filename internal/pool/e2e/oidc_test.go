package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	apiserver "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/pool/poolfile"
)

// An issuer is an OpenID provider at the address of the hosts' gateway. It has discovery and one key.
type issuer struct {
	url, audience string
	ca            []byte
	key           *rsa.PrivateKey
}

func (o *operator) newIssuer() *issuer {
	gateway := strings.TrimSuffix(o.VirtualIP(), "2") + "1"
	certificate, private, err := cert.GenerateSelfSignedCertKey(gateway, nil, nil)
	o.must(err)
	pair, err := tls.X509KeyPair(certificate, private)
	o.must(err)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	o.must(err)
	listener, err := net.Listen("tcp", gateway+":0")
	o.must(err)
	i := &issuer{url: "https://" + listener.Addr().String(), ca: certificate, key: key}

	routes := http.NewServeMux()
	routes.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"issuer": %q, "jwks_uri": "%[1]s/keys"}`, i.url)
	})
	routes.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys": [{"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": %q}]}`, base64.RawURLEncoding.EncodeToString(key.N.Bytes()))
	})
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: routes}, TLS: &tls.Config{Certificates: []tls.Certificate{pair}}}
	server.StartTLS()
	o.Cleanup(server.Close)
	return i
}

// auditAndOIDC returns the flags and files of the example as fields of a spec, with this issuer in place
// of the example's, and where its audit log is.
func (o *operator) auditAndOIDC(i *issuer) (fields, auditLog string) {
	example, err := poolfile.Load("../../../examples/pool/audit-and-oidc.yaml")
	o.must(err)
	spec := &example.Pool.Spec
	for n, file := range spec.Files {
		if file.Path != spec.KubeAPIServer["authentication-config"] {
			continue
		}
		var config apiserver.AuthenticationConfiguration
		o.must(yaml.UnmarshalStrict([]byte(file.Content), &config))
		trusted := &config.JWT[0].Issuer
		trusted.URL, trusted.CertificateAuthority, i.audience = i.url, string(i.ca), trusted.Audiences[0]
		text, err := yaml.Marshal(&config)
		o.must(err)
		spec.Files[n].Content = string(text)
	}
	flags, err := json.Marshal(spec.KubeAPIServer)
	o.must(err)
	files, err := json.Marshal(spec.Files)
	o.must(err)
	return fmt.Sprintf("  kubeAPIServer: %s\n  files: %s", flags, files), spec.KubeAPIServer["audit-log-path"]
}

func (o *operator) token(i *issuer, user string) string {
	token, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
		"iss": i.url, "aud": i.audience, "sub": user, "email": user, "email_verified": true, "exp": time.Now().Add(time.Hour).Unix(),
	}).SignedString(i.key)
	o.must(err)
	return token
}
