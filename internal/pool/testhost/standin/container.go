package standin

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/etcdutl/v3/etcdutl"
)

// A mount is a folder that a container has under the host's own path.
type mount struct {
	folder   string
	writable bool
}

// runContainer is `ctr run`, for etcdutl alone. That runs on the host's files, so it is given only the
// paths that a container would have too.
func runContainer(args []string) error {
	var mounts []mount
	for len(args) > 1 && strings.HasPrefix(args[0], "-") {
		switch args[0] {
		case "--rm":
			args = args[1:]
		case "--mount":
			m, err := parseMount(args[1])
			if err != nil {
				return fmt.Errorf("--mount %s: %w", args[1], err)
			}
			mounts, args = append(mounts, m), args[2:]
		default:
			return fmt.Errorf("the stand-in for ctr run has no option %s", args[0])
		}
	}
	// Kubernetes' images of 3.5 lack etcdutl, and their etcdctl has its commands for snapshots.
	if len(args) < 3 || !strings.Contains(args[0], "/etcd:") || filepath.Base(args[2]) != map[bool]string{true: "etcdctl", false: "etcdutl"}[strings.Contains(args[0], ":3.5.")] {
		return errors.New("the stand-in for ctr run has only etcdutl in etcd's image, or etcdctl in that of 3.5")
	}
	// Unlike the kubelet, ctr does not complete a name.
	if !imported(args[0]) {
		return fmt.Errorf("image %q: not found", args[0])
	}

	root := &cobra.Command{Use: "etcdutl", SilenceUsage: true, SilenceErrors: true, PersistentPreRunE: func(cmd *cobra.Command, files []string) (err error) {
		for _, file := range files {
			err = errors.Join(err, checkMounted(mounts, file, false))
		}
		if data := cmd.Flag("data-dir"); data != nil {
			wal := cmp.Or(cmd.Flag("wal-dir").Value.String(), data.Value.String())
			err = errors.Join(err, cmp.Or(checkMounted(mounts, data.Value.String(), true), checkMounted(mounts, wal, true)))
		}
		return err
	}}
	// etcdutl's own root command is in a package main.
	root.PersistentFlags().DurationVar(&etcdutl.FlockTimeout, "timeout", 10*time.Second, "")
	root.PersistentFlags().StringVarP(&etcdutl.OutputFormat, "write-out", "w", "simple", "")
	root.AddCommand(etcdutl.NewSnapshotCommand(), etcdutl.NewVersionCommand())
	root.SetArgs(args[3:])
	return root.Execute()
}

func parseMount(text string) (mount, error) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	source, options := fields["src"], strings.Split(fields["options"], ":")
	switch {
	case fields["type"] != "bind" || !slices.Contains(options, "bind") && !slices.Contains(options, "rbind"):
		return mount{}, errors.New("it needs type=bind, and the option bind or rbind")
	case !filepath.IsAbs(source) || source != fields["dst"]:
		return mount{}, errors.New("the stand-in needs one absolute path as both src and dst")
	case !exists(source):
		return mount{}, errors.New("no such file or directory")
	}
	return mount{filepath.Clean(source), !slices.Contains(options, "ro")}, nil
}

func checkMounted(mounts []mount, path string, toWrite bool) error {
	// A later mount covers an earlier one.
	for _, m := range slices.Backward(mounts) {
		if !strings.HasPrefix(filepath.Clean(path)+"/", m.folder+"/") {
			continue
		}
		if toWrite && !m.writable {
			return fmt.Errorf("%s: read-only file system", path)
		}
		return nil
	}
	return fmt.Errorf("%q is in none of the container's mounts", path)
}
