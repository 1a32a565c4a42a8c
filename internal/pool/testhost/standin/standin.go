// Package standin has the programs that play systemd, the kubelet, ctr and parts of kubeadm on a test host.
// They write to system folders, so they refuse to run anywhere else. Package testhost says how far each
// one goes.
package standin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

const (
	// Command starts the stand-in whose name follows it, on a host.
	Command = self + " " + marker
	// Program is the test binary, on a host.
	Program = self

	marker = "testhost-stand-in"

	programsDir = "/testhost/programs/"
	self        = programsDir + "stand-in"
	logsDir     = "/testhost/state/logs/"
	hostPath    = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// thrift is the environment of Go programs on a host. Dozens share a few cores, where threads that look for work
// and frequent collections cost more than they save.
var thrift = []string{"GOMAXPROCS=1", "GOGC=300"}

// Dispatch runs a stand-in and exits, if this process was started for that. Otherwise it returns.
func Dispatch() {
	if len(os.Args) < 3 || os.Args[1] != marker {
		return
	}
	os.Args = os.Args[2:]
	if err := run(context.Background(), os.Args[0], os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(ctx context.Context, name string, args []string) error {
	if !exists(self) {
		return errors.New("stand-ins run only on a test host")
	}
	switch name {
	case "etcd":
		etcdmain.Main(os.Args)
		return nil
	case "import-images":
		return importImages(os.Stdin)
	case "kubeadm":
		return kubeadm(ctx, release(args[0]), args[1:])
	case "kubelet":
		return kubelet(ctx, release(args[0]), parseFlags(args[1:]))
	case "run-container":
		return runContainer(args)
	case "start-unit":
		return startUnit(args[0])
	case "stop-node":
		return stopNode()
	}
	return fmt.Errorf("there is no stand-in %q", name)
}

// A release is a version of Kubernetes, without a leading v.
type release string

func (r release) program(name string) string { return programsDir + string(r) + "/" + name }

func (r release) is(minor string) bool { return strings.HasPrefix(string(r), minor+".") }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// await tries until there is no error, and otherwise returns the last one.
func await(ctx context.Context, timeout time.Duration, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("after %s: %w", timeout, err)
		case <-time.After(250 * time.Millisecond):
		}
	}
}
