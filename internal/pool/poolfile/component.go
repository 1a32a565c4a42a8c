package poolfile

import (
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// A component is the API server, the controller manager or the scheduler, with what a pool sets for it.
type component struct {
	// name is its field in spec, and in spec.kubeadm.extraVolumes.
	name    string
	program berth.PatchTarget
	flags   map[string]string
	volumes []berth.HostPathMount
	// kubeadmMounts are the files and folders that kubeadm mounts in its pod, at the paths that they have on the host.
	kubeadmMounts []string
}

// certificateFolders are the cluster's own, and those in which distributions keep the CAs that they trust.
var certificateFolders = []string{
	"/etc/kubernetes/pki", "/etc/ssl/certs", "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/ca-certificates",
	"/usr/share/ca-certificates", "/usr/local/share/ca-certificates",
}

func controlPlane(spec *berth.PoolSpec) []*component {
	volumes := &spec.Kubeadm.ExtraVolumes
	return []*component{
		{"kubeAPIServer", berth.PatchAPIServer, spec.KubeAPIServer, volumes.KubeAPIServer, certificateFolders},
		{
			"kubeControllerManager", berth.PatchControllerManager, spec.KubeControllerManager, volumes.KubeControllerManager,
			append(slices.Clone(certificateFolders), "/etc/kubernetes/controller-manager.conf"),
		},
		{"kubeScheduler", berth.PatchScheduler, spec.KubeScheduler, volumes.KubeScheduler, []string{"/etc/kubernetes/scheduler.conf"}},
	}
}

func (c *component) flagField(flag string) string { return entry(child("spec", c.name), flag) }

func (c *component) volumeField(i int) string {
	return item(child("spec.kubeadm.extraVolumes", c.name), i)
}
