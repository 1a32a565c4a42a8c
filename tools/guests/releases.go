package main

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/supply"
)

// A release is a version of Kubernetes, with the programs that a guest runs beside it.
type release struct {
	version string
	// kubernetes is nil where conda-forge has that version.
	kubernetes *source
	// containerd and runc are nil for Debian's.
	containerd, runc *source
	// coreDNS is nil for a pool that skips it.
	coreDNS *source
	etcd    []source
}

var (
	defaults = supply.Defaults()

	// The older one has containerd 1.7, so that both forms of its configuration are run.
	olderRelease = &release{version: "1.33.4", etcd: []source{etcd("3.5.21")}}
	newerRelease = &release{version: "1.34.3", etcd: []source{etcd("3.6.5"), etcdutl("3.6.7")}, containerd: &containerd}
	// defaultRelease is what a pool file gets if it names no version, but for the patch release of containerd.
	defaultRelease = &release{version: defaults.Kubernetes, etcd: []source{etcd("3.7.0"), etcdutl("3.7.0")},
		kubernetes: kubernetes(defaults.Kubernetes), containerd: &containerd, runc: &runc, coreDNS: &coreDNS}

	containerd = source{name: "containerd", module: "github.com/containerd/containerd/v2", version: "2.3.8",
		programs: map[string]string{"containerd": "cmd/containerd", "containerd-shim-runc-v2": "cmd/containerd-shim-runc-v2", "ctr": "cmd/ctr"}}
	runc = source{name: "runc", module: "github.com/opencontainers/runc", version: defaults.Runc,
		programs: map[string]string{"runc": ""}, tags: "seccomp", cgo: true}
	cni = source{name: "cni", module: "github.com/containernetworking/plugins", version: defaults.CNI,
		programs: map[string]string{"bridge": "plugins/main/bridge", "loopback": "plugins/main/loopback", "host-local": "plugins/ipam/host-local", "portmap": "plugins/meta/portmap"}}
	flannel = source{name: "flannel", module: "github.com/flannel-io/flannel", version: defaults.Flannel,
		programs: map[string]string{"flanneld": "", "install-conf": "cmd/install_conf"}, without: []string{"pkg/backend/tencentvpc", "pkg/backend/udp"}}
	// This is flannel's plugin from before it had a repository of its own. The later library gives it CNI 1.0.
	flannelPlugin = source{name: "flannel-plugin", module: "github.com/containernetworking/plugins", version: "0.9.1",
		programs: map[string]string{"flannel": "plugins/meta/flannel"}, with: []string{"github.com/containernetworking/cni v1.1.2"}}
	networkPolicies = source{name: "kube-network-policies", module: "sigs.k8s.io/kube-network-policies", version: "1.1.1",
		programs: map[string]string{"netpol": "cmd/kube-network-policies/standard"}}
	// kubeadm's Corefile uses none of the plugins that are left out.
	coreDNS = source{name: "coredns", module: "github.com/coredns/coredns", version: "1.14.6", programs: map[string]string{"coredns": ""},
		without: []string{"plugin/azure", "plugin/clouddns", "plugin/geoip", "plugin/nomad", "plugin/route53", "plugin/trace"}}
)

func etcd(version string) source {
	return source{name: "etcd", module: "go.etcd.io/etcd/server/v3", version: version, programs: map[string]string{"etcd": ""}}
}

func etcdutl(version string) source {
	return source{name: "etcdutl", module: "go.etcd.io/etcd/etcdutl/v3", version: version, programs: map[string]string{"etcdutl": ""}}
}

// kubernetes sets the version as upstream's build does, since kubeadm and the kubelet act on it.
func kubernetes(version string) *source {
	numbers := strings.Split(version, ".")
	s := &source{name: "kubernetes", module: "k8s.io/kubernetes", version: version, programs: map[string]string{}, staging: "0." + numbers[1] + "." + numbers[2]}
	for _, program := range []string{"kubeadm", "kubectl", "kubelet", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"} {
		s.programs[program] = "cmd/" + program
	}
	for _, in := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		s.variables = append(s.variables, in+".gitVersion=v"+version, in+".gitMajor="+numbers[0], in+".gitMinor="+numbers[1])
	}
	return s
}

// sources returns all that must be built for a release.
func (r *release) sources() []source {
	all := slices.Concat([]source{cni, flannel, flannelPlugin, networkPolicies}, r.etcd)
	for _, s := range []*source{r.kubernetes, r.containerd, r.runc, r.coreDNS} {
		if s != nil {
			all = append(all, *s)
		}
	}
	return all
}

// provide builds or installs a release's programs.
func (w workFolder) provide(ctx context.Context, r *release) error {
	for _, s := range r.sources() {
		if err := w.once(s.folder(), "", func(folder string) error { return s.build(ctx, folder) }); err != nil {
			return err
		}
	}
	if r.kubernetes != nil {
		return nil
	}
	return w.once(r.condaFolder(), "", func(folder string) error {
		return run(exec.CommandContext(ctx, "micromamba", "create", "-qy", "-p", filepath.Join(folder, "env"), "-c", "conda-forge",
			"kubernetes-node="+r.version, "kubernetes-server="+r.version, "kubernetes-client="+r.version))
	})
}

func (r *release) condaFolder() string { return "kubernetes-" + r.version }

// kubernetes returns the file of one of a release's own programs, such as kubeadm.
func (w workFolder) kubernetes(r *release, program string) string {
	if r.kubernetes != nil {
		return w.path(r.kubernetes.folder(), program)
	}
	return w.path(r.condaFolder(), "env", "bin", program)
}
