package poolfile

import (
	"cmp"
	"net/netip"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/poolfile/kubenames"
)

// ComponentSettings is the name under which kubeadm.ignorePreflightErrors passes over what [File.Validate] knows of
// the components. A release that is newer than Berth may take a flag or a value that Berth has not heard of.
const ComponentSettings = "ComponentSettings"

// A validator looks for what would fail on the hosts.
type validator struct {
	*source
	spec *berth.PoolSpec
	// minors are the versions of Kubernetes that the pool may run, such as 1.36. A setting passes if any of them takes it.
	minors []string
}

// Validate returns, as [Problems], the settings that would fail on the hosts. Commands that build or change a cluster
// call it. Loading does not, so that a running cluster can always be inspected, backed up, restored and reset.
//
// kubernetes is the version that the pool will run if its file names none. If that is not known either, a setting
// passes if any supported version takes it.
func (f *File) Validate(kubernetes string) error {
	var problems Problems
	spec := &f.Pool.Spec
	v := &validator{source: f.document.reportingTo(&problems), spec: spec, minors: kubenames.Supported().Minors}
	if minor := minorOf(cmp.Or(spec.Versions.Kubernetes, kubernetes)); slices.Contains(v.minors, minor) {
		v.minors = []string{minor}
	}
	v.checkVirtualIP()
	v.checkGroupMembers()
	v.checkNamedFiles()
	if !skipsComponentSettings(spec) {
		v.checkFlagsAreKnown()
		v.checkKubelets()
		v.checkKubeProxy()
		v.checkBackend()
		v.checkVersionsGoTogether()
		for _, mistake := range f.containerdMistakes {
			v.report(mistake.Field, "%s", mistake.Message)
		}
	}
	if len(problems) > 0 {
		return problems.sorted(v.file)
	}
	return nil
}

func skipsComponentSettings(spec *berth.PoolSpec) bool {
	return slices.ContainsFunc(spec.Kubeadm.IgnorePreflightErrors, func(name string) bool { return strings.EqualFold(name, ComponentSettings) })
}

// minorOf returns 1.36 for 1.36.2, and nothing for what is no version.
func minorOf(version string) string {
	return strings.TrimPrefix(semver.MajorMinor("v"+strings.TrimPrefix(version, "v")), "v")
}

// checkChoice reports a value that is not one of some choices. An empty one stands for the component's default.
func (s *source) checkChoice(field, value string, choices ...string) {
	if value != "" && !slices.Contains(choices, value) {
		s.report(field, "must be %s%s", oneOf(choices), suggest(value, choices))
	}
}

// oneOf returns "a, b or c".
func oneOf(choices []string) string {
	last := len(choices) - 1
	if last == 0 {
		return choices[0]
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}

func asStrings[T ~string](values []T) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return texts
}

// checkVirtualIP refuses the addresses that no host can have, whatever its subnet. Loading has refused the others.
func (v *validator) checkVirtualIP() {
	switch address := VirtualIP(v.spec); {
	case netip.MustParsePrefix("0.0.0.0/8").Contains(address):
		v.report(vipField, "%s is in 0.0.0.0/8, which is not for hosts; use a free address in the control-plane nodes' subnet", address)
	case address.Is6() && netip.PrefixFrom(address, 64).Masked().Addr() == address:
		v.report(vipField, "%s is the address of a subnet, at which its routers answer; use a free address in it", address)
	}
}

func (v *validator) checkNamedFiles() {
	for _, c := range controlPlane(v.spec) {
		for _, file := range c.unprovidedFiles(v.spec) {
			if !path.IsAbs(file.Path) {
				v.report(c.flagField(file.Flag), "must name a file by its absolute path")
				continue
			}
			v.report(c.flagField(file.Flag), "nothing provides %s to %s; give it to every control-plane node with spec.files or, if they have it already, mount it with spec.kubeadm.extraVolumes.%s",
				file.Path, c.program, c.name)
		}
		if c.program == berth.PatchAPIServer {
			v.checkAuditLog(c)
		}
	}
}
