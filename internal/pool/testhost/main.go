package testhost

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/pool/testhost/standin"
)

const (
	requiredVariable   = "BERTH_TEST_HOSTS"
	kubernetesVariable = "BERTH_TEST_KUBERNETES"
	olderVariable      = "BERTH_TEST_OLDER_KUBERNETES"
	// isolatedVariable tells the test binary that it has started itself.
	isolatedVariable = "BERTH_TEST_ISOLATED"

	systemPath = "/usr/sbin:/usr/bin:/sbin:/bin"
	hostPath   = "/usr/local/sbin:/usr/local/bin:" + systemPath
)

var (
	systemPrograms = []string{
		"/usr/sbin/sshd", "/usr/bin/sudo", keepalivedProgram, ipProgram, nsenterProgram, "/usr/bin/setpriv", "/usr/sbin/pivot_root", "/usr/sbin/chpasswd",
	}

	// errUnavailable says why this process cannot have hosts. It is nil only inside the namespaces.
	errUnavailable = errors.New("TestMain does not call testhost.Main")
)

const (
	ipProgram         = "/usr/sbin/ip"
	keepalivedProgram = "/usr/sbin/keepalived"
	nsenterProgram    = "/usr/bin/nsenter"
)

// Main runs a package's tests and exits. Where hosts can be had, the tests run in new namespaces, with
// no way to the machine's network. On a host, the test binary is the stand-ins.
func Main(m *testing.M) {
	standin.Dispatch()
	switch {
	case os.Getenv(isolatedVariable) == "":
		code, err := runIsolated()
		if err == nil {
			os.Exit(code)
		}
		errUnavailable = err
	case os.Getpid() != 1:
		errUnavailable = errors.New("a test started this process")
	default:
		errUnavailable = settle()
		if errUnavailable == nil {
			errUnavailable = ip("link set lo up")
		}
	}
	os.Exit(m.Run())
}

func checkPrerequisites() error {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return errors.New("they need root on Linux")
	}
	missing := []error{checkRelease(kubernetesVariable)}
	for _, program := range systemPrograms {
		_, err := exec.LookPath(program)
		missing = append(missing, err)
	}
	return errors.Join(missing...)
}

// runIsolated runs this binary again, in new namespaces. With an error, it has not started.
func runIsolated() (exitCode int, _ error) {
	if err := checkPrerequisites(); err != nil {
		return 0, err
	}
	// The kernel ends the child with the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = newNamespaces()
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("make namespaces: %w", err)
	}
	if cmd.Wait() != nil {
		// After a signal the code is -1.
		exitCode = max(1, cmd.ProcessState.ExitCode())
	}
	return exitCode, nil
}

// require skips the test if something is lacking, unless all must be there.
func require(tb testing.TB, what string, lack error) {
	tb.Helper()
	switch {
	case lack == nil:
	case os.Getenv(requiredVariable) == "1":
		tb.Fatalf("%s=1, but there are no %s: %v", requiredVariable, what, lack)
	default:
		tb.Skipf("no %s: %v", what, lack)
	}
}

// ip changes the test's own network.
func ip(commands ...string) error {
	cmd := exec.Command(ipProgram, "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", commands, err, output)
	}
	return nil
}
