package poolcmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/backup"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func newBackup(self string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup",
		Short: "Write a pool's cluster to one encrypted file",
		Long: `Backup writes a snapshot of etcd, the cluster's CAs and keys, and the pool file with its sources and manifests to
one file, and reads that back before it gives it its name. It changes nothing on the hosts, and holds no data of volumes.

The file is encrypted with age: to the recipients of the flags or of spec.backup, or else with a passphrase.`,
		Example: fmt.Sprintf("  %[1]s pool backup\n  %[1]s pool backup -R ~/.ssh/id_ed25519.pub -o lab.tar.gz.age", self),
	}
	access, change, sealing := newPoolAccess(cmd, self), newPoolPlan(cmd), newSealFlags(cmd)
	cmd.Flags().StringVarP(&change.BackupPath, "output", "o", "",
		"the file to write, which must be new; by default one named after the pool and the time, in spec.backup.folder")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("output") {
			if err := checkNewFile(change.BackupPath); err != nil {
				return err
			}
		}
		return access.with(cmd, func(p *pool.Pool, file *poolfile.File, console *prompt.Console) error {
			if err := sealing.check(file); err != nil {
				return err
			}
			change.Seal = func() (backup.Seal, error) { return sealing.seal(file, console) }
			return change.do(console, func(options pool.Options) (pool.Result, error) { return p.Backup(cmd.Context(), options) },
				func(pool.Result) string {
					return "Keep it away from the hosts. Whoever can read it can do anything in the cluster."
				})
		})
	}
	return cmd
}

// checkNewFile spares the wait for the hosts.
func checkNewFile(path string) error {
	if path == "" || path == "-" {
		return errors.New("--output needs the name of a file, since a backup is read back to verify it")
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder; name a file in it, or set spec.backup.folder", path)
	} else if err == nil {
		return fmt.Errorf("%s exists, and a backup replaces no file", path)
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("cannot write %s: its folder: %w", path, errors.Unwrap(err))
	}
	return nil
}
