package poolfile

import (
	"strings"
	"unicode"
	"unicode/utf8"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

var registryKeys = []string{berth.SecretKeyUsername, berth.SecretKeyPassword}

// A RegistryLogin is an entry of spec.registryCredentials. Its values are one line of UTF-8 each.
type RegistryLogin struct{ Registry, Username, Password string }

// RegistryLogins returns the logins of spec.registryCredentials, sorted by registry.
func (f *File) RegistryLogins() (logins []RegistryLogin) {
	for registry, name := range inOrder(f.Pool.Spec.RegistryCredentials) {
		s := f.secrets[name]
		logins = append(logins, RegistryLogin{registry, s.line(berth.SecretKeyUsername), s.line(berth.SecretKeyPassword)})
	}
	return logins
}

func (l *loader) checkRegistryCredentials() {
	checked := map[*secret]bool{}
	for registry, name := range inOrder(l.Pool.Spec.RegistryCredentials) {
		field := entry("spec.registryCredentials", registry)
		if _, _, ok := splitEndpoint(registry); !ok || registry != strings.ToLower(registry) {
			l.report(field, "the key must be a registry in lower case, such as registry.example.com:5000, with no scheme or path")
		}
		if name == "" {
			l.report(field, "must be the name of a Secret with the keys username and password")
		}
		if s := l.secretAt(field, name); s != nil && !checked[s] {
			checked[s] = true
			s.checkRegistryLogin()
		}
	}
}

func (s *secret) checkRegistryLogin() {
	if !s.checkKeys(registryKeys, registryKeys...) {
		return
	}
	for _, key := range registryKeys {
		if value := s.line(key); !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
			s.reportKey(key, "must be one line of text; put a key in JSON on one line, as `jq -c` does")
		}
	}
	if strings.Contains(s.line(berth.SecretKeyUsername), ":") {
		s.reportKey(berth.SecretKeyUsername, "may have no colon, which ends the name in HTTP's basic authentication")
	}
}
