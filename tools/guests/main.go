// Command guests runs Berth's pool and agent on whole machines that QEMU emulates, with a real systemd,
// kubelet and containerd. It builds all that it needs, and leaves nothing running.
// docs/development/pool-guests.md says what it needs and what each step proves.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// insideVariable names the work folder to a run of this program that is already in its namespaces.
const insideVariable = "BERTH_GUESTS_INSIDE"

var tools = []string{"go", "debootstrap", "chroot", "mke2fs", "micromamba", "ip", "setpriv", "unshare", "ssh", "ssh-keygen", "gcc", "pkg-config"}

type options struct {
	folder        string
	hold, prepare bool
}

func main() {
	var o options
	cmd := &cobra.Command{
		Use:   "go run ./tools/guests [STEP...]",
		Short: "Run the pool and the agent on emulated machines",
		Long:  "Runs the named steps and those that they go on from, or else all:\n\n" + describeSteps(),
		RunE: func(cmd *cobra.Command, names []string) error {
			if folder := os.Getenv(insideVariable); folder != "" {
				return play(cmd.Context(), workFolder(folder), names, o.hold)
			}
			return o.run(cmd.Context(), names)
		},
		SilenceUsage: true, DisableFlagsInUseLine: true,
	}
	cmd.Flags().StringVar(&o.folder, "keep", "", "a `folder` of its own, in which to keep the guests' image, the programs and the logs for the next run")
	cmd.Flags().BoolVar(&o.hold, "hold", false, "after the last step or a failure, leave the guests on until Ctrl-C")
	cmd.Flags().BoolVar(&o.prepare, "prepare", false, "only build what the steps need into the folder of --keep, and boot no guest")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := cmd.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func (o options) run(ctx context.Context, names []string) (err error) {
	if names, err = withEarlierSteps(names); err != nil {
		return err
	}
	if err := checkMachine(); err != nil {
		return err
	}
	if o.folder == "" && o.prepare {
		return errors.New("--prepare needs --keep, or what it builds would be deleted")
	}
	if o.folder == "" {
		// Not the temporary folder, which may be in memory.
		if o.folder, err = os.MkdirTemp("/var/tmp", "berth-guests-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(o.folder)) }()
	}
	folder, err := filepath.Abs(o.folder)
	if err != nil {
		return err
	}
	work := workFolder(folder)
	lock, err := work.claim()
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := work.prepare(ctx, releasesOf(names)); err != nil || o.prepare {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// The guests can reach nothing but this program, and end with it.
	inside := isolated(ctx, append([]string{"--net", self, fmt.Sprint("--hold=", o.hold)}, names...)...)
	inside.Env = append(os.Environ(), insideVariable+"="+folder)
	inside.Stdout, inside.Stderr = os.Stdout, os.Stderr
	if err := inside.Run(); ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return fmt.Errorf("the steps did not all pass: %w", err)
	}
	return nil
}

func checkMachine() error {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" || os.Geteuid() != 0 {
		return errors.New("it needs root on Linux on amd64")
	}
	var missing []string
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil {
			missing = append(missing, tool)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("these are not on the PATH: %s; docs/development/pool-guests.md names their packages", strings.Join(missing, ", "))
	}
	return nil
}
