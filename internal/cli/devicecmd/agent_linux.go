package devicecmd

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"tags.cncf.io/container-device-interface/pkg/cdi"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/cli/connect"
	"github.com/berth-dev/berth/internal/cli/usage"
	"github.com/berth-dev/berth/internal/device/agent"
)

// NewAgent returns the command agent. Its examples call the program self.
func NewAgent(self string) *cobra.Command {
	var options agent.Options
	cmd := &cobra.Command{
		Use:     "agent",
		Short:   "Hand this machine's devices to pods, as the pods of berth install --agent do",
		Example: fmt.Sprintf(`  %s agent --node "$NODE_NAME" --host-root /host`, self),
		Args:    usage.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Node == "" {
				return errors.New("--node must be the name of this machine's Node")
			}
			if !filepath.IsAbs(options.PluginDir) {
				return errors.New("--plugin-dir must be an absolute path, since the kubelet is sent to it")
			}
			options.Config, err = connect.OwnConfig()
			if err != nil {
				return err
			}
			return agent.Run(cmd.Context(), options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Node, "node", "", "the name of this machine's Node")
	flags.StringVar(&options.HostRoot, "host-root", "/", "where the host's / is")
	flags.StringVar(&options.PluginDir, "plugin-dir", filepath.Join(kubeletplugin.KubeletPluginsDir, berth.DriverName),
		"the folder for its socket and checkpoints, at the path where the kubelet has it")
	flags.StringVar(&options.RegistryDir, "registry-dir", kubeletplugin.KubeletRegistryDir,
		"the folder in which the kubelet looks for plugins")
	flags.StringVar(&options.CDIDir, "cdi-dir", cdi.DefaultDynamicDir, "the folder from which the container runtime reads CDI specs")
	return cmd
}
