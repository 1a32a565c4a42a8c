package cctl_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"math/big"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/pool/cctl"
)

func year(y int) time.Time { return time.Date(y, time.March, 1, 0, 0, 0, 0, time.UTC) }

// now is far off, so that the CAs which are valid then are valid by the real clock too.
var now = year(2100)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// material has what ${name} stands for in the state files under testdata.
var material = sync.OnceValue(func() map[string][]byte {
	all := map[string][]byte{"token": []byte("abcdef.0123456789abcdef")}
	for name, life := range map[string][2]int{
		"first": {2019, 2200}, "second": {2019, 2200}, "third": {2019, 2200}, "leaf": {2019, 2200}, "signer": {}, "login": {},
		"expired": {2019, 2099}, "expiring": {2019, 2101}, "early": {2101, 2200},
	} {
		key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		template := &x509.Certificate{
			SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name}, NotBefore: year(life[0]), NotAfter: year(life[1]),
			BasicConstraintsValid: true, IsCA: name != "leaf", KeyUsage: x509.KeyUsageCertSign,
		}
		all[name+".crt"] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))})
		all[name+".key"] = pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(key))})
		all[name+".pub"] = pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key.Public()))})
	}
	return all
})

func encoded(name string) string { return base64.StdEncoding.EncodeToString(material()[name]) }

// stateFile returns that of a scenario, with its keys filled in.
func stateFile(scenario string) string {
	return os.Expand(string(must(txtar.ParseFile("testdata/" + scenario + ".txtar")).Files[0].Data), encoded)
}

func importText(t *testing.T, text string) *cctl.Result {
	t.Helper()
	result, err := cctl.Import("state.yaml", strings.NewReader(text), now)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// describe prints a result, with keys by their names in material.
func describe(result *cctl.Result) string {
	var text strings.Builder
	text.Write(must(yaml.Marshal(result.Pool)))
	for _, secret := range result.Secrets {
		for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
			value := string(secret.Data[key])
			for name, data := range material() {
				if value == string(data) {
					value = "${" + name + "}"
				}
			}
			fmt.Fprintf(&text, "secret %s %s=%s\n", secret.Name, key, value)
		}
	}
	for _, note := range result.Dropped {
		fmt.Fprintln(&text, "dropped", note)
	}
	for _, note := range result.Check {
		fmt.Fprintln(&text, "check", note)
	}
	return text.String()
}
