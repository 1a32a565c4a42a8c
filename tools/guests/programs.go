package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
)

const (
	olderKubernetes = "1.33.4"
	newerKubernetes = "1.34.3"
)

func kubernetesFolder(version string) string { return "kubernetes-" + version }

func installKubernetes(ctx context.Context, folder, version string) error {
	return run(exec.CommandContext(ctx, "micromamba", "create", "-qy", "-p", filepath.Join(folder, "env"), "-c", "conda-forge",
		"kubernetes-node="+version, "kubernetes-server="+version, "kubernetes-client="+version))
}

func (w workFolder) kubernetes(version, program string) string {
	return w.path(kubernetesFolder(version), "env", "bin", program)
}

// A source is a Go module with programs that neither Debian nor conda-forge has at the version needed.
type source struct {
	name, module, version string
	// programs has the package of each, within the module.
	programs map[string]string
	// with are modules to take at a later version than this one asks for.
	with []string
	// without are packages that are imported only for their effect, and are emptied to spare what they need.
	without []string
}

var (
	containerd = source{name: "containerd", module: "github.com/containerd/containerd/v2", version: "2.3.7",
		programs: map[string]string{"containerd": "cmd/containerd", "containerd-shim-runc-v2": "cmd/containerd-shim-runc-v2", "ctr": "cmd/ctr"}}
	cni = source{name: "cni", module: "github.com/containernetworking/plugins", version: "1.10.0",
		programs: map[string]string{"bridge": "plugins/main/bridge", "loopback": "plugins/main/loopback", "host-local": "plugins/ipam/host-local", "portmap": "plugins/meta/portmap"}}
	flannel = source{name: "flannel", module: "github.com/flannel-io/flannel", version: "0.28.9",
		programs: map[string]string{"flanneld": "", "install-conf": "cmd/install_conf"}, without: []string{"pkg/backend/tencentvpc", "pkg/backend/udp"}}
	// This is flannel's plugin from before it had a repository of its own. The later library gives it CNI 1.0.
	flannelPlugin = source{name: "flannel-plugin", module: "github.com/containernetworking/plugins", version: "0.9.1",
		programs: map[string]string{"flannel": "plugins/meta/flannel"}, with: []string{"github.com/containernetworking/cni v1.1.2"}}
	olderEtcd = source{name: "etcd", module: "go.etcd.io/etcd/server/v3", version: "3.5.21", programs: map[string]string{"etcd": ""}}
	newerEtcd = source{name: "etcd", module: "go.etcd.io/etcd/server/v3", version: "3.6.5", programs: map[string]string{"etcd": ""}}
	etcdutl   = source{name: "etcdutl", module: "go.etcd.io/etcd/etcdutl/v3", version: "3.6.7", programs: map[string]string{"etcdutl": ""}}

	sources = []source{containerd, cni, flannel, flannelPlugin, olderEtcd, newerEtcd, etcdutl}
)

func (s source) folder() string { return s.name + "-" + s.version }

// build goes through a module of its own, since go install refuses one with replace lines, as most of these have.
func (s source) build(ctx context.Context, folder string) error {
	mod := fmt.Sprintf("module guests\ngo 1.26\nrequire %s v%s\n", s.module, s.version)
	for _, module := range s.with {
		mod += "require " + module + "\n"
	}
	if len(s.without) > 0 {
		if err := s.copyWithout(ctx, filepath.Join(folder, "source")); err != nil {
			return err
		}
		mod += "replace " + s.module + " => ./source\n"
	}
	if err := os.WriteFile(filepath.Join(folder, "go.mod"), []byte(mod), 0o644); err != nil {
		return err
	}
	for program, within := range s.programs {
		if err := run(goCommand(ctx, folder, "build", "-mod=mod", "-trimpath", "-ldflags=-s -w", "-o", program, path.Join(s.module, within))); err != nil {
			return err
		}
	}
	return nil
}

func (s source) copyWithout(ctx context.Context, to string) error {
	described, err := output(goCommand(ctx, filepath.Dir(to), "mod", "download", "-json", s.module+"@v"+s.version))
	if err != nil {
		return err
	}
	var module struct{ Dir string }
	if err := json.Unmarshal([]byte(described), &module); err != nil {
		return err
	}
	err = os.CopyFS(to, os.DirFS(module.Dir))
	for _, within := range s.without {
		emptied := filepath.Join(to, within)
		err = errors.Join(err, os.RemoveAll(emptied), os.Mkdir(emptied, 0o755),
			os.WriteFile(filepath.Join(emptied, "empty.go"), []byte("package "+path.Base(within)+"\n"), 0o644))
	}
	return err
}

func goCommand(ctx context.Context, folder string, arguments ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", arguments...)
	cmd.Dir, cmd.Env = folder, append(os.Environ(), "CGO_ENABLED=0")
	return cmd
}

// built returns each program's file, by its path under a folder.
func (w workFolder) built(s source, under string) files {
	all := files{}
	for program := range s.programs {
		all[path.Join(under, program)] = w.path(s.folder(), program)
	}
	return all
}
