package e2e

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/testhost"
)

// dialer soon gives up on a host that is cut off.
var dialer = &net.Dialer{Timeout: 2 * time.Second}

func (o *operator) newCA() (certificate, key []byte) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	o.must(err)
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "the user's own", NotBefore: time.Now().Add(-time.Hour)}, private)
	o.must(err)
	certificate, err = cert.EncodeCertificates(ca)
	o.must(err)
	key, err = keyutil.MarshalPrivateKeyToPEM(private)
	o.must(err)
	return certificate, key
}

func servedCertificate(l *life, address string) *x509.Certificate {
	roots, err := cert.NewPoolFromBytes(l.ca)
	l.must(err)
	connection, err := tls.DialWithDialer(dialer, "tcp", address, &tls.Config{RootCAs: roots})
	l.must(err)
	defer connection.Close()
	return connection.ConnectionState().PeerCertificates[0]
}

func awaitCall(ctx context.Context, h *testhost.Host, prefix string) error {
	return cluster.Await(ctx, patience, func(context.Context) error {
		if !slices.ContainsFunc(h.Calls(), func(call string) bool { return strings.HasPrefix(call, prefix) }) {
			return errors.New(h.Name + " has not run " + prefix)
		}
		return nil
	})
}

// etcdClient has a master's certificate for etcd.
func (o *operator) etcdClient(master *testhost.Host) *http.Client {
	read := func(name string) []byte { return []byte(master.Run("cat /etc/kubernetes/pki/etcd/" + name)) }
	tripper, err := transport.New(&transport.Config{TLS: transport.TLSConfig{CAData: read("ca.crt"), CertData: read("healthcheck-client.crt"), KeyData: read("healthcheck-client.key")}})
	o.must(err)
	return &http.Client{Transport: tripper, Timeout: 10 * time.Second}
}

// makeEtcdLeader takes a member's ID as berth pool status shows it. Only the present leader accepts the request.
func (o *operator) makeEtcdLeader(member string, masters []*testhost.Host) {
	id, err := strconv.ParseUint(member, 16, 64)
	o.must(err)
	client := o.etcdClient(masters[0])
	o.eventually(func(ctx context.Context) error {
		for _, h := range masters {
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+h.Address+":2379/v3/maintenance/transfer-leadership",
				strings.NewReader(fmt.Sprintf(`{"targetID": "%d"}`, id)))
			if err != nil {
				return err
			}
			response, err := client.Do(request)
			if err != nil {
				return err
			}
			if err := response.Body.Close(); err != nil || response.StatusCode == http.StatusOK {
				return err
			}
		}
		return errors.New("no master hands over etcd's leadership")
	})
}

func readEtcd(ctx context.Context, client *http.Client, address, key string) (string, error) {
	body := fmt.Sprintf(`{"key": %q}`, base64.StdEncoding.EncodeToString([]byte(key)))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+address+":2379/v3/kv/range", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer struct{ KVs []struct{ Value []byte } }
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || len(answer.KVs) == 0 {
		return "", errors.Join(errors.New("etcd has no "+key), err)
	}
	return string(answer.KVs[0].Value), nil
}
