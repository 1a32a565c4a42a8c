package poolfile

import (
	"path"
	"slices"
	"strings"
)

const auditLogFlag = "audit-log-path"

// isStream reports whether an audit log goes to the container's output, or nowhere.
func isStream(log string) bool {
	return slices.Contains([]string{"", "-", "/dev/stdout", "/dev/stderr", "/dev/null"}, log)
}

// guardedFolders have programs, or the files of kubeadm, etcd, the kubelet or Berth. Berth gives the API server
// neither one of them to write in, nor a folder above one.
var guardedFolders = append([]string{
	programFolder, "/etc/kubernetes/manifests", "/etc/kubernetes/pki/etcd", "/etc/kubernetes/pki/berth", "/var/lib/etcd",
	"/var/lib/kubelet/pki", "/etc/berth", "/var/lib/berth",
}, certificateFolders...)

// hasOwnFolder reports whether the folder of an audit log can be mounted in the API server for writing.
func hasOwnFolder(log string) bool {
	folder := path.Dir(path.Clean(log))
	return path.IsAbs(log) && !strings.HasSuffix(log, "/") &&
		!slices.ContainsFunc(guardedFolders, func(guarded string) bool { return IsWithin(guarded, folder) }) &&
		!slices.ContainsFunc([]string{"/dev", "/proc", "/sys"}, func(kernels string) bool { return IsWithin(folder, kernels) })
}

// checkAuditLog refuses a log that the API server could not write, or only in a folder that is not the log's alone.
func (v *validator) checkAuditLog(apiServer *component) {
	log, field := apiServer.flags[auditLogFlag], apiServer.flagField(auditLogFlag)
	if isStream(log) {
		return
	}
	// The innermost mount decides. Whether that of a patch is writable is left to its author.
	var innermost, readOnly string
	consider := func(mount, readOnlyBy string) bool {
		covers := mount != "" && IsWithin(path.Clean(log), mount) && !strings.HasSuffix(log, "/")
		if covers && len(mount) >= len(innermost) {
			innermost, readOnly = mount, readOnlyBy
		}
		return covers
	}
	for _, mount := range apiServer.kubeadmMounts {
		consider(mount, "kubeadm")
	}
	isMounted := false
	for i, volume := range apiServer.volumes {
		var readOnlyBy string
		if volume.ReadOnly {
			readOnlyBy = apiServer.volumeField(i)
		}
		isMounted = consider(volume.MountPath, readOnlyBy) || isMounted
	}
	for _, mount := range apiServer.patchMounts(v.spec) {
		isMounted = consider(mount, "") || isMounted
	}
	switch {
	case isMounted && readOnly != "":
		v.report(field, "is in %s, which %s mounts read-only; choose a folder outside it, such as /var/log/kubernetes", innermost, readOnly)
	case !isMounted && !hasOwnFolder(log):
		v.report(field, `must be an absolute path in a folder of its own, which Berth mounts, as in /var/log/kubernetes/audit.log, or "-" for standard output`)
	}
}
