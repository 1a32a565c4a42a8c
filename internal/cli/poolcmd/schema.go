package poolcmd

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/usage"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func newSchema(self string) *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the pool file's JSON Schema, for editors",
		Long: `Schema prints a JSON Schema with which an editor completes, explains and checks the fields of a pool file.
For editors that use the YAML language server, save it beside the pool file and begin that with the line

  # yaml-language-server: $schema=pool.schema.json`,
		Example:           fmt.Sprintf("  %s pool schema > pool.schema.json", self),
		Args:              usage.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), poolfile.Schema)
			return err
		},
	}
}
