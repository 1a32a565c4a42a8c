package connect

import (
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericclioptions"
)

func TestAMissingClusterIsNamed(t *testing.T) {
	const lab = `{clusters: [{name: lab, cluster: {server: %q}}], contexts: [{name: lab, context: {cluster: lab}}], current-context: %q}`
	for name, c := range map[string]struct{ file, kubeconfig, server, want string }{
		"a file that is gone": {file: "gone", want: "KUBECONFIG names gone, which does not exist"},
		"an empty file":       {file: "config", want: "no cluster is configured; set KUBECONFIG"},
		"no current context":  {file: "config", kubeconfig: fmt.Sprintf(lab, "https://lab.invalid", ""), want: "with --context"},
		"a current context": {file: "config", kubeconfig: fmt.Sprintf(lab, "https://lab.invalid", "lab"),
			want: "server https://lab.invalid"},
		"the fallback, in the file": {file: "config", kubeconfig: fmt.Sprintf(lab, fallbackServer, "lab"),
			want: "server " + fallbackServer},
		"the fallback, by a flag": {file: "gone", server: fallbackServer, want: "server " + fallbackServer},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			t.Setenv("KUBECONFIG", c.file)
			t.Setenv("KUBERNETES_MASTER", "")
			t.Setenv("KUBERNETES_SERVICE_HOST", "")
			if err := os.WriteFile("config", []byte(c.kubeconfig), 0o600); err != nil {
				t.Fatal(err)
			}
			flags := genericclioptions.NewConfigFlags(true)
			flags.APIServer = &c.server
			config, err := RESTConfig(flags)
			if err != nil {
				t.Fatal(err)
			}
			got := "server " + config.Host
			if config.Dial != nil {
				// A server of the test's own stands for the fallback: first there, then gone.
				proxy := httptest.NewServer(nil)
				conn, err := config.Dial(t.Context(), "tcp", proxy.Listener.Addr().String())
				if err != nil {
					t.Fatal(err)
				}
				conn.Close()
				proxy.Close()
				_, err = config.Dial(t.Context(), "tcp", proxy.Listener.Addr().String())
				got = fmt.Sprint(err)
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q in it", got, c.want)
			}
		})
	}
}
