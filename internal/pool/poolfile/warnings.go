package poolfile

import (
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// findWarnings returns what is probably not meant in a valid pool, though it can be built.
func (f *File) findWarnings() Problems {
	var warnings Problems
	s, spec := f.document.reportingTo(&warnings), &f.Pool.Spec
	if countMasters(spec.Machines) == 2 {
		s.report(machinesField, "with two masters, the loss of either stops the cluster, since etcd needs a majority; use one or three")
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
	if spec.Versions.Containerd == "" { // with a version, these are mistakes
		s.checkContainerdLayouts(spec)
	}
	return warnings.sorted(s.file)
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
