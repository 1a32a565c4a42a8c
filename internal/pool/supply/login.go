package supply

import (
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// A Login is for one registry. It serves both basic authentication and the request for a token.
type Login struct{ Username, Password string }

// logins are by registry, as an image's name has it.
type logins map[string]Login

// Resolve makes logins an [authn.Keychain].
func (l logins) Resolve(target authn.Resource) (authn.Authenticator, error) {
	registries := []string{strings.ToLower(target.RegistryStr())}
	if registries[0] == name.DefaultRegistry {
		registries = append(registries, "docker.io", "registry-1.docker.io")
	}
	for _, registry := range registries {
		if login, ok := l[registry]; ok {
			return &authn.Basic{Username: login.Username, Password: login.Password}, nil
		}
	}
	return authn.Anonymous, nil
}
