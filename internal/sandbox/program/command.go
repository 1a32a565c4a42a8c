package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/kubernetes/pkg/fieldpath"
	"k8s.io/kubernetes/third_party/forked/golang/expansion"

	"github.com/berth-dev/berth/evaluator"
)

// tokenDir is where a container has the token of its service account, unless it declines it.
const tokenDir = "/var/run/secrets/kubernetes.io/serviceaccount"

// command prepares the container's files, and returns its process unstarted.
func (c *container) command(ctx context.Context) (*exec.Cmd, error) {
	mounted, err := c.mount(ctx)
	if err != nil {
		return nil, err
	}
	variables, err := c.variables()
	if err != nil {
		return nil, err
	}
	maps.Copy(variables, mounted)
	hostPaths, err := c.hostPaths()
	if err != nil {
		return nil, err
	}

	cmd := exec.CommandContext(c.pod.life, c.pod.options.Programs[c.spec.Image])
	for _, arg := range slices.Concat(c.spec.Command[min(1, len(c.spec.Command)):], c.spec.Args) {
		arg = expansion.Expand(arg, expansion.MappingFuncFor(variables))
		if flag, value, _ := strings.Cut(arg, "="); strings.HasPrefix(flag, "--") && hostPaths[path.Clean(value)] != "" {
			arg = flag + "=" + hostPaths[path.Clean(value)]
		}
		cmd.Args = append(cmd.Args, arg)
	}
	// A nil Env would stand for the sandbox's own.
	cmd.Dir, cmd.Env = c.pod.dir, []string{}
	for name, value := range variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd, nil
}

// mount returns variables that lead to what a real container would find at a fixed path.
func (c *container) mount(ctx context.Context) (map[string]string, error) {
	pod, variables := c.pod.object, map[string]string{}
	if err := os.MkdirAll(c.pod.dir, 0o700); err != nil {
		return nil, err
	}
	for _, mount := range c.spec.VolumeMounts {
		switch at := path.Clean(mount.MountPath); {
		case at == tokenDir:
			// No volume's name has a dot.
			kubeconfig := filepath.Join(c.pod.dir, c.spec.Name+".kubeconfig")
			if err := c.pod.options.WriteKubeconfig(ctx, kubeconfig, pod); err != nil {
				return nil, err
			}
			variables[clientcmd.RecommendedConfigPathEnvVar] = kubeconfig
		case slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.EmptyDir != nil }):
			dir := filepath.Join(c.pod.dir, mount.Name, mount.SubPath)
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return nil, err
			}
			if at == evaluator.DefaultDir {
				variables[evaluator.DirVariable] = dir
			}
		}
	}
	return variables, nil
}

// hostPaths makes the folders that stand for the container's hostPath volumes, and returns them by mount path.
func (c *container) hostPaths() (map[string]string, error) {
	pod, dirs := c.pod.object, map[string]string{}
	root := filepath.Join(cmp.Or(c.pod.options.NodesDir, c.pod.dir), pod.Spec.NodeName)
	for _, mount := range c.spec.VolumeMounts {
		i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.HostPath != nil })
		if i < 0 {
			continue
		}
		// The API server allows .. in neither path.
		dir := filepath.Join(root, pod.Spec.Volumes[i].HostPath.Path, mount.SubPath)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		dirs[path.Clean(mount.MountPath)] = dir
	}
	return dirs, nil
}

func (c *container) variables() (_ map[string]string, err error) {
	if len(c.spec.EnvFrom) > 0 {
		return nil, errors.New("the sandbox does not support envFrom")
	}
	variables := map[string]string{}
	for _, v := range c.spec.Env {
		switch {
		case v.ValueFrom == nil:
			variables[v.Name] = expansion.Expand(v.Value, expansion.MappingFuncFor(variables))
		case v.ValueFrom.FieldRef == nil:
			return nil, fmt.Errorf("variable %s: the sandbox supports only value and fieldRef", v.Name)
		default:
			if variables[v.Name], err = field(c.pod.object, v.ValueFrom.FieldRef.FieldPath); err != nil {
				return nil, fmt.Errorf("variable %s: %w", v.Name, err)
			}
		}
	}
	return variables, nil
}

func field(pod *corev1.Pod, fieldPath string) (string, error) {
	switch fieldPath {
	case "spec.nodeName":
		return pod.Spec.NodeName, nil
	case "spec.serviceAccountName":
		return pod.Spec.ServiceAccountName, nil
	case "status.podIP", "status.podIPs":
		return pod.Status.PodIP, nil
	}
	return fieldpath.ExtractFieldPathAsString(pod, fieldPath)
}

// openLog keeps what the container's earlier processes wrote.
func (c *container) openLog() (*os.File, error) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if !c.logged {
		flags, c.logged = flags|os.O_TRUNC, true
	}
	name := fmt.Sprintf("%s_%s_%s.log", c.pod.object.Namespace, c.pod.object.Name, c.spec.Name)
	return os.OpenFile(filepath.Join(c.pod.options.LogsDir, name), flags, 0o600)
}
