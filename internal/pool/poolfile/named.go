package poolfile

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/text/manifest"
)

// A NamedFile is a file that a flag of the API server, the controller manager or the scheduler names.
type NamedFile struct {
	Flag, Path string
	// Written is set for the audit log. The component only reads the others.
	Written bool
}

// otherFileFlags name a file that is read, as do all flags that end in -file.
var otherFileFlags = []string{
	"allow-metric-labels-manifest", "authentication-config", "authentication-kubeconfig", "authorization-config", "authorization-kubeconfig",
	"cloud-config", "config", EncryptionFlag, "etcd-cafile", "etcd-certfile", "etcd-keyfile", "kubeconfig",
	"kubelet-certificate-authority", "kubelet-client-certificate", "kubelet-client-key", "leader-migration-config",
	"pv-recycler-pod-template-filepath-hostpath", "pv-recycler-pod-template-filepath-nfs",
}

// NamedFiles returns the files that a component's flags name, sorted by flag. Their paths are cleaned. It leaves out
// an audit log that is no file, and one whose folder cannot be mounted, which [File.Validate] refuses.
func NamedFiles(flags map[string]string) (files []NamedFile) {
	for flag, value := range inOrder(flags) {
		var paths []string
		switch {
		case flag == "tls-sni-cert-key": // certificate,key:names
			pair, _, _ := strings.Cut(value, ":")
			paths = strings.Split(strings.ReplaceAll(pair, ", ", ","), ",")
		case flag == auditLogFlag && !isStream(value) && hasOwnFolder(value), strings.HasSuffix(flag, "-file"), slices.Contains(otherFileFlags, flag):
			paths = []string{value}
		}
		for _, name := range paths {
			if name != "" {
				files = append(files, NamedFile{Flag: flag, Path: path.Clean(name), Written: flag == auditLogFlag})
			}
		}
	}
	return slices.Compact(files)
}

// UnprovidedFiles returns the files that flags name and that their components would not find. A file is provided if
// every master gets it from spec.files or a group, or if kubeadm, an extra volume or a patch mounts it or a folder above it.
func UnprovidedFiles(spec *berth.PoolSpec) (files []NamedFile) {
	for _, c := range controlPlane(spec) {
		files = append(files, c.unprovidedFiles(spec)...)
	}
	return files
}

func (c *component) unprovidedFiles(spec *berth.PoolSpec) []NamedFile {
	mounted := slices.Concat(c.kubeadmMounts, c.extraMounts(spec))
	return slices.DeleteFunc(NamedFiles(c.flags), func(file NamedFile) bool {
		isMounted := slices.ContainsFunc(mounted, func(mount string) bool { return IsWithin(file.Path, mount) })
		return file.Written || isMounted || everyMasterGets(spec, file.Path)
	})
}

// extraMounts returns the paths at which the pool file's volumes and patches mount something in the component.
func (c *component) extraMounts(spec *berth.PoolSpec) []string {
	mounts := c.patchMounts(spec)
	for _, volume := range c.volumes {
		mounts = append(mounts, volume.MountPath)
	}
	return mounts
}

// patchMounts returns the clean paths at which patches mount something in the component.
func (c *component) patchMounts(spec *berth.PoolSpec) (mounted []string) {
	patches := manifest.NewReader()
	for _, patch := range spec.Kubeadm.Patches {
		if patch.Target == c.program {
			documents, _ := patches.JSON([]byte(patch.Patch)) // checked when the pool file was read
			for _, document := range documents {
				mounted = appendMountPaths(mounted, document)
			}
		}
	}
	return mounted
}

// appendMountPaths finds the volume mounts in a patch of any type.
func appendMountPaths(paths []string, patch json.RawMessage) []string {
	var items []json.RawMessage
	if json.Unmarshal(patch, &items) == nil {
		for _, item := range items {
			paths = appendMountPaths(paths, item)
		}
		return paths
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(patch, &fields) != nil || string(fields["$patch"]) == `"delete"` {
		return paths
	}
	for name, value := range fields {
		var mountPath string
		setsMountPath := name == "mountPath" || name == "value" && strings.HasSuffix(string(fields["path"]), `/mountPath"`)
		if setsMountPath && json.Unmarshal(value, &mountPath) == nil {
			paths = append(paths, path.Clean(mountPath))
		} else {
			paths = appendMountPaths(paths, value)
		}
	}
	return paths
}

func everyMasterGets(spec *berth.PoolSpec, name string) bool {
	isIt := func(file berth.HostFile) bool { return file.Path == name }
	givesIt := func(group berth.MachineGroup) bool { return slices.ContainsFunc(group.Files, isIt) }
	goesWithout := func(m berth.Machine) bool {
		return m.Has(berth.RoleMaster) && !slices.ContainsFunc(spec.GroupsOf(&m), givesIt)
	}
	return slices.ContainsFunc(spec.Files, isIt) || !slices.ContainsFunc(spec.Machines, goesWithout)
}
