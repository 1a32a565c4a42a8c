package poolfile

import (
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// findWarnings returns what is probably not meant in a valid pool, though it can be built.
func (f *File) findWarnings(ofContainerd Problems) Problems {
	var warnings Problems
	s, spec := f.document.reportingTo(&warnings), &f.Pool.Spec
	if countMasters(spec.Machines) == 2 {
		s.report(machinesField, "with two control-plane nodes, the loss of either stops the cluster, since etcd needs a majority; use one or three")
	}
	if spec.Proxy.HTTP != "" && spec.Proxy.HTTPS == "" {
		s.report("spec.proxy.http", "images are pulled over HTTPS, and so without this proxy; set spec.proxy.https too")
	}
	flags := spec.KubeAPIServer
	if flags[auditLogFlag] != "" && flags["audit-policy-file"] == "" {
		s.report(entry("spec.kubeAPIServer", auditLogFlag), "the log stays empty without audit-policy-file")
	}
	s.warnOfVirtualIP(spec)
	s.warnOfVersions(spec)
	s.warnOfFilesInPKI(spec)
	warnings = append(warnings, ofContainerd...)
	return warnings.sorted(s.file)
}

// warnOfFilesInPKI finds a slip in a name. kubeadm mounts the whole folder, and the masters may have the file already.
func (s *source) warnOfFilesInPKI(spec *berth.PoolSpec) {
	const folder = "/etc/kubernetes/pki"
	files := slices.Clone(spec.Files)
	for _, group := range spec.MachineGroups {
		files = append(files, group.Files...)
	}
	var others []string
	for _, file := range files {
		if IsWithin(file.Path, folder) {
			others = append(others, file.Path)
		}
	}
	for _, c := range controlPlane(spec) {
		if len(others) == 0 || !slices.Contains(c.kubeadmMounts, folder) {
			continue
		}
		mounts := c.extraMounts(spec)
		for _, file := range NamedFiles(c.flags) {
			isMounted := slices.ContainsFunc(mounts, func(mount string) bool { return IsWithin(mount, folder) && IsWithin(file.Path, mount) })
			if IsWithin(file.Path, folder) && !file.Written && !isMounted && reservedFor(spec, file.Path) == "" && !everyMasterGets(spec, file.Path) {
				s.report(c.flagField(file.Flag), "%s starts only on control-plane nodes that already have %s, since files does not give it to them all%s",
					c.program, file.Path, suggest(file.Path, slices.DeleteFunc(slices.Clone(others), func(other string) bool { return other == file.Path })))
			}
		}
	}
}

// warnOfVirtualIP can only guess, since the subnet's size and gateway are known on the hosts alone.
func (s *source) warnOfVirtualIP(spec *berth.PoolSpec) {
	address := VirtualIP(spec)
	if !address.Is4() {
		return
	}
	last := address.As4()[3]
	if usual := map[byte]string{0: "a network's own address", 1: "a gateway", 255: "a broadcast address"}[last]; usual != "" {
		s.report(vipField, "an address that ends in .%d is often %s; apply refuses %s if the hosts show that it is", last, usual, address)
	}
}
