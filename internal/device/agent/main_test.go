//go:build linux

package agent_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	"github.com/vishvananda/netlink"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-dev/berth/internal/cli"
	"github.com/berth-dev/berth/internal/testsupport/controlplane"
)

var servers = flag.String("servers", "", "a folder with the servers of another Kubernetes, such as 1.34")

// isolated is set once the tests have namespaces of their own.
const isolated = "BERTH_TEST_ISOLATED"

func TestMain(m *testing.M) {
	// Under this name the test binary is the program itself.
	if filepath.Base(os.Args[0]) == "berth" {
		os.Exit(cli.Main())
	}
	if os.Geteuid() == 0 && os.Getenv(isolated) == "" {
		os.Exit(isolate())
	}
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	if os.Getenv(isolated) != "" {
		if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// isolate runs the tests again, where the machine's own interfaces and mounts are out of reach.
func isolate() int {
	// The build may have to download modules, which it could not do there.
	if _, err := controlplane.Executable(); err != nil {
		panic(err)
	}
	self, err := os.Executable()
	if err != nil {
		panic(err)
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdout, os.Stderr, append(os.Environ(), isolated+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		fmt.Fprintln(os.Stderr, "the agent's tests need namespaces of their own:", err)
		return 1
	}
	return cmd.ProcessState.ExitCode()
}
