package poolfile

import (
	"path"
	"strings"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// A reservation has paths on the hosts that a pool's files may not have, lie below, or stand in the way of.
type reservation struct {
	// patterns are as in [path.Match], and relative to folder.
	folder, patterns string
	// owner ends the sentence that begins with the path and "is".
	owner string
}

const berthsOwn = "Berth's own"

var reservations = []reservation{
	{"/", "proc sys dev", "the kernel's own"},
	{"/", "etc/berth var/lib/berth usr/local/lib/berth etc/kubernetes/pki/berth", berthsOwn},
	{"/etc", "modules-load.d/berth.conf sysctl.d/99-zz-berth.conf kubernetes/berth-* kubernetes/manifests/berth-*", berthsOwn},
	{"/etc/containerd", "config.toml", berthsOwn + "; put containerd's settings into spec.containerd"},
	{"/etc/systemd/system", "containerd.service kubelet.service kubelet.service.d/10-kubeadm.conf", berthsOwn + "; change a unit with another file in its .d folder"},
	{"/", "usr/local/share/ca-certificates/berth-* etc/pki/ca-trust/source/anchors/berth-*", berthsOwn + "; use spec.trustedCAs"},
	{"/", "usr/libexec/keepalived/berth-* etc/keepalived/berth-*", berthsOwn},
	{programFolder, "containerd containerd-shim-runc-v2 ctr runc kubeadm kubectl kubelet", "a program that Berth installs; use spec.versions"},
	{"/", "var/lib/etcd", "etcd's own"},
	{"/etc/kubernetes", "admin.conf super-admin.conf kubelet.conf bootstrap-kubelet.conf controller-manager.conf scheduler.conf tmp", "kubeadm's own"},
	{"/etc/kubernetes/manifests", "etcd.yaml kube-apiserver.yaml kube-controller-manager.yaml kube-scheduler.yaml", "kubeadm's own; use spec.kubeadm.patches"},
	{
		"/etc/kubernetes/pki",
		`ca.crt ca.key sa.key sa.pub front-proxy-ca.crt front-proxy-ca.key front-proxy-client.crt front-proxy-client.key apiserver.crt apiserver.key
		apiserver-kubelet-client.crt apiserver-kubelet-client.key apiserver-etcd-client.crt apiserver-etcd-client.key etcd`,
		"kubeadm's own; " + ownCertificates,
	},
	{"/var/lib/kubelet", "config.yaml instance-config.yaml kubeadm-flags.env", "kubeadm's own; use spec.kubelet"},
	{"/var/lib/kubelet", "pki/kubelet-client-* pki/kubelet-server-* pods", "the kubelet's own"},
}

// reservationsOf adds those that depend on what the pool has Berth install.
func reservationsOf(spec *berth.PoolSpec) []reservation {
	all := append([]reservation{}, reservations...)
	if spec.VirtualIP != nil {
		all = append(all, reservation{"/etc/keepalived", "keepalived.conf", berthsOwn + "; use spec.keepalived"})
	}
	if spec.Network.Plugin == berth.NetworkFlannel {
		all = append(all, reservation{"/", "etc/cni/net.d/10-flannel.conflist opt/cni/bin/flannel run/flannel", "flannel's own"})
	}
	return all
}

// checkNotReserved reports a file whose path something else on the hosts needs.
func (l *loader) checkNotReserved(field, name string) {
	if reason := reservedFor(&l.Pool.Spec, name); reason != "" {
		l.report(field, "%s", reason)
	}
}

// reservedFor says what needs a clean absolute path on the hosts, or returns "" if nothing does.
func reservedFor(spec *berth.PoolSpec, name string) string {
	for _, r := range reservationsOf(spec) {
		for pattern := range strings.FieldsSeq(r.patterns) {
			pattern = path.Join(r.folder, pattern)
			if name != pattern && IsWithin(pattern, name) {
				return name + " is a folder on the hosts; add the name of a file"
			}
			for at := name; at != "/"; at = path.Dir(at) {
				if matches, _ := path.Match(pattern, at); matches {
					return at + " is " + r.owner
				}
			}
		}
	}
	return ""
}

// checkNoFileIsFolder reports a file that is below another, in spec.files or in any group.
func (s *source) checkNoFileIsFolder(spec *berth.PoolSpec) {
	lists := map[string][]berth.HostFile{"spec.files": spec.Files}
	for i, group := range spec.MachineGroups {
		lists[item(groupsField, i)+".files"] = group.Files
	}
	listedAs := map[string]string{}
	for list, files := range inOrder(lists) {
		for i, file := range files {
			listedAs[file.Path] = item(list, i)
		}
	}
	for name, field := range inOrder(listedAs) {
		for folder := path.Dir(name); len(folder) > 1 && len(name) <= maxHostPath; folder = path.Dir(folder) {
			if other, found := listedAs[folder]; found && name == path.Clean(name) {
				s.report(field+".path", "needs %s as a folder, and %s makes it a file", folder, other)
			}
		}
	}
}
