package poolfile

import (
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// check reports the mistakes of a pool that has its defaults.
func (l *loader) check() {
	spec := &l.Pool.Spec
	if !isName(l.Pool.Name) {
		l.report("metadata.name", "must be at most %d %s", maxName, nameRule)
	}
	l.checkLogin("spec.ssh", &spec.SSH)
	l.checkCredential("spec.ssh", &spec.SSH)
	l.checkMachines()
	l.checkEndpoint(spec)
	l.checkNetwork(spec)
	l.checkVersions(spec)
	l.checkFlags(spec)
	l.checkKeepalived(spec)
	l.checkKubeadm(&spec.Kubeadm)
	l.checkImages(spec)
	l.checkProxy(&spec.Proxy)
	l.checkCertificates(spec)
	l.checkBackup(&spec.Backup)
	l.readPKI()
	l.readFiles("spec.files", spec.Files)
	l.checkGroups()
	l.checkNoFileIsFolder(spec)
	l.checkContainerd("spec.containerd", spec.Containerd)
	for _, c := range controlPlane(spec) {
		l.checkVolumes(c)
	}
	l.checkPatches()
	l.checkSecurity(spec)
	l.checkRegistryCredentials()
	l.readManifests()
}

// kubeadm's checks have names such as NumCPU, Port-6443 and DirAvailable--var-lib-etcd.
var preflightPattern = regexp.MustCompile(`^\w[\w.-]*$`)

func (s *source) checkKubeadm(kubeadm *berth.Kubeadm) {
	for i, name := range kubeadm.IgnorePreflightErrors {
		if field := item("spec.kubeadm.ignorePreflightErrors", i); !preflightPattern.MatchString(name) {
			s.report(field, "must be the name of one check, such as NumCPU")
		} else if strings.EqualFold(name, "all") && len(kubeadm.IgnorePreflightErrors) > 1 {
			s.report(field, "kubeadm takes all only by itself")
		}
	}
	t := &kubeadm.Timeouts
	for name, timeout := range inOrder(map[string]*metav1.Duration{
		"controlPlaneComponentHealthCheck": t.ControlPlaneComponentHealthCheck, "kubeletHealthCheck": t.KubeletHealthCheck,
		"kubernetesAPICall": t.KubernetesAPICall, "etcdAPICall": t.EtcdAPICall, "tlsBootstrap": t.TLSBootstrap,
		"discovery": t.Discovery, "upgradeManifests": t.UpgradeManifests,
	}) {
		if timeout != nil && timeout.Duration <= 0 {
			s.report(child("spec.kubeadm.timeouts", name), "must be longer than 0s")
		}
	}
}

func (s *source) checkImages(spec *berth.PoolSpec) {
	for field, image := range inOrder(map[string]string{"spec.berth.image": spec.Berth.Image, "spec.keepalived.image": spec.Keepalived.Image}) {
		if _, err := reference.ParseNormalizedNamed(image); image != "" && err != nil {
			s.report(field, "must be an image, such as registry.example.com/team/name:1.2")
		}
	}
	if _, err := reference.ParseNormalizedNamed(spec.ImageRepository + "/pause"); spec.ImageRepository != "" && err != nil {
		s.report("spec.imageRepository", "must be a registry and perhaps a path, such as registry.example.com/k8s, with no scheme or tag")
	}
	for registry, mirrors := range inOrder(spec.RegistryMirrors) {
		// The registry becomes the name of a folder on each host.
		field := entry("spec.registryMirrors", registry)
		if _, _, ok := splitEndpoint(registry); registry != "_default" && (!ok || registry != strings.ToLower(registry)) {
			s.report(field, "the key must be a registry in lower case, such as docker.io or registry.example.com:5000, or _default")
		} else if len(mirrors) == 0 {
			s.report(field, "needs at least one URL")
		}
		for i, mirror := range mirrors {
			if parsed := s.checkURL(item(field, i), mirror, "https", "http"); parsed != nil && parsed.User != nil {
				s.report(item(field, i), "must have no user or password, which containerd would not send")
			}
		}
	}
}

var noProxyPattern = regexp.MustCompile(`^[\w.*:/\[\]-]+$`)

func (s *source) checkProxy(proxy *berth.Proxy) {
	for field, text := range inOrder(map[string]string{"spec.proxy.http": proxy.HTTP, "spec.proxy.https": proxy.HTTPS}) {
		if text != "" {
			s.checkURL(field, text, "http", "https", "socks5", "socks5h")
		}
	}
	for i, name := range proxy.NoProxy {
		if !noProxyPattern.MatchString(name) {
			s.report(item("spec.proxy.noProxy", i), "must be one host, domain or network")
		}
	}
}

func (s *source) checkCertificates(spec *berth.PoolSpec) {
	for i, text := range spec.TrustedCAs {
		if _, err := parseCertificates([]byte(text)); err != nil {
			s.report(item("spec.trustedCAs", i), "%v", err)
		}
	}
	for i, name := range spec.Certificates.ExtraNames {
		if !isHost(strings.TrimPrefix(name, "*.")) {
			s.report(item("spec.certificates.extraNames", i), "must be a DNS name or an IP address, with no port")
		}
	}
}

// inOrder ranges over a map by key, so that problems on one line keep their order from run to run.
func inOrder[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}
