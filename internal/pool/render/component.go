package render

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

// A component is one of the control plane, as the pool file has it.
type component struct {
	name    berth.PatchTarget
	flags   map[string]string
	volumes []berth.HostPathMount
}

func (p *Pool) apiServer() component {
	flags := p.Security.flags()
	maps.Copy(flags, p.Spec.KubeAPIServer)
	delete(flags, "secure-port") // kubeadm sets it, and the probes, from the local endpoint
	return component{berth.PatchAPIServer, flags, p.Spec.Kubeadm.ExtraVolumes.KubeAPIServer}
}

func (p *Pool) controllerManager() component {
	return component{berth.PatchControllerManager, p.Spec.KubeControllerManager, p.Spec.Kubeadm.ExtraVolumes.KubeControllerManager}
}

func (p *Pool) scheduler() component {
	return component{berth.PatchScheduler, p.Spec.KubeScheduler, p.Spec.Kubeadm.ExtraVolumes.KubeScheduler}
}

func (p *Pool) components() []component {
	return []component{p.apiServer(), p.controllerManager(), p.scheduler()}
}

// names reports whether a flag has the component read the host's file at a path.
func (c component) names(hostPath string) bool {
	return slices.ContainsFunc(poolfile.NamedFiles(c.flags), func(f poolfile.NamedFile) bool { return !f.Written && c.onHost(f.Path) == hostPath })
}

// volumeFor returns the innermost of the pool file's volumes that has a path of the container.
func (c component) volumeFor(inContainer string) (found berth.HostPathMount, covered bool) {
	for _, volume := range c.volumes {
		if poolfile.IsWithin(path.Clean(inContainer), volume.MountPath) && len(volume.MountPath) > len(found.MountPath) {
			found, covered = volume, true
		}
	}
	return found, covered
}

// onHost returns where a path of the container is on the host.
func (c component) onHost(inContainer string) string {
	if volume, covered := c.volumeFor(inContainer); covered {
		return path.Join(volume.HostPath, strings.TrimPrefix(path.Clean(inContainer), volume.MountPath))
	}
	return path.Clean(inContainer)
}

// sees reports whether the component can read the host's file at a path of the pool file's files.
func (c component) sees(hostPath string) bool {
	return c.names(hostPath) || slices.ContainsFunc(c.volumes, func(volume berth.HostPathMount) bool {
		return poolfile.IsWithin(hostPath, volume.HostPath)
	})
}

// forKubeadm adds a volume for each of the files that a flag names, and for the audit log, which would
// otherwise be lost with its container.
func (c component) forKubeadm(files map[string]berth.HostFile) (k kubeadm.ControlPlaneComponent) {
	for _, name := range slices.Sorted(maps.Keys(c.flags)) {
		k.ExtraArgs = append(k.ExtraArgs, kubeadm.Arg{Name: name, Value: c.flags[name]})
	}
	c.volumes = slices.Clone(c.volumes)
	for _, named := range poolfile.NamedFiles(c.flags) {
		name := path.Clean(named.Path)
		_, given := files[name]
		switch _, covered := c.volumeFor(name); {
		case covered:
		case named.Written:
			c.volumes = append(c.volumes, berth.HostPathMount{HostPath: path.Dir(name), MountPath: path.Dir(name), PathType: corev1.HostPathDirectoryOrCreate})
		case given:
			c.volumes = append(c.volumes, berth.HostPathMount{HostPath: name, MountPath: name, ReadOnly: true, PathType: corev1.HostPathFile})
		}
	}
	for i, volume := range c.volumes {
		volume.Name = cmp.Or(volume.Name, fmt.Sprint("berth-", i+1))
		k.ExtraVolumes = append(k.ExtraVolumes, kubeadm.HostPathMount(volume))
	}
	return k
}

// AuditLogFolder returns the masters' folder that has the audit log, if there is one.
func AuditLogFolder(spec *berth.PoolSpec) string {
	c := (&Pool{Spec: spec}).apiServer()
	for _, named := range poolfile.NamedFiles(c.flags) {
		if named.Written {
			return path.Dir(c.onHost(named.Path))
		}
	}
	return ""
}

// ReadFromPKI returns the names under [PKIFolder] of the files that the control plane's flags have it read.
func (p *Pool) ReadFromPKI() (names []string) {
	for _, c := range p.components() {
		for _, named := range poolfile.NamedFiles(c.flags) {
			if name, inside := strings.CutPrefix(c.onHost(named.Path), PKIFolder+"/"); inside && !named.Written {
				names = append(names, name)
			}
		}
	}
	return names
}
