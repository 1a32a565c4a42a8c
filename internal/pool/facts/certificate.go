package facts

import (
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"
)

// The certificates that are told apart. Each is named by its path under /etc/kubernetes/pki, without
// .crt, or by the kubeconfig that holds it.
const (
	APIServerCertificate = "apiserver"
	EtcdCertificate      = "etcd/server"
	EtcdPeerCertificate  = "etcd/peer"
	KubeletCertificate   = "kubelet.conf"
)

// PendingCertificates is in [Host.Pending] from before a master's are renewed until it serves the new ones.
const PendingCertificates = "certificates"

const day = 24 * time.Hour

// A Certificate is one on a host's disk.
type Certificate struct {
	Name    string    `json:"name"`
	Expires time.Time `json:"expires"`
	CA      bool      `json:"ca,omitempty"`
}

// Due reports whether it is time to warn. A kubelet renews its own with at least 36 days left, and
// replacing a CA takes planning.
func (c Certificate) Due(now time.Time) bool {
	notice := 90 * day
	if c.CA {
		notice = 365 * day
	} else if c.Name == KubeletCertificate {
		notice = 30 * day
	}
	return c.Expires.Before(now.Add(notice))
}

// First returns the certificate that expires first, of those that match.
func (h *Host) First(matches func(Certificate) bool) (Certificate, bool) {
	if i := slices.IndexFunc(h.Certificates, matches); i >= 0 {
		return h.Certificates[i], true
	}
	return Certificate{}, false
}

// learnCertificate takes a name and, on the next lines, PEM or a kubeconfig's base64 of it. What is
// damaged is passed over here, and shows as a part that does not serve.
func (h *Host) learnCertificate(value string) {
	name, text, _ := strings.Cut(value, "\n")
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		data = []byte(text)
	}
	if chain, err := cert.ParseCertsPEM(data); err == nil {
		h.Certificates = append(h.Certificates, Certificate{name, chain[0].NotAfter.UTC(), chain[0].IsCA})
		slices.SortStableFunc(h.Certificates, func(a, b Certificate) int { return a.Expires.Compare(b.Expires) })
	}
}
