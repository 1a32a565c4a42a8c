package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"maps"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

var testPKI = sync.OnceValue(func() map[string][]byte {
	files := map[string][]byte{}
	for _, name := range []string{"ca", "front-proxy-ca", "etcd/ca", "sa"} {
		key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		files[name+".key"] = must(keyutil.MarshalPrivateKeyToPEM(key))
		if name == "sa" {
			files["sa.pub"] = pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key.Public()))})
		} else {
			files[name+".crt"] = must(cert.EncodeCertificates(must(cert.NewSelfSignedCACert(cert.Config{CommonName: name}, key))))
		}
	}
	return files
})

func testContents() Contents {
	return Contents{
		Manifest: Manifest{Format: 2, Pool: "lab", Created: time.Date(2026, 12, 29, 12, 0, 0, 0, time.UTC), Machine: "m1",
			Endpoint: "192.0.2.10:6443", ClusterUID: "5d1c", Settings: map[string]string{"network.pods": "10.244.0.0/16"},
			Versions: berth.Versions{Kubernetes: "1.37.2", Containerd: "2.2.0", Runc: "1.4.0", CNI: "1.9.0", Flannel: "0.28.0", Etcd: "3.6.5-0", Keepalived: "2.3"}},
		PoolFile: []byte("kind: Pool\n"), SecretsFile: []byte("kind: Secret\n"), PKI: maps.Clone(testPKI()),
	}
}

// testSnapshot does not compress, so that the file is about as large.
func testSnapshot(size int) []byte {
	data := make([]byte, size)
	must(mathrand.NewChaCha8([32]byte{}).Read(data))
	copy(data[16:], "\xed\xda\x0c\xed")
	hash := sha256.Sum256(data)
	return append(data, hash[:]...)
}

func save(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

func written(t *testing.T, snapshot []byte, seal Seal) *Backup {
	t.Helper()
	b, err := Write(t.Context(), filepath.Join(t.TempDir(), "backup"), testContents(), int64(len(snapshot)), bytes.NewReader(snapshot), seal)
	check(t, err)
	return b
}

func sealTo(texts ...string) Seal {
	var recipients []Recipient
	for _, text := range texts {
		recipients = append(recipients, must(ParseRecipient(text)))
	}
	return must(ToRecipients(recipients))
}

func keysIn(t *testing.T, text string) Keys {
	return Keys{Identities: must(ReadIdentities(save(t, []byte(text)), nil))}
}

func newKey(t *testing.T) (Seal, Keys) {
	key := must(age.GenerateX25519Identity())
	return sealTo(key.Recipient().String()), keysIn(t, key.String())
}

// quickSeal has the passphrase "words".
func quickSeal() Seal {
	seal := must(WithPassphrase("words"))
	seal.recipients[0].(*age.ScryptRecipient).SetWorkFactor(2)
	return seal
}

func says(passphrase string) func() (string, error) {
	return func() (string, error) { return passphrase, nil }
}

// An entry with a Size of its own has no data, and ends the archive.
type entry struct {
	tar.Header
	data string
}

func file(name, data string) entry { return entry{tar.Header{Name: name}, data} }

func tarOf(entries ...entry) []byte {
	var data bytes.Buffer
	out := tar.NewWriter(&data)
	for _, e := range entries {
		e.Size = max(e.Size, int64(len(e.data)))
		must(0, out.WriteHeader(&e.Header))
		if must(out.Write([]byte(e.data))) < int(e.Size) {
			return data.Bytes()
		}
	}
	must(0, out.Close())
	return data.Bytes()
}

func gzipOf(data []byte) []byte {
	var packed bytes.Buffer
	out := gzip.NewWriter(&packed)
	must(out.Write(data))
	must(0, out.Close())
	return packed.Bytes()
}
