// Package installcmd has the commands with which an administrator runs Berth on a cluster: install, check, release
// and uninstall, and the controller's entry point.
package installcmd

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kubernetes/pkg/util/parsers"

	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/connection"
	"github.com/berth-dev/berth/internal/install/nodeagent"
	"github.com/berth-dev/berth/internal/install/rollout"
	"github.com/berth-dev/berth/internal/packaging/version"
)

// NewInstall returns the command install. Its examples call the program self.
func NewInstall(self string) *cobra.Command {
	var (
		options    rollout.Options
		gating     install.Gating
		monitoring bool
		agent      bool
		format     string
	)
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade Berth, and wait until it is ready",
		Long: "Install or upgrade Berth in namespace " + install.Namespace +
			", and wait until it is ready. It is safe to repeat, and keeps the\n" +
			"image, pull secrets, gating, network settings and agent that are installed unless a flag changes them.\n\n" +
			"If an upgrade would start to enforce a quota or would overdraw one, " +
			"it lists those quotas and asks before it changes anything.\n\n" +
			"No image is published yet. To build one from a checkout and push it, with no Docker:\n\n" +
			"  go run ./tools/image --push REGISTRY/berth",
		Example: fmt.Sprintf("  %[1]s install --image registry.example.com/berth:v0.1.0\n"+
			"  %[1]s install --agent\n  %[1]s install --image IMAGE -o yaml > berth.yaml\n"+
			"  %[1]s install --image IMAGE --replace-aaq --dry-run", self),
	}
	admin, flags := newAdmin(cmd, 10*time.Minute), cmd.Flags()
	flags.StringVar(&options.Image, "image", "", "Berth's image, which the cluster must be able to pull")
	flags.StringSliceVar(&options.PullSecrets, "image-pull-secret", nil,
		"a Secret in "+install.Namespace+" with which to pull it; for the agent it must be in "+install.AgentNamespace+" too")
	flags.Var(&gating, "gating", "how new pods get the gate (default: policy where the cluster has it)")
	flags.BoolVar(&monitoring, "monitoring", false,
		"apply a ServiceMonitor, alert rules and a dashboard (default: if the cluster has the Prometheus operator)")
	flags.BoolVar(&agent, "agent", false,
		"run the privileged agent that offers the nodes' own devices; --agent=false removes it (default: as installed)")
	flags.StringVar(&options.KubeletDir, "agent-kubelet-dir", "",
		"the kubelets' --root-dir, which differs on k0s and MicroK8s (default: as installed, or "+install.DefaultKubeletDir+")")
	flags.BoolVar(&options.ReplaceAAQ, "replace-aaq", false, "take over from KubeVirt's application-aware-quota")
	flags.BoolVar(&options.AllowDowngrade, "allow-downgrade", false, "replace a later release of Berth")
	flags.BoolVar(&options.DryRun, "dry-run", false, "show the plan and the quotas that it affects, and change nothing")
	flags.BoolVarP(&options.Yes, "yes", "y", false,
		"go ahead without asking, even if quotas would start to be enforced or would be overdrawn")
	flags.StringVarP(&format, "output", "o", "", "yaml prints the objects, and contacts no cluster")
	network := addNetworkFlags(flags)
	cmd.MarkFlagsMutuallyExclusive("output", "replace-aaq")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, _, _, err := parsers.ParseImageName(options.Image); options.Image != "" && err != nil {
			return fmt.Errorf("--image: %w", err)
		}
		for _, secret := range options.PullSecrets {
			if mistakes := validation.IsDNS1123Subdomain(secret); len(mistakes) > 0 {
				return fmt.Errorf("--image-pull-secret is %q: %s", secret, mistakes[0])
			}
		}
		if err := install.ValidateKubeletDir(options.KubeletDir); flags.Changed("agent-kubelet-dir") && err != nil {
			return fmt.Errorf("--agent-kubelet-dir is %q: %w", options.KubeletDir, err)
		}
		var err error
		options.Network, err = network.options()
		if err != nil {
			return err
		}
		if format != "" {
			workload := install.Workload{Image: options.Image, PullSecrets: options.PullSecrets, Gating: gating, Version: version.String()}
			workload.Network, err = options.Network.Over(install.Network{})
			if err != nil {
				return err
			}
			switch {
			case agent:
				return printManifest(cmd, format, workload, monitoring,
					workload.AgentObjects(cmp.Or(options.KubeletDir, install.DefaultKubeletDir))...)
			case options.KubeletDir != "":
				return nodeagent.ErrNoAgent
			}
			return printManifest(cmd, format, workload, monitoring)
		}
		if flags.Changed("agent") {
			options.Agent = &agent
		}
		if flags.Changed("gating") {
			options.Gating = &gating
		}
		if flags.Changed("monitoring") {
			options.Monitoring = &monitoring
		}
		if console := prompt.For(cmd); console.Attended() {
			options.Confirm = console.Confirm
		}
		return admin.with(cmd, func(ctx context.Context, cluster *connection.Conn) error { return rollout.Run(ctx, cluster, options) })
	}
	return cmd
}

func printManifest(cmd *cobra.Command, format string, workload install.Workload, monitoring bool,
	more ...runtime.ApplyConfiguration) error {
	if !strings.EqualFold(format, "yaml") {
		return fmt.Errorf("--output is %q; it must be yaml", format)
	}
	if workload.Image == "" {
		return rollout.ErrNoImage
	}
	objects, err := workload.Manifest(monitoring)
	if err != nil {
		return err
	}
	stream, err := install.YAML(append(objects, more...)...)
	if err != nil {
		return err
	}
	_, err = cmd.OutOrStdout().Write(stream)
	return err
}
