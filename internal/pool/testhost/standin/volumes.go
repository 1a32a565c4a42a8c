package standin

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// containersDir has, for each static pod, the logs that a container would write to its own file system.
const containersDir = "/run/testhost/containers/"

// logFlags name a file that the program creates, so it also starts if no volume has that.
var logFlags = []string{"--audit-log-path", "--log-file"}

// prepareVolumes checks and creates the pod's host paths by their types, as a kubelet does.
func (p staticPod) prepareVolumes() error {
	for _, volume := range p.Spec.Volumes {
		if volume.HostPath == nil {
			continue
		}
		if err := prepareHostPath(volume.HostPath); err != nil {
			return fmt.Errorf("MountVolume.SetUp failed for volume %q of %s: %w", volume.Name, p.Name, err)
		}
	}
	return nil
}

func prepareHostPath(source *corev1.HostPathVolumeSource) error {
	kind := corev1.HostPathUnset
	if source.Type != nil {
		kind = *source.Type
	}
	info, err := os.Stat(source.Path)
	missing := errors.Is(err, fs.ErrNotExist)
	require := func(what string, mode fs.FileMode) error {
		if err != nil || info.Mode().Type() != mode {
			return fmt.Errorf("hostPath type check failed: %s is not a %s", source.Path, what)
		}
		return nil
	}
	switch {
	// Without a type it is containerd that makes a folder of what is missing.
	case missing && (kind == corev1.HostPathDirectoryOrCreate || kind == corev1.HostPathUnset):
		return os.MkdirAll(source.Path, 0o755)
	case missing && kind == corev1.HostPathFileOrCreate:
		return os.WriteFile(source.Path, nil, 0o644)
	case kind == corev1.HostPathDirectory || kind == corev1.HostPathDirectoryOrCreate:
		return require("directory", fs.ModeDir)
	case kind == corev1.HostPathFile || kind == corev1.HostPathFileOrCreate:
		return require("file", 0)
	case kind == corev1.HostPathSocket:
		return require("socket file", fs.ModeSocket)
	}
	return nil
}

// onHost returns where the host has a path of the container. It is empty if no hostPath volume holds the path.
func (p staticPod) onHost(path string) (hostPath string, readOnly bool) {
	deepest := ""
	for _, mount := range p.container().VolumeMounts {
		i := slices.IndexFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.HostPath != nil })
		rest, err := filepath.Rel(mount.MountPath, path)
		if i >= 0 && err == nil && filepath.IsLocal(rest) && len(mount.MountPath) > len(deepest) {
			deepest, readOnly = mount.MountPath, mount.ReadOnly
			hostPath = filepath.Join(p.Spec.Volumes[i].HostPath.Path, mount.SubPath, rest)
		}
	}
	return hostPath, readOnly
}

// hostArguments turns the container's paths in the arguments into the host's, since the program runs on the
// host's files. It fails if one names a file of the host that the container would not have.
func (p staticPod) hostArguments(arguments []string) ([]string, error) {
	var translated []string
	for _, argument := range arguments {
		flag, value, joined := strings.Cut(argument, "=")
		if !joined {
			flag, value = "", argument
		}
		paths := strings.Split(value, ",")
		for i, path := range paths {
			var err error
			if paths[i], err = p.hostValue(flag, path); err != nil {
				return nil, fmt.Errorf("%s would exit: %s: %w", p.Name, argument, err)
			}
		}
		translated = append(translated, strings.TrimSuffix(argument, value)+strings.Join(paths, ","))
	}
	return translated, nil
}

func (p staticPod) hostValue(flag, value string) (string, error) {
	if !filepath.IsAbs(value) || strings.HasPrefix(value, "/dev/") {
		return value, nil
	}
	hostPath, readOnly := p.onHost(value)
	switch isLog := slices.Contains(logFlags, flag); {
	case isLog && readOnly:
		return "", errors.New("read-only file system")
	case isLog:
		return cmp.Or(hostPath, containersDir+p.Name+value), nil
	case hostPath == "" && exists(value):
		return "", errors.New("no such file or directory, since none of the pod's hostPath volumes holds it")
	}
	// What the host lacks too is either no path, as in --etcd-prefix, or is missed by the program itself.
	return cmp.Or(hostPath, value), nil
}
