package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
)

const (
	modulePath     = "github.com/berth-dev/berth"
	defaultName    = "ghcr.io/berth-dev/berth"
	defaultArchive = "berth-image.tar"
)

type options struct {
	archive, name, push, version string
	platforms                    []string
}

// newCommand builds images of the main package with this import path.
func newCommand(program string) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:           "image",
		Short:         "Build Berth's container image, without Docker",
		Example:       "  go run ./tools/image --push registry.example.com/berth\n  go run ./tools/image --platform linux/amd64 --archive berth.tar",
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// As from a script's unset variable, which must not pass for the default.
			for _, flag := range []string{"archive", "name", "push", "version"} {
				if f := cmd.Flag(flag); f.Changed && f.Value.String() == "" {
					return fmt.Errorf("--%s is empty", flag)
				}
			}
			if o.archive == "" && o.push == "" {
				o.archive = defaultArchive
			}
			if o.archive == "" && o.name != "" {
				return errors.New("--name names the image in an archive, so with --push it needs --archive")
			}
			return o.run(cmd.Context(), program, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().StringVar(&o.archive, "archive", "", "write an OCI archive to this `file` (default "+defaultArchive+", without --push)")
	cmd.Flags().StringVar(&o.name, "name", "", "the image's `reference` in the archive (default "+defaultName+":VERSION)")
	cmd.Flags().StringVar(&o.push, "push", "", "push to this `reference` with Docker's credentials, and print it with its digest; the default tag is the version")
	cmd.Flags().StringVar(&o.version, "version", "", "the `version` that the program reports (default from git)")
	cmd.Flags().StringSliceVar(&o.platforms, "platform", supportedPlatforms, "the `platforms` to build for")
	return cmd
}

// run checks all that it can before the build, which takes minutes.
func (o options) run(ctx context.Context, program string, out, log io.Writer) error {
	platforms, err := parsePlatforms(o.platforms)
	if err != nil {
		return fmt.Errorf("--platform: %w", err)
	}
	version, err := chooseVersion(ctx, o.version)
	if err != nil {
		return err
	}
	var file *archive
	if o.archive != "" {
		if file, err = newArchive(o.archive, o.name, version); err != nil {
			return err
		}
	}
	var target *destination
	if o.push != "" {
		if target, err = newDestination(ctx, o.push, version); err != nil {
			return fmt.Errorf("--push %s: %w", o.push, err)
		}
	}

	dir, err := os.MkdirTemp("", "berth-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	index, err := builder{program: program, version: version, dir: dir, log: log}.index(ctx, platforms)
	if err != nil {
		return err
	}

	if file != nil {
		if err := file.write(index, dir); err != nil {
			return fmt.Errorf("writing %s: %w", file.path, err)
		}
		fmt.Fprintf(log, "Wrote %s to %s.\n", file.name, file.path)
	}
	if target != nil {
		pinned, err := target.push(ctx, index)
		if err != nil {
			return fmt.Errorf("pushing %s: %w", target.tag, err)
		}
		fmt.Fprintln(out, pinned)
	}
	return nil
}
