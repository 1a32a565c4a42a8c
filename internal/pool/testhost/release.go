package testhost

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// The kubelet is left out, so that no host can run it.
var kubernetesPrograms = []string{"kubeadm", "kubectl", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// A release is a folder with Kubernetes' programs. A host has them in /testhost/programs/VERSION.
type release struct{ folder, version string }

var (
	newerRelease = sync.OnceValues(func() (release, error) { return readRelease(kubernetesVariable) })
	olderRelease = sync.OnceValues(func() (release, error) { return readRelease(olderVariable) })
)

// KubernetesVersion is that of the real programs, without a leading v.
func (n *Network) KubernetesVersion() string {
	n.tb.Helper()
	r, err := newerRelease()
	n.must(err)
	return r.version
}

// OlderKubernetesVersion is that of the programs to upgrade from. Without them it skips the test.
func (n *Network) OlderKubernetesVersion() string {
	n.tb.Helper()
	r, err := olderRelease()
	require(n.tb, "programs of an older Kubernetes", err)
	return r.version
}

// releases returns those that there are.
func releases() (all []release) {
	for _, read := range []func() (release, error){newerRelease, olderRelease} {
		if r, err := read(); err == nil {
			all = append(all, r)
		}
	}
	return all
}

func checkRelease(variable string) error {
	r := release{folder: os.Getenv(variable)}
	if !filepath.IsAbs(r.folder) {
		return fmt.Errorf("%s must be the absolute path of a folder with %s", variable, strings.Join(kubernetesPrograms, ", "))
	}
	var missing []error
	for _, name := range kubernetesPrograms {
		_, err := exec.LookPath(r.program(name))
		missing = append(missing, err)
	}
	return errors.Join(missing...)
}

func readRelease(variable string) (release, error) {
	r := release{folder: os.Getenv(variable)}
	if err := checkRelease(variable); err != nil {
		return r, err
	}
	output, err := r.kubeadm("version", "-o", "short")
	r.version = strings.TrimPrefix(strings.TrimSpace(output), "v")
	return r, err
}

func (r release) program(name string) string { return filepath.Join(r.folder, name) }

func (r release) kubeadm(args ...string) (string, error) {
	output, err := exec.Command(r.program("kubeadm"), args...).Output()
	if err != nil {
		err = fmt.Errorf("kubeadm %s: %w", strings.Join(args, " "), err)
	}
	return string(output), err
}
