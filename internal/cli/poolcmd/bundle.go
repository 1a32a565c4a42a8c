package poolcmd

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/cli/interrupt"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/supply"
)

func newBundle(self string) *cobra.Command {
	var file, output string
	var options supply.BundleOptions
	cmd := &cobra.Command{
		Use:   "bundle",
		Short: "Gather a pool's programs and images into one file, for hosts without internet",
		Long: `Bundle gathers containerd, runc, the CNI plugins, kubeadm, the kubelet, kubectl and the images that the
pool runs into one file, for "pool apply --bundle". It contacts none of the pool's hosts.

Programs come from upstream and are checked against its digests. Images are pulled with
spec.registryCredentials, or else with Docker's credentials. With --from nothing is downloaded, and
the folders must hold everything, either at the top or under amd64/ and arm64/:

  kubeadm, kubelet, kubectl
  containerd, containerd-shim-runc-v2, ctr   or containerd-static-VERSION-linux-ARCH.tar.gz
  runc                                       or runc.ARCH
  cni/PLUGIN                                 or cni-plugins-linux-ARCH-vVERSION.tgz
  images/*.tar                               from docker save, or as OCI archives`,
		Example: fmt.Sprintf("  %[1]s pool bundle\n  %[1]s pool bundle -f edge.yaml -o edge.zip --arch amd64,arm64\n"+
			"  %[1]s pool bundle --from downloads/\n  %[1]s pool apply --bundle pool-bundle.zip", self),
		Args:              noPoolArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmptyFlags(cmd, "output", "from", "arch"); err != nil {
				return err
			}
			options.Progress = cmd.ErrOrStderr()
			return makeBundle(cmd, self, file, output, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&file, "file", "f", poolfile.DefaultPath, "the pool `file`")
	flags.StringVarP(&output, "output", "o", "pool-bundle.zip", "the `file` to write")
	flags.StringSliceVar(&options.Architectures, "arch", nil, "the hosts' `architectures`: amd64, arm64 or both (default: "+
		"those with a subfolder in --from, or else this Linux machine's, or else amd64)")
	flags.StringArrayVar(&options.Folders, "from", nil, "take everything from this `folder`, and download nothing; may be repeated")
	cobra.CheckErr(cmd.MarkFlagDirname("from"))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("arch", cobra.FixedCompletions(supply.Architectures, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func makeBundle(cmd *cobra.Command, self, file, output string, options supply.BundleOptions) error {
	loaded, err := loadPool(cmd, self, file)
	if err != nil {
		return err
	}
	if err := validatePool(cmd, loaded); err != nil {
		return err
	}
	if source, err := os.Stat(file); err == nil {
		if target, err := os.Stat(output); err == nil && os.SameFile(source, target) {
			return fmt.Errorf("--output %s would replace the pool file", output)
		}
	}
	options.Logins = map[string]supply.Login{}
	for _, login := range loaded.RegistryLogins() {
		options.Logins[login.Registry] = supply.Login{Username: login.Username, Password: login.Password}
	}
	interrupt.MustCleanUp(cmd.Context()) // the bundle is a draft until it is whole, and downloads go to a scratch folder
	made, err := supply.MakeBundle(cmd.Context(), output, &loaded.Pool.Spec, options)
	if err != nil {
		return err
	}
	display.Warn(cmd, made.Warnings)
	v := made.Versions
	_, err = fmt.Fprintf(cmd.OutOrStdout(),
		"Wrote %s (%.1f MiB) for %s: Kubernetes %s, containerd %s, runc %s, CNI plugins %s and their images.\n",
		display.Plain(output), float64(made.Size)/(1<<20), strings.Join(made.Architectures,
			" and "), v.Kubernetes, v.Containerd, v.Runc, v.CNI)
	return err
}
