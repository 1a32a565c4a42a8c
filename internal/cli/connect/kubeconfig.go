package connect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// fallbackServer is where client-go turns if nothing names a cluster.
const fallbackServer = "http://localhost:8080"

// RESTConfig returns the configuration that the flags choose. If they name no cluster, it tries client-go's fallback, where a
// kubectl proxy may listen. If nothing listens there, requests fail with an error that says which setting is missing.
func RESTConfig(flags *genericclioptions.ConfigFlags) (*rest.Config, error) {
	config, err := flags.ToRESTConfig()
	if err != nil || config.Host != fallbackServer || *flags.APIServer != "" || os.Getenv("KUBERNETES_MASTER") != "" {
		return config, err
	}
	loaded, err := flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, err
	}
	for _, cluster := range loaded.Clusters {
		if cluster.Server == fallbackServer {
			return config, nil
		}
	}
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, whyNoCluster(loaded)
		}
		return conn, nil
	}
	return config, nil
}

func whyNoCluster(loaded clientcmdapi.Config) error {
	if len(loaded.Contexts) > 0 {
		return errors.New("no cluster is chosen; name a context of the kubeconfig with --context")
	}
	for _, path := range filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar)) {
		if _, err := os.Stat(path); path != "" && errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("no cluster is configured: KUBECONFIG names %s, which does not exist. "+
				"A sandbox has its kubeconfig only while it is up", path)
		}
	}
	return errors.New("no cluster is configured; set KUBECONFIG, or give --kubeconfig. To try Berth without one: " +
		"berth-sandbox up --dir sandbox")
}

// OwnConfig returns the configuration of the pod's service account, unless there is a kubeconfig.
func OwnConfig() (*rest.Config, error) {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
}

// AddKubectlFlags adds the flags that choose a cluster, and lists them apart in the help, where they would otherwise bury
// the command's own. They are persistent only so that the help's template can tell the two kinds apart.
func AddKubectlFlags(cmd *cobra.Command, flags *genericclioptions.ConfigFlags) {
	flags.AddFlags(cmd.PersistentFlags())
	cmd.SetUsageTemplate(strings.Replace(cmd.UsageTemplate(), "{{.LocalFlags.FlagUsages",
		"{{.LocalNonPersistentFlags.FlagUsages}}\nFlags as in kubectl:\n{{.PersistentFlags.FlagUsages", 1))
}
