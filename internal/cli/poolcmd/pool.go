// Package poolcmd has berth pool and the commands below it, with one file for each.
package poolcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/usage"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

// New returns the command pool. Its examples call the program self.
func New(self string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pool",
		Short: "Build and keep a cluster on machines that have only SSH",
		Example: fmt.Sprintf("  %[1]s pool init --virtual-ip 10.0.0.10 10.0.0.11 10.0.0.12 10.0.0.13\n"+
			"  %[1]s pool apply\n  %[1]s pool status", self),
		// cobra suggests commands only at the root.
		SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			} else if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("unknown command %q for %q; did you mean %s?", args[0], cmd.CommandPath(), near[0])
			}
			return cobra.NoArgs(cmd, args)
		},
	}
	cmd.AddCommand(newInit(self), newCheck(self), newSchema(self), newBundle(self), newImport(self),
		newApply(self), newStatus(self), newKubeconfig(self), newReset(self), newLogs(self),
		newBackup(self), newRestore(self), newRecover(self), newRenew(self), newReboot(self))
	return cmd
}

// loadPool reads a pool file, or standard input for "-".
func loadPool(cmd *cobra.Command, self, path string) (*poolfile.File, error) {
	if path == "-" {
		return poolfile.Read("standard input", cmd.InOrStdin())
	}
	file, err := poolfile.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; name a pool file with -f, or write one with: %s pool init HOST", err, self)
	}
	return file, err
}

// noPoolArgs catches a file that is named without -f.
func noPoolArgs(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	} else if _, err := os.Stat(args[0]); err == nil || slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(args[0])) {
		return fmt.Errorf("name the file with -f, as in: %s -f %s", cmd.CommandPath(), args[0])
	}
	return usage.NoArgs(cmd, args)
}

// refuseEmptyFlags catches a script's unset variable, which must not count as a flag left out.
func refuseEmptyFlags(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		flag := cmd.Flag(name)
		values := []string{flag.Value.String()}
		if list, is := flag.Value.(cobra.SliceValue); is {
			values = list.GetSlice()
		}
		if flag.Changed && (len(values) == 0 || slices.Contains(values, "")) {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return nil
}
