package specs

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
)

// shortestPhase is the least time for which a certificate is used before its renewal, and valid after
// it. A new authority needs some seconds to reach every API server.
const shortestPhase = 15 * time.Second

// A Lifetime says how long a certificate is valid, and how long before its end it is replaced.
type Lifetime struct{ Duration, RenewBefore time.Duration }

// Serving is what the AAQ object says about Berth's own servers.
type Serving struct {
	CA, Server Lifetime
	// MinVersion and CipherSuites are those of tls.Config.
	MinVersion   uint16
	CipherSuites []uint16
}

// NewServing reads the spec of the AAQ object. A part that has a mistake gets its default.
func NewServing(spec aaq.AAQSpec) (Serving, field.ErrorList) {
	var (
		s                           Serving
		caErrs, serverErrs, tlsErrs field.ErrorList
	)
	config, path := ptr.Deref(spec.CertConfig, aaq.AAQCertConfig{}), specPath.Child("certConfig")
	s.CA, caErrs = lifetime(config.CA, 48*time.Hour, path.Child("ca"))
	s.Server, serverErrs = lifetime(config.Server, 24*time.Hour, path.Child("server"))
	s.MinVersion, s.CipherSuites, tlsErrs = profile(ptr.Deref(spec.TLSSecurityProfile, aaq.TLSSecurityProfile{}), specPath.Child("tlsSecurityProfile"))
	return s, slices.Concat(caErrs, serverErrs, tlsErrs)
}

func lifetime(config *aaq.CertConfig, usual time.Duration, path *field.Path) (Lifetime, field.ErrorList) {
	fallback := Lifetime{usual, usual / 2}
	l := fallback
	if config != nil && config.Duration != nil {
		l = Lifetime{config.Duration.Truncate(time.Second), config.Duration.Duration / 2}
	}
	if config != nil && config.RenewBefore != nil {
		l.RenewBefore = config.RenewBefore.Duration
	}
	switch {
	case l.Duration < 2*shortestPhase:
		return fallback, field.ErrorList{field.Invalid(path.Child("duration"), l.Duration.String(), fmt.Sprint("must be at least ", 2*shortestPhase))}
	case l.RenewBefore < shortestPhase || l.RenewBefore > l.Duration-shortestPhase:
		return fallback, field.ErrorList{field.Invalid(path.Child("renewBefore"), l.RenewBefore.String(),
			fmt.Sprintf("must be from %s to %s, for a duration of %s", shortestPhase, l.Duration-shortestPhase, l.Duration))}
	}
	return l, nil
}

type cipher struct {
	openSSL string
	id      uint16
}

// The ciphers of Mozilla's profiles that Go has for an RSA certificate. TLS 1.3 has its own, which Go
// does not let a server choose.
var (
	intermediateCiphers = []cipher{
		{"ECDHE-RSA-AES128-GCM-SHA256", tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256},
		{"ECDHE-RSA-AES256-GCM-SHA384", tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384},
		{"ECDHE-RSA-CHACHA20-POLY1305", tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256},
	}
	oldCiphers = append(slices.Clip(intermediateCiphers), []cipher{
		{"ECDHE-RSA-AES128-SHA256", tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256},
		{"ECDHE-RSA-AES128-SHA", tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA},
		{"ECDHE-RSA-AES256-SHA", tls.TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA},
		{"AES128-GCM-SHA256", tls.TLS_RSA_WITH_AES_128_GCM_SHA256},
		{"AES256-GCM-SHA384", tls.TLS_RSA_WITH_AES_256_GCM_SHA384},
		{"AES128-SHA256", tls.TLS_RSA_WITH_AES_128_CBC_SHA256},
		{"AES128-SHA", tls.TLS_RSA_WITH_AES_128_CBC_SHA},
		{"AES256-SHA", tls.TLS_RSA_WITH_AES_256_CBC_SHA},
		{"DES-CBC3-SHA", tls.TLS_RSA_WITH_3DES_EDE_CBC_SHA},
	}...)

	tlsVersions = map[aaq.TLSProtocolVersion]uint16{
		aaq.VersionTLS10: tls.VersionTLS10, aaq.VersionTLS11: tls.VersionTLS11, aaq.VersionTLS12: tls.VersionTLS12, aaq.VersionTLS13: tls.VersionTLS13,
	}
)

func idsOf(ciphers []cipher) (ids []uint16) {
	for _, c := range ciphers {
		ids = append(ids, c.id)
	}
	return ids
}

func profile(p aaq.TLSSecurityProfile, path *field.Path) (minVersion uint16, ciphers []uint16, errs field.ErrorList) {
	switch {
	case p.Type == aaq.TLSProfileOldType:
		return tls.VersionTLS10, idsOf(oldCiphers), nil
	case p.Type == aaq.TLSProfileModernType:
		return tls.VersionTLS13, nil, nil
	case p.Type != aaq.TLSProfileCustomType:
	case p.Custom == nil:
		errs = append(errs, field.Required(path.Child("custom"), "the type is Custom"))
	default:
		// Such lists are shared between servers, so a name that this one cannot serve is passed over.
		ciphers = idsOf(slices.DeleteFunc(slices.Clone(oldCiphers), func(c cipher) bool {
			return !slices.ContainsFunc(p.Custom.Ciphers, func(name string) bool {
				return strings.EqualFold(name, c.openSSL) || strings.EqualFold(name, tls.CipherSuiteName(c.id))
			})
		}))
		minVersion = cmp.Or(tlsVersions[p.Custom.MinTLSVersion], tls.VersionTLS12)
		if len(ciphers) > 0 || minVersion == tls.VersionTLS13 {
			return minVersion, ciphers, nil
		}
		errs = append(errs, field.Invalid(path.Child("custom", "ciphers"), p.Custom.Ciphers,
			"must have one that Berth can serve with an RSA certificate below TLS 1.3, such as "+intermediateCiphers[0].openSSL))
	}
	return tls.VersionTLS12, idsOf(intermediateCiphers), errs
}
