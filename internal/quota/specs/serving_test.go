package specs

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
)

func TestServing(t *testing.T) {
	const defaults = "{48h0m0s 24h0m0s} {24h0m0s 12h0m0s} TLS 1.2 3"
	for spec, want := range map[string][2]string{
		`{}`:                                    {defaults},
		`certConfig: {server: {duration: 1h}}`:  {"{48h0m0s 24h0m0s} {1h0m0s 30m0s} TLS 1.2 3"},
		`certConfig: {ca: {renewBefore: 1h}}`:   {"{48h0m0s 1h0m0s} {24h0m0s 12h0m0s} TLS 1.2 3"},
		`certConfig: {ca: {renewBefore: 48h}}`:  {defaults, "spec.certConfig.ca.renewBefore"},
		`certConfig: {server: {duration: -1h}}`: {defaults, "spec.certConfig.server.duration"},
		`tlsSecurityProfile: {type: Custom}`:    {defaults, "spec.tlsSecurityProfile.custom: Required"},
		`tlsSecurityProfile: {type: Custom, custom: {minTLSVersion: VersionTLS12, ciphers: [ECDHE-ECDSA-AES128-GCM-SHA256]}}`: {defaults, "custom.ciphers"},
		`tlsSecurityProfile: {type: Custom, custom: {minTLSVersion: VersionTLS13, ciphers: []}}`:                              {"{48h0m0s 24h0m0s} {24h0m0s 12h0m0s} TLS 1.3 0"},
		`tlsSecurityProfile: {type: Custom, custom: {minTLSVersion: VersionTLS11, ciphers: [aes128-sha, TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, DHE-RSA-AES128-SHA256]}}`: {
			"{48h0m0s 24h0m0s} {24h0m0s 12h0m0s} TLS 1.1 2"},
	} {
		var parsed aaq.AAQSpec
		if err := yaml.UnmarshalStrict([]byte(spec), &parsed); err != nil {
			t.Fatal(err)
		}
		s, errs := NewServing(parsed)
		got := fmt.Sprintf("%v %v %s %d", s.CA, s.Server, tls.VersionName(s.MinVersion), len(s.CipherSuites))
		if got != want[0] || (len(errs) == 0) != (want[1] == "") || !strings.Contains(fmt.Sprint(errs), want[1]) {
			t.Errorf("%s: got %s, %v; want %q", spec, got, errs, want)
		}
	}
}
