package supply

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// askForTokens has Docker Hub's name answer as the distribution specification's token authentication does.
// It also fails the test if a site that asked for none gets a login.
func askForTokens(t *testing.T, n *internet) {
	others := n.server.Config.Handler
	n.server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, hasLogin := r.BasicAuth()
		switch {
		case r.Host == "auth.example" && user+":"+password == "bob:for-a-token":
			_, _ = io.WriteString(w, `{"token": "granted"}`)
		case r.Host == "auth.example", r.Host == "index.docker.io" && r.Header.Get("Authorization") != "Bearer granted":
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://auth.example/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case hasLogin && r.Host != "private.example":
			t.Errorf("%s got the login of %s", r.Host, user)
		default:
			others.ServeHTTP(w, r)
		}
	})
}

func TestBundlePullsWithThePoolsLogins(t *testing.T) {
	n, spec := newInternet(t), newSpec()
	for _, name := range slices.Concat(kubeadmImages, flannelImages, []string{"registry.example/berth:v1", "registry.example/team/keepalived:2"}) {
		n.push(t, name)
	}
	askForTokens(t, n)
	spec.Berth, spec.Keepalived.Image = berth.Berth{Image: "private.example/berth:v1"}, "team/keepalived:2"
	with := func(logins map[string]Login) *maker {
		return &maker{spec: spec, downloader: n.downloader(), native: "amd64", options: BundleOptions{Logins: logins}}
	}

	_, err := with(map[string]Login{"private.example": {"ann", "mistyped"}, "docker.io": {"bob", "mistyped"}}).make(t.Context(), t.TempDir()+"/bundle.zip")
	fails(t, err, "image private.example/berth:v1", "image docker.io/team/keepalived:2", "401 Unauthorized")
	equal(t, "the error has the password", strings.Contains(err.Error(), "mistyped"), false)

	path, _ := made(t, with(map[string]Login{"private.example": {"ann", "secret"}, "docker.io": {"bob", "for-a-token"}}))
	source := opened(t, path, spec)
	suppliedImage(t, source, "private.example/berth:v1", "amd64")
	suppliedImage(t, source, "docker.io/team/keepalived:2", "amd64")
}
