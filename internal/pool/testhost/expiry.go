package testhost

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// leafFiles are what `kubeadm certs renew all` renews, and the kubelet's two.
const leafFiles = `/etc/kubernetes/pki/{apiserver{,-etcd-client,-kubelet-client},front-proxy-client,etcd/{server,peer,healthcheck-client}}.crt \
	/etc/kubernetes/{admin,super-admin,controller-manager,scheduler,kubelet}.conf /var/lib/kubelet/pki/kubelet-client-current.pem`

var (
	pemCertificate      = regexp.MustCompile(`(?s)-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----\n`)
	embeddedCertificate = regexp.MustCompile(`client-certificate-data: \S+`)
)

// ExpireCertificates makes the host's certificates have ended yesterday, as EndCertificatesIn does. A
// kubelet that runs is restarted, as a real one would have exited, and stays activating. Its static
// pods go on, with the connections and the certificates that they have: Stop ends them too.
func (h *Host) ExpireCertificates(master *Host) {
	h.network.tb.Helper()
	h.EndCertificatesIn(-1, master)
	h.Run("TESTHOST_NESTED=1 systemctl try-restart kubelet")
}

// EndCertificatesIn signs again, with another end, every certificate on the host that `kubeadm certs
// renew all` renews, and the kubelet's client certificate. The CAs' keys come from master, which may
// be the host itself. Nothing is restarted.
func (h *Host) EndCertificatesIn(days int, master *Host) {
	n := h.network
	n.tb.Helper()
	s := signer{network: n, end: time.Now().Add(time.Duration(days) * 24 * time.Hour)}
	for _, name := range []string{"ca", "front-proxy-ca", "etcd/ca"} {
		pair := []byte(master.Run("cat /etc/kubernetes/pki/" + name + ".{crt,key}"))
		ca, err := tls.X509KeyPair(pair, pair)
		n.must(err)
		s.authorities = append(s.authorities, ca)
	}
	for path := range strings.FieldsSeq(h.Run("for file in " + leafFiles + "; do [ ! -e $file ] || realpath $file; done")) {
		text := pemCertificate.ReplaceAllFunc([]byte(h.Run("cat "+quote(path))), s.sign)
		text = embeddedCertificate.ReplaceAllFunc(text, s.signEmbedded)
		// The servers watch some of these, and must not read half of one.
		h.Run(fmt.Sprintf(`file=%s; cp -p "$file" "$file.new"; printf %%s %s >"$file.new"; mv "$file.new" "$file"`, quote(path), quote(string(text))))
	}
}

// A signer changes only the dates of a certificate.
type signer struct {
	network     *Network
	authorities []tls.Certificate
	end         time.Time
}

func (s signer) sign(text []byte) []byte {
	block, _ := pem.Decode(text)
	if block == nil {
		s.network.tb.Fatalf("this is not a certificate: %q", text)
		return nil
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	s.network.must(err)
	i := slices.IndexFunc(s.authorities, func(ca tls.Certificate) bool { return leaf.CheckSignatureFrom(ca.Leaf) == nil })
	if i < 0 {
		s.network.tb.Fatalf("none of the master's CAs signed the certificate of %s", leaf.Subject)
	}
	leaf.NotAfter = s.end
	if start := s.end.AddDate(-1, 0, 0); start.Before(leaf.NotBefore) {
		leaf.NotBefore = start
	}
	block.Bytes, err = x509.CreateCertificate(rand.Reader, leaf, s.authorities[i].Leaf, leaf.PublicKey, s.authorities[i].PrivateKey)
	s.network.must(err)
	return pem.EncodeToMemory(block)
}

func (s signer) signEmbedded(field []byte) []byte {
	name, value, _ := strings.Cut(string(field), " ")
	text, err := base64.StdEncoding.DecodeString(value)
	s.network.must(err)
	return base64.StdEncoding.AppendEncode([]byte(name+" "), s.sign(text))
}
