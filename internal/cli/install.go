package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kubernetes/pkg/util/parsers"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/setup"
	"github.com/berth-dev/berth/internal/version"
)

func newInstall(self string) *cobra.Command {
	var (
		options    setup.InstallOptions
		gating     install.Gating
		monitoring bool
		format     string
	)
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade Berth, and wait until it is ready",
		Long: "Install or upgrade Berth in namespace " + install.Namespace + ", and wait until it is ready. It is safe to repeat, and keeps the\n" +
			"image, pull secrets and gating that are installed unless a flag changes them.\n\n" +
			"No image is published yet. To build one from a checkout and push it, with no Docker:\n\n  go run ./tools/image --push REGISTRY/berth",
		Example: fmt.Sprintf("  %[1]s install --image registry.example.com/berth:v0.1.0\n  %[1]s install --image IMAGE -o yaml > berth.yaml\n  %[1]s install --image IMAGE --replace-aaq --dry-run", self),
	}
	admin, flags := newAdmin(cmd, 10*time.Minute), cmd.Flags()
	flags.StringVar(&options.Image, "image", "", "Berth's image, which the cluster must be able to pull")
	flags.StringSliceVar(&options.PullSecrets, "image-pull-secret", nil, "a Secret in "+install.Namespace+" with which to pull it")
	flags.Var(&gating, "gating", "how new pods get the gate (default: policy where the cluster has it)")
	flags.BoolVar(&monitoring, "monitoring", false, "apply a ServiceMonitor, alert rules and a dashboard (default: if the cluster has the Prometheus operator)")
	flags.BoolVar(&options.ReplaceAAQ, "replace-aaq", false, "take over from KubeVirt's application-aware-quota")
	flags.BoolVar(&options.AllowDowngrade, "allow-downgrade", false, "replace a later release of Berth")
	flags.BoolVar(&options.DryRun, "dry-run", false, "show the plan, and change nothing")
	flags.StringVarP(&format, "output", "o", "", "yaml prints the objects, and contacts no cluster")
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
		if format != "" {
			return printManifest(cmd, format, install.Workload{Image: options.Image, PullSecrets: options.PullSecrets, Gating: gating, Version: version.String()}, monitoring)
		}
		if flags.Changed("gating") {
			options.Gating = &gating
		}
		if flags.Changed("monitoring") {
			options.Monitoring = &monitoring
		}
		return admin.with(cmd, func(ctx context.Context, cluster *setup.Cluster) error { return cluster.Install(ctx, options) })
	}
	return cmd
}

func printManifest(cmd *cobra.Command, format string, workload install.Workload, monitoring bool) error {
	if !strings.EqualFold(format, "yaml") {
		return fmt.Errorf("--output is %q; it must be yaml", format)
	}
	if workload.Image == "" {
		return setup.ErrNoImage
	}
	objects, err := workload.Manifest(monitoring)
	if err != nil {
		return err
	}
	stream, err := install.YAML(objects...)
	if err != nil {
		return err
	}
	_, err = cmd.OutOrStdout().Write(stream)
	return err
}
