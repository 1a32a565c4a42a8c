package supply

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/packaging/image"
)

const (
	upstreamRepository = "registry.k8s.io"
	kubeadmTimeout     = time.Minute
)

// knownTags are kubeadm's choices, for machines that cannot run it. They change in patch releases,
// so nothing follows from one version for another.
var knownTags = map[string]struct{ coreDNS, pause, etcd string }{
	"1.34.3": {"v1.12.1", "3.10.1", "3.6.5-0"},
	"1.37.2": {"v1.14.6", "3.10.2", "3.7.0-0"},
	"1.37.3": {"v1.14.6", "3.10.2", "3.7.0-0"},
}

var controlPlane = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd"}

// A kubeadmChoice has the settings, other than versions, on which kubeadm's images depend. It is
// part of a bundle's index.
type kubeadmChoice struct {
	ImageRepository string `json:"imageRepository"`
	SkipCoreDNS     bool   `json:"skipCoreDNS,omitempty"`
	SkipKubeProxy   bool   `json:"skipKubeProxy,omitempty"`
}

// ImageRepository returns where the images of kubeadm's choice are, and the pause image among them.
func ImageRepository(spec *berth.PoolSpec) string {
	return cmp.Or(spec.ImageRepository, upstreamRepository)
}

func kubeadmChoiceOf(spec *berth.PoolSpec) kubeadmChoice {
	return kubeadmChoice{ImageRepository(spec), spec.Kubeadm.SkipCoreDNS, spec.Kubeadm.SkipKubeProxy}
}

func (k kubeadmChoice) skips(name string) bool {
	base, _ := image.BaseAndTag(name)
	return base == "coredns" && k.SkipCoreDNS || base == "kube-proxy" && k.SkipKubeProxy
}

// needs picks from kubeadm's list.
func (k kubeadmChoice) needs(names []string) ([]need, error) {
	var needs []need
	for _, name := range slices.DeleteFunc(names, k.skips) {
		full, err := image.FullName(name)
		if err != nil {
			return nil, err
		}
		base, _ := image.BaseAndTag(full)
		needs = append(needs, need{Image{Name: full, MastersOnly: slices.Contains(controlPlane, base)}, forKubeadm})
	}
	return needs, nil
}

// known returns what kubeadm would list, or nil if only kubeadm can tell.
func (k kubeadmChoice) known(versions berth.Versions) []string {
	tags, ok := knownTags[versions.Kubernetes]
	if !ok {
		return nil
	}
	own, coreDNS := ":v"+versions.Kubernetes, "coredns:"+tags.coreDNS
	if k.ImageRepository == upstreamRepository {
		coreDNS = "coredns/" + coreDNS
	}
	names := []string{"kube-apiserver" + own, "kube-controller-manager" + own, "kube-scheduler" + own, "kube-proxy" + own,
		coreDNS, "pause:" + tags.pause, "etcd:" + cmp.Or(versions.Etcd, tags.etcd)}
	for i, name := range names {
		names[i] = k.ImageRepository + "/" + name
	}
	return names
}

// A kubeadm is one that this machine may be able to run. Nothing that it is asked changes the machine.
type kubeadm struct{ path, scratch string }

// newKubeadm copies a program that is not marked executable, as one from a browser is not.
func newKubeadm(p program, scratch string) (kubeadm, error) {
	path, err := filepath.Abs(p.path)
	if err != nil {
		return kubeadm{}, err
	}
	if _, err := exec.LookPath(path); err == nil {
		return kubeadm{path, scratch}, nil
	}
	k := kubeadm{filepath.Join(scratch, p.name), scratch}
	return k, replace(k.path, func(w io.Writer) error { return copyFile(w, path) })
}

// version returns "" if kubeadm does not tell.
func (k kubeadm) version(ctx context.Context) string {
	out, err := k.run(ctx, "version", "-o", "short")
	if version := strings.TrimPrefix(strings.TrimSpace(out), "v"); err == nil && versionPattern.MatchString(version) {
		return version
	}
	return ""
}

// The node's name and address are given so that kubeadm does not look at this machine's.
const kubeadmConfig = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: 192.0.2.1
nodeRegistration:
  name: bundle
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v%s
imageRepository: %q
`

func (k kubeadm) images(ctx context.Context, choice kubeadmChoice, versions berth.Versions) ([]string, error) {
	config := fmt.Appendf(nil, kubeadmConfig, versions.Kubernetes, choice.ImageRepository)
	if versions.Etcd != "" {
		config = fmt.Appendf(config, "etcd:\n  local:\n    imageTag: %q\n", versions.Etcd)
	}
	path := filepath.Join(k.scratch, "kubeadm.yaml")
	if err := os.WriteFile(path, config, 0o600); err != nil {
		return nil, err
	}
	out, err := k.run(ctx, "config", "images", "list", "--config", path)
	if err != nil {
		return nil, err
	}
	names := strings.Fields(out)
	if len(names) == 0 {
		return nil, errors.New("kubeadm listed none")
	}
	return names, nil
}

var errNotStarted = errors.New("it does not start on this machine")

func (k kubeadm) run(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, kubeadmTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, k.path, args...)
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	out, err := cmd.Output()
	switch {
	case err == nil:
		return string(out), nil
	case cmd.Process == nil:
		return "", fmt.Errorf("%w (%w)", errNotStarted, err)
	default:
		return "", fmt.Errorf("kubeadm ended with %w: %s", err, cmp.Or(strings.Join(strings.Fields(stderr.String()), " "), "it gave no reason"))
	}
}
