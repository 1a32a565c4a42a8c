package poolcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/interrupt"
	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/backup"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func newRestore(self string) *cobra.Command {
	var (
		folder       string
		fileSettings bool
	)
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Bring a backup's cluster back, on the same hosts or on blank ones",
		Long: `Restore verifies the whole backup before it contacts a host. It then starts the cluster from it on the first
control-plane node of the pool file, and joins the other machines. What the control-plane nodes had is set aside
on them, and workers that still fit the cluster keep running. Hosts that are not in the pool file are not touched.

If there is no pool file, it uses the one in the backup.`,
		Example: fmt.Sprintf("  %[1]s pool restore lab.tar.gz.age -i key.txt --dry-run\n"+
			"  %[1]s pool restore lab.tar.gz.age -i key.txt\n  %[1]s pool restore lab.tar.gz.age --unpack lab", self),
	}
	access, change, supply, keying := newPoolAccess(cmd, self), newPoolChange(cmd), newPoolSupply(cmd), newKeyFlags(cmd)
	cmd.Flags().StringVar(&folder, "unpack", "", "only write the backup's files, in plain text, into this new folder")
	cmd.Flags().BoolVar(&fileSettings, "file-settings", false,
		"give Kubernetes' components the pool file's settings, and not those of the backup")
	cmd.ValidArgsFunction = nil
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) != 1:
			return fmt.Errorf("%s takes one backup file, and was given %d", cmd.CommandPath(), len(args))
		case folder != "" && change.DryRun:
			return errors.New("--unpack has no dry run, since it touches no host; leave out one of the two")
		}
		return refuseEmptyFlags(cmd, "unpack")
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		screen := prompt.For(cmd)
		keys, err := keying.keys(screen)
		if err != nil {
			return err
		}
		from, err := backup.Open(cmd.Context(), args[0], keys)
		if err != nil {
			return err
		}
		screen.Say(fmt.Sprintf("Verified the backup %s of the pool %s: Kubernetes %s, taken from %s at %s.",
			from.ID, from.Pool, from.Versions.Kubernetes, from.Machine, from.Created.UTC().Format(time.RFC3339)))
		if folder != "" {
			interrupt.MustCleanUp(cmd.Context()) // no half of a backup may be left in plain text
			return unpackBackup(cmd.Context(), from, folder, screen)
		}
		file, err := poolToRestore(cmd, access, from, screen)
		if err != nil {
			return err
		}
		spec := &pool.Kept(from).Rewind(file.Pool).Spec
		source, err := supply.open(spec)
		if err != nil {
			return fmt.Errorf("the backup needs Kubernetes %s and etcd %s, whatever the pool file says, and so a bundle of those.\n%w",
				spec.Versions.Kubernetes, cmp.Or(spec.Versions.Etcd, from.Versions.Etcd), err)
		}
		defer source.Close()
		return access.withFile(file, screen, func(p *pool.Pool, _ *poolfile.File, console *prompt.Console) error {
			return change.do(console, func(options pool.Options) (pool.Result, error) {
				return p.Restore(cmd.Context(), from, fileSettings, source, options)
			},
				func(result pool.Result) string {
					next := "To use it"
					if !hasPoolFile(cmd, access) {
						next = "To use it, write out its pool file with --unpack, and run beside that"
					}
					return fmt.Sprintf("The cluster is restored, with its API at %s. %s:\n%s", result.Last.Pool.Endpoint, next,
						access.kubeconfigHint())
				})
		})
	}
	return cmd
}

func unpackBackup(ctx context.Context, from *backup.Backup, folder string, console *prompt.Console) error {
	files, err := poolfile.Unpacked(&from.Contents)
	if err != nil {
		return err
	}
	if err := from.Unpack(ctx, folder, files); err != nil {
		return err
	}
	console.Say("Its files are in " + folder + ", with the cluster's keys and Secrets in plain text.")
	if files[poolfile.OriginalPool] != nil {
		console.Say("The paths in its " + backup.UnpackedPool + " were changed to lead into that folder. " + poolfile.OriginalPool +
			" has the file as it was.")
	}
	return nil
}

func hasPoolFile(cmd *cobra.Command, access *poolAccess) bool {
	_, err := os.Lstat(access.path)
	return cmd.Flags().Changed("file") || !errors.Is(err, fs.ErrNotExist)
}

func poolToRestore(cmd *cobra.Command, access *poolAccess, from *backup.Backup, console *prompt.Console) (*poolfile.File, error) {
	if hasPoolFile(cmd, access) {
		return loadPool(cmd, access.self, access.path)
	}
	console.Say("There is no " + access.path + " here, so the one in the backup is used. --unpack writes it out.")
	return poolfile.ParseKept("the backup's "+access.path, from.PoolFile, from.SecretsFile, from.LocalFiles)
}
