package poolfile

import (
	"regexp"
	"strings"

	"golang.org/x/mod/semver"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// The minor versions of Kubernetes. The oldest can be built, but Berth's controller does not run on it.
const (
	oldestBuilt     = "1.33"
	oldestSupported = "1.34"
	newestSupported = "1.37"
)

// A release is a field of spec.versions that is a version number, where the others are tags of images.
type release struct {
	name    string
	version *string
}

func releases(v *berth.Versions) []release {
	return []release{{"kubernetes", &v.Kubernetes}, {"containerd", &v.Containerd}, {"runc", &v.Runc}, {"cni", &v.CNI}, {"flannel", &v.Flannel}}
}

var tagPattern = regexp.MustCompile(`^\w[\w.-]{0,127}$`)

func (s *source) checkVersions(spec *berth.PoolSpec) {
	for _, r := range releases(&spec.Versions) {
		field, version := child("spec.versions", r.name), "v"+*r.version
		minor := semver.MajorMinor(version)
		switch {
		case *r.version == "":
		case version == minor:
			s.report(field, "%s names no release; write all three numbers, as in %[1]s.0", *r.version)
		case !semver.IsValid(version) || strings.Count(version, ".") < 2:
			s.report(field, "must be a version of three numbers, such as 1.2.3")
		case r.name == "containerd" && minor != "v1.7" && semver.Major(version) != "v2":
			s.report(field, "must be 1.7 or 2.x")
		case r.name != "kubernetes" || minor == "v"+oldestBuilt && spec.Berth.Skip:
		case minor == "v"+oldestBuilt:
			s.report(field, "Berth's controller needs %s or later; to build a cluster of %s without it, set spec.berth.skip", oldestSupported, oldestBuilt)
		case semver.Compare(minor, "v"+oldestSupported) < 0 || semver.Compare(minor, "v"+newestSupported) > 0:
			s.report(field, "must be from %s to %s", oldestSupported, newestSupported)
		}
	}
	for name, tag := range inOrder(map[string]string{"etcd": spec.Versions.Etcd, "keepalived": spec.Versions.Keepalived}) {
		if tag != "" && !tagPattern.MatchString(tag) {
			s.report(child("spec.versions", name), "must be the tag of an image, of letters, digits, _, . and -")
		}
	}
	if etcd := spec.Versions.Etcd; numericPattern.MatchString(etcd) && strings.Count(etcd, ".") < 2 {
		s.report("spec.versions.etcd", "must be the whole tag of etcd's image, such as 3.6.5-0")
	}
}
