package testhost

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/pool/testhost/standin"
)

const (
	requiredVariable   = "BERTH_TEST_HOSTS"
	kubernetesVariable = "BERTH_TEST_KUBERNETES"
	// isolatedVariable tells the test binary that it has started itself.
	isolatedVariable = "BERTH_TEST_ISOLATED"

	systemPath = "/usr/sbin:/usr/bin:/sbin:/bin"
	hostPath   = "/usr/local/sbin:/usr/local/bin:" + systemPath
)

var (
	systemPrograms = []string{
		"/usr/sbin/sshd", "/usr/bin/sudo", keepalivedProgram, ipProgram, nsenterProgram, "/usr/bin/setpriv", "/usr/sbin/pivot_root", "/usr/sbin/chpasswd",
	}
	// The kubelet is left out, so that no host can run it.
	kubernetesPrograms = []string{"kubeadm", "kubectl", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}

	// unavailable says why this process cannot have hosts. It is nil only inside the namespaces.
	unavailable = errors.New("TestMain does not call testhost.Main")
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
		if unavailable = checkPrerequisites(); unavailable == nil {
			unavailable = runIsolated()
		}
	case os.Getpid() != 1:
		unavailable = errors.New("a test started this process")
	default:
		if unavailable = settle(); unavailable == nil {
			unavailable = ip("link set lo up")
		}
	}
	os.Exit(m.Run())
}

func checkPrerequisites() error {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return errors.New("they need root on Linux")
	}
	if !filepath.IsAbs(os.Getenv(kubernetesVariable)) {
		return fmt.Errorf("%s must be the absolute path of a folder with %s", kubernetesVariable, strings.Join(kubernetesPrograms, ", "))
	}
	var missing []error
	for _, program := range systemPrograms {
		_, err := exec.LookPath(program)
		missing = append(missing, err)
	}
	for _, name := range kubernetesPrograms {
		_, err := exec.LookPath(kubernetesProgram(name))
		missing = append(missing, err)
	}
	return errors.Join(missing...)
}

func kubernetesProgram(name string) string { return filepath.Join(os.Getenv(kubernetesVariable), name) }

// runIsolated starts this binary again and exits as it does. It returns only if that cannot start.
func runIsolated() error {
	// The kernel ends the child with the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = newNamespaces()
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("make namespaces: %w", err)
	}
	if err := cmd.Wait(); err != nil {
		os.Exit(max(1, cmd.ProcessState.ExitCode()))
	}
	os.Exit(0)
	return nil
}

func requireHosts(tb testing.TB) {
	tb.Helper()
	switch {
	case unavailable == nil:
	case os.Getenv(requiredVariable) == "1":
		tb.Fatalf("%s=1, but there are no test hosts: %v", requiredVariable, unavailable)
	default:
		tb.Skipf("no test hosts: %v", unavailable)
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
