package poolcmd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/pool/cctl"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/text/manifest"
)

func newImport(self string) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "import STATE",
		Short: "Write a pool file from a state file of cctl",
		Long: `Import reads a state file of Platform9's cctl, of any version, or standard input for "-". It writes a pool
file with the hosts, networks and settings and, beside it, a file with the SSH key and the CAs that only you
can read. It lists what it could not carry over. It replaces no file and contacts no host.

The pool is for a new cluster on those hosts. A cluster that cctl built cannot be taken over while it runs.`,
		Example: fmt.Sprintf("  %[1]s pool import cctl-state.yaml\n"+
			"  sudo cat /etc/cctl-state.yaml | %[1]s pool import - -f lab.yaml", self),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf(`name one state file, or "-" for standard input, as in: %s pool import /etc/cctl-state.yaml`, self)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if path == "" || path == manifest.Stdin {
				return errors.New("-f must name a file, since the Secrets are written beside it")
			}
			result, err := readCctlState(self, args[0], cmd.InOrStdin())
			if err != nil {
				return err
			}
			secretsPath, err := result.Write(path)
			if failed, found := errors.AsType[*fs.PathError](err); found && errors.Is(failed, fs.ErrExist) {
				return fmt.Errorf("%s exists, so nothing was written; move it away, or name another pool file with -f", failed.Path)
			} else if err != nil {
				return err
			}
			printImport(cmd.OutOrStdout(), result, path, secretsPath)
			file, err := poolfile.Load(path)
			if err != nil {
				return fmt.Errorf("the pool is written, but cannot be applied until you fix this:\n%w", err)
			}
			if err := file.Validate(""); err != nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Fix this first, or apply will refuse the pool:\n%v\n", err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Then run: %s pool apply -f %s\n", self, display.Plain(path))
			return nil
		},
	}
	cmd.Flags().StringVarP(&path, "file", "f", poolfile.DefaultPath, "the pool file to write")
	return cmd
}

func readCctlState(self, path string, stdin io.Reader) (*cctl.Result, error) {
	if path == manifest.Stdin {
		return cctl.Import("standard input", stdin, time.Now())
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w; cctl let only its owner read it, so try: sudo cat %s | %s pool import -", err, path, self)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return cctl.Import(path, file, time.Now())
}

func printImport(w io.Writer, result *cctl.Result, path, secretsPath string) {
	fmt.Fprintf(w, "Wrote %s.\n", display.Plain(path))
	if secretsPath != "" {
		fmt.Fprintf(w, "Wrote %s, which holds private keys: keep it out of version control.\n", display.Plain(secretsPath))
	}
	section := func(title string, notes []cctl.Note) {
		if len(notes) > 0 {
			fmt.Fprintf(w, "\n%s:\n", title)
		}
		for _, note := range notes {
			fmt.Fprintln(w, "  -", display.Plain(note.String()))
		}
	}
	section("Not carried over", result.Dropped)
	section("To check", result.Check)
	fmt.Fprint(w, `
A cluster that cctl built cannot be taken over while it runs: this pool builds a new, empty one.
Save your workloads and their data, and take the hosts out of the old cluster or install them anew.
`)
}
