package poolfile

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// programFolder is where the images of the control plane have their programs.
const programFolder = "/usr/local/bin"

var pathTypes = []corev1.HostPathType{
	corev1.HostPathDirectory, corev1.HostPathDirectoryOrCreate, corev1.HostPathFile, corev1.HostPathFileOrCreate,
	corev1.HostPathSocket, corev1.HostPathCharDev, corev1.HostPathBlockDev,
}

// isKubeadmVolume reports whether an extra volume of a name would replace one of kubeadm's.
func isKubeadmVolume(name string) bool {
	return slices.Contains([]string{"k8s-certs", "ca-certs", "kubeconfig"}, name) ||
		slices.ContainsFunc(certificateFolders, func(folder string) bool { return strings.ReplaceAll(folder[1:], "/", "-") == name })
}

func (s *source) checkVolumes(c *component) {
	names, mounts := map[string]string{}, map[string]string{}
	for i, volume := range c.volumes {
		field := c.volumeField(i)
		switch at := field + ".name"; {
		case volume.Name == "":
		case len(validation.IsDNS1123Label(volume.Name)) > 0:
			s.report(at, "must be at most 63 lower-case letters, digits and -, or left out")
		case isKubeadmVolume(volume.Name) || strings.HasPrefix(volume.Name, "berth-"):
			s.report(at, "%s is kept for a volume of kubeadm's or Berth's own; choose another name, or leave it out", volume.Name)
		case names[volume.Name] != "":
			s.report(at, "%s is also the name of %s", volume.Name, names[volume.Name])
		default:
			names[volume.Name] = field
		}
		s.checkChoice(field+".pathType", string(volume.PathType), asStrings(pathTypes)...)
		if !s.checkHostPath(field+".hostPath", volume.HostPath) {
			continue
		}
		switch at := field + ".mountPath"; {
		case !s.checkHostPath(at, volume.MountPath):
		case slices.Contains(c.kubeadmMounts, volume.MountPath):
			s.report(at, "kubeadm already mounts %s in %s", volume.MountPath, c.program)
		case IsWithin(programFolder, volume.MountPath):
			s.report(at, "a mount at %s would hide the program %s/%s", volume.MountPath, programFolder, c.program)
		case mounts[volume.MountPath] != "":
			s.report(at, "%s is already mounted by %s", volume.MountPath, mounts[volume.MountPath])
		default:
			mounts[volume.MountPath] = field
		}
	}
}
