package pulumi_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// folder has Berth's two programs, and the data of the sandbox that all tests share.
var folder string

func TestMain(m *testing.M) {
	if err := withSandbox(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// withSandbox runs the sandbox as a program, so that this module need not require Kubernetes.
func withSandbox(m *testing.M) (err error) {
	if folder, err = os.MkdirTemp("", "berth-pulumi"); err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	if output, err := exec.Command("go", "build", "-C", "../..", "-ldflags=-w", "-o", folder, "./cmd/berth").CombinedOutput(); err != nil {
		return fmt.Errorf("build Berth: %w\n%s", err, output)
	}
	// Go's build cache has the sandbox that the other suites use.
	find := exec.Command("go", "tool", "-C", "../..", "-n", "berth-sandbox")
	find.Stderr = os.Stderr
	built, err := find.Output()
	if err != nil {
		return fmt.Errorf("build the sandbox: %w", err)
	}
	if err := os.Symlink(strings.TrimSpace(string(built)), filepath.Join(folder, "berth-sandbox")); err != nil {
		return err
	}

	sandbox := exec.Command(filepath.Join(folder, "berth-sandbox"), "up", "--dir", filepath.Join(folder, "data"))
	sandbox.Stderr = os.Stderr
	output, err := sandbox.StdoutPipe()
	if err != nil {
		return err
	}
	if err := sandbox.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sandbox.Process.Signal(os.Interrupt), sandbox.Wait()) }()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "Ready") {
			m.Run()
			return nil
		}
	}
	return errors.New("the sandbox ended before it was ready")
}

// call runs one of Berth's programs against the sandbox.
func call(input []byte, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(filepath.Join(folder, program), args...)
	cmd.Env = append(os.Environ(), "HOME="+folder, "KUBECONFIG="+filepath.Join(folder, "data", "kubeconfig"))
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		return output, fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return output, nil
}

func tryKubectl(input []byte, args ...string) ([]byte, error) {
	return call(input, "berth-sandbox", append([]string{"kubectl"}, args...)...)
}

// kubectl returns what a command prints. Its words are separated by spaces.
func kubectl(t *testing.T, command string) string {
	t.Helper()
	output, err := tryKubectl(nil, strings.Fields(command)...)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(output))
}

func create(t *testing.T, manifest string) {
	t.Helper()
	if _, err := tryKubectl([]byte(manifest), "create", "-f", "-"); err != nil {
		t.Fatal(err)
	}
}

// await waits until a field of an object has a value.
func await(t *testing.T, object, field, value string) {
	t.Helper()
	kubectl(t, fmt.Sprintf("wait --timeout=2m --for=create --for=jsonpath={%s}=%s %s", field, value, object))
}
