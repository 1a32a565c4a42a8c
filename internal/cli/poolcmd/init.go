package poolcmd

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func newInit(self string) *cobra.Command {
	var starter poolfile.Starter
	var path string
	cmd := &cobra.Command{
		Use:   "init HOST...",
		Short: "Write a pool file for some hosts",
		Long: `Init writes a pool file for hosts that are each given as [user@]host[:port]. The first three are
control-plane nodes, or the first one if there are fewer, and all of them run pods. Three control-plane nodes
need a shared address: give a virtual IP or a load balancer, or fill it in afterwards. It contacts no host and
overwrites no file.`,
		Example: fmt.Sprintf("  %[1]s pool init ops@10.0.0.11 ops@10.0.0.12 ops@10.0.0.13 --virtual-ip 10.0.0.10\n"+
			"  %[1]s pool init gpu-1 gpu-2 -f lab.yaml", self),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("name the hosts, as in: %s pool init ops@10.0.0.11 ops@10.0.0.12", self)
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, hosts []string) error {
			starter.Hosts = hosts
			if starter.VirtualIP != "" && starter.LoadBalancer != "" {
				return errors.New("--load-balancer stands in for --virtual-ip; give only one of them")
			}
			data, err := starter.Marshal()
			if err != nil {
				return err
			}
			if path == "-" {
				_, err = cmd.OutOrStdout().Write(data)
			} else {
				err = createPoolFile(path, data)
			}
			if err != nil {
				return err
			}
			if path != "-" {
				fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s.\n", path)
			}
			if starter.NeedsAddress() {
				fmt.Fprintln(cmd.ErrOrStderr(),
					"The three control-plane nodes need a shared address.\n"+
						"Fill in spec.virtualIP.address with a free address in their subnet,\n"+
						"or replace virtualIP with loadBalancer: HOST[:PORT].")
			}
			if path != "-" {
				fmt.Fprintf(cmd.ErrOrStderr(), "To build the cluster: %s pool apply -f %s\n", self, path)
			}
			return nil
		},
	}
	cmd.Flags().StringVarP(&path, "file", "f", poolfile.DefaultPath, `the file to write, or "-" for standard output`)
	cmd.Flags().StringVar(&starter.VirtualIP, "virtual-ip", "", "a free address in the control-plane nodes' subnet, at which the API is to answer")
	cmd.Flags().StringVar(&starter.LoadBalancer, "load-balancer", "", "host[:port] of your own balancer in front of the control-plane nodes")
	return cmd
}

// createPoolFile makes a file that only its owner can read, since Secrets may be added to it.
func createPoolFile(path string, data []byte) error {
	err := poolfile.Create(path, data, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists; edit it, or name another file with -f", path)
	}
	return err
}
