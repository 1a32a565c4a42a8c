package devicecmd

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/device/convert"
	"github.com/berth-dev/berth/internal/text/manifest"
)

// NewConvert returns the command convert. Its examples call the program self.
func NewConvert(self string) *cobra.Command {
	return &cobra.Command{
		Use:   "convert PATH...",
		Short: "Convert manifests of older versions of resource.k8s.io to v1",
		Long: `Convert reads files, folders or, for "-", standard input, and prints them with the DeviceClasses,
DeviceTaintRules, ResourceClaims, ResourceClaimTemplates and ResourceSlices of v1alpha3, v1beta1 and v1beta2
turned into v1. Other objects pass through, and so do placeholders for a later step to fill in. What has no
successor is reported on standard error. It needs no cluster.`,
		Example: fmt.Sprintf("  %[1]s convert old/ > new.yaml\n  helm template ./chart | %[1]s convert - | kubectl apply -f -", self),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf(`name files, folders or "-" for standard input, as in: %s convert old/`, self)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			documents, err := manifest.Read(paths, cmd.InOrStdin())
			if err != nil {
				return err
			}
			documents, notes, err := convert.ToV1(documents)
			if err != nil {
				return err
			}
			text, err := manifest.Format(documents)
			if err != nil {
				return err
			}
			display.Warn(cmd, notes)
			_, err = io.WriteString(cmd.OutOrStdout(), text)
			return err
		},
	}
}
