package poolfile

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// isBefore reports whether a version or tag is older than a release. A tag that is no version is before nothing.
func isBefore(tag, release string) bool {
	parsed, err := version.ParseGeneric(tag)
	return err == nil && parsed.LessThan(version.MustParseGeneric(release))
}

// isFrom is the opposite of [isBefore] for a version, and false for any other tag.
func isFrom(tag, release string) bool {
	parsed, err := version.ParseGeneric(tag)
	return err == nil && parsed.AtLeast(version.MustParseGeneric(release))
}

// checkVersionsGoTogether refuses only what does not start. An upgrade's detours through other releases of etcd pass.
func (v *validator) checkVersionsGoTogether() {
	const etcdField = "spec.versions.etcd"
	versions, oldest, newest := &v.spec.Versions, v.minors[0], v.minors[len(v.minors)-1]
	switch {
	case isBefore(versions.Etcd, "3.5.11"):
		v.report(etcdField, "must be 3.5.11 or later, which answers the probes that kubeadm gives it")
	case isBefore(versions.Etcd, "3.6") && isFrom(oldest, "1.36"):
		v.report(etcdField, "must be 3.6 or later, since kubeadm %s starts etcd with flags that 3.5 does not have", oldest)
	case isFrom(versions.Etcd, "3.7") && isBefore(newest, "1.34"):
		v.report(etcdField, "must be 3.5 or 3.6, since kubeadm %s starts etcd with flags that 3.7 no longer has", newest)
	}
	if isBefore(versions.CNI, "1.0") && v.spec.Network.Plugin == berth.NetworkFlannel {
		v.report("spec.versions.cni", "must be 1.0.0 or later, since flannel's configuration is in version 1.0.0 of the CNI specification")
	}
}

// recommendedContainerd has, for a minor version of Kubernetes, the first release that containerd recommends in each
// of its own minor versions. The last also stands for all later ones. containerd has published nothing for 1.37, whose row is 1.36's.
var recommendedContainerd = map[string][]string{
	"1.33": {"1.7.24", "2.0.4", "2.1.0"},
	"1.34": {"1.7.28", "2.0.6", "2.1.3"},
	"1.35": {"1.7.28", "2.1.5", "2.2.0"},
	"1.36": {"2.2.0"},
	"1.37": {"2.2.0"},
}

// warnOfVersions names the versions that may well work, but that their makers do not support together.
func (s *source) warnOfVersions(spec *berth.PoolSpec) {
	versions, kubernetes := &spec.Versions, minorOf(spec.Versions.Kubernetes)
	if firsts := recommendedContainerd[kubernetes]; firsts != nil && versions.Containerd != "" {
		covers := func(first string) bool {
			return minorOf(first) == minorOf(versions.Containerd) && isFrom(versions.Containerd, first)
		}
		if !slices.ContainsFunc(firsts, covers) && isBefore(versions.Containerd, firsts[len(firsts)-1]) {
			s.report("spec.versions.containerd", "%s is not among the releases that containerd recommends for Kubernetes %s, which begin with %s",
				versions.Containerd, kubernetes, oneOf(firsts))
		}
	}
	if isFrom(versions.Etcd, "3.7") && isFrom(kubernetes, "1.34") && isBefore(kubernetes, "1.37") {
		s.report("spec.versions.etcd", "Kubernetes %s comes with etcd 3.6, and etcd cannot go back from %s", kubernetes, minorOf(versions.Etcd))
	}
	if isBefore(versions.Runc, "1.1.12") {
		s.report("spec.versions.runc", "before 1.1.12, runc lets a container reach the host's files (CVE-2024-21626)")
	}
	if isBefore(versions.CNI, "1.0") && spec.Network.Plugin != berth.NetworkFlannel {
		s.report("spec.versions.cni", "before 1.0.0, the plugins refuse a network's configuration that has cniVersion 1.0.0")
	}
	if isBefore(versions.Flannel, "0.26.3") && spec.Network.Plugin == berth.NetworkFlannel {
		s.report("spec.versions.flannel", "flannel moved its images to ghcr.io, where Berth looks for them, with 0.26.3; an earlier one may not be there")
	}
}
