package render

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-dev/berth/internal/pool/containerd"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

// A password is text, whatever it would mean in TOML.
const registryPassword = `it's "odd" \n ''' ] # é\`

// containerdPool returns a pool with more fields in its spec, and its machines "plain" and "gpu".
func containerdPool(t *testing.T, version, fields string) (p *Pool, plain, gpu *Node) {
	t.Helper()
	file, err := poolfile.Parse("pool.yaml", fmt.Appendf(nil, `apiVersion: berth.dev/v1alpha1
kind: Pool
spec:
  machines: [{name: plain, host: 10.0.0.11, roles: [Master, Node]}, {name: gpu, host: 10.0.0.12, roles: [Node]}]
  %s
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {username: ann, password: %s}}
`, fields, must(json.Marshal(registryPassword))))
	if err != nil {
		t.Fatal(err)
	}
	spec := &file.Pool.Spec
	plain, gpu = &Node{Machine: spec.Machines[0], PauseTag: "3.10"}, &Node{Machine: spec.Machines[1], PauseTag: "3.10"}
	plain.Versions.Containerd, gpu.Versions.Containerd = version, version
	return &Pool{Spec: spec, File: file}, plain, gpu
}

// containerdFile returns a file's settings and mode.
func containerdFile(t *testing.T, p *Pool, n *Node, path string) (table, fs.FileMode) {
	t.Helper()
	for _, file := range p.Files(Containerd, n) {
		if file.Path == path {
			if !strings.HasPrefix(file.Text, Header) || !Containerd.Owns(path) {
				t.Errorf("%s lacks the header, or no pattern matches it", path)
			}
			settings, err := containerd.Parse(file.Text)
			if err != nil {
				t.Fatal(err)
			}
			return settings, file.Mode
		}
	}
	t.Fatalf("there is no %s", path)
	return nil, 0
}

func wantSetting(t *testing.T, config table, want any, keys ...string) {
	t.Helper()
	if diff := cmp.Diff(want, containerd.ValueAt(config, keys...)); diff != "" {
		t.Errorf("%q (-want +got):\n%s", keys, diff)
	}
}

func TestContainerdOfEachVersion(t *testing.T) {
	oneFolder, folders := table{"bin_dir": "/opt/cni/bin"}, table{"bin_dirs": []any{"/opt/cni/bin"}}
	for version, want := range map[string]struct {
		format int64
		plugin string
		cni    table
	}{
		"1.7.24": {2, containerd.CRIPlugin, oneFolder}, "2.0.5": {3, containerd.RuntimePlugin, oneFolder}, "2.1.0": {3, containerd.RuntimePlugin, folders},
		"2.3.0": {4, containerd.RuntimePlugin, folders}, "2.3.4": {4, containerd.RuntimePlugin, folders}, "2.3.5": {3, containerd.RuntimePlugin, folders},
	} {
		t.Run(version, func(t *testing.T) {
			p, n, _ := containerdPool(t, version, "")
			config, mode := containerdFile(t, p, n, containerdConfig)
			wantSetting(t, config, want.format, "version")
			wantSetting(t, config, []any{"/etc/containerd/conf.d/*.toml"}, "imports")
			wantSetting(t, config, want.cni, "plugins", want.plugin, "cni")
			wantSetting(t, config, table{"BinaryName": "/usr/local/bin/runc", "SystemdCgroup": true}, "plugins", want.plugin, "containerd", "runtimes", "runc", "options")
			if problems := p.ContainerdProblems(n); mode != 0o644 || problems != nil {
				t.Errorf("mode %o, problems %q", mode, problems)
			}
		})
	}
}

func TestContainerdSettingsAreMergedDeeply(t *testing.T) {
	p, plain, gpu := containerdPool(t, "2.3.9", "machineGroups: [{machines: [gpu], kubelet: {maxPods: 9}}, {roles: [Node], kubelet: {maxPods: 8}}]")
	p.Spec.Containerd = "version = 4\r\nroot = '/data'\r\nimports = ['/etc/mine.toml']\r\n" +
		"[plugins.'io.containerd.cri.v1.runtime']\r\ncdi_spec_dirs = ['/cdi']\r\ncontainerd.runtimes.runc.options.NoPivotRoot = true\r\n"
	p.Spec.MachineGroups[0].Containerd = "root = '/nvme'\noom_score = 1\n[plugins.'io.containerd.cri.v1.runtime'.containerd]\ndefault_runtime_name = 'nvidia'"
	p.Spec.MachineGroups[1].Containerd = "oom_score = 2"
	for n, want := range map[*Node]table{plain: {"root": "/data"}, gpu: {"root": "/nvme", "runtime": "nvidia"}} {
		config, _ := containerdFile(t, p, n, containerdConfig)
		wantSetting(t, config, int64(3), "version")
		wantSetting(t, config, want["root"], "root")
		wantSetting(t, config, int64(2), "oom_score")
		wantSetting(t, config, []any{containerd.DropIns, "/etc/mine.toml"}, "imports")
		wantSetting(t, config, []any{"/cdi"}, "plugins", containerd.RuntimePlugin, "cdi_spec_dirs")
		wantSetting(t, config, want["runtime"], "plugins", containerd.RuntimePlugin, "containerd", "default_runtime_name")
		wantSetting(t, config, table{"BinaryName": "/usr/local/bin/runc", "SystemdCgroup": true, "NoPivotRoot": true},
			"plugins", containerd.RuntimePlugin, "containerd", "runtimes", "runc", "options")
	}
}

func TestRegistryCredentials(t *testing.T) {
	const fields = "registryCredentials: {docker.io: login, 'registry.example:5000': login, mirror.example: login}\n" +
		"  registryMirrors: {ghcr.io: ['https://Mirror.example:443/v2/ghcr', 'https://mirror.example:8443', 'https://other.example']}"
	login := table{"auth": table{"username": "ann", "password": registryPassword}}
	want := table{"registry-1.docker.io": login, "registry.example:5000": login, "mirror.example": login, "Mirror.example:443": login}
	for version, path := range map[string]string{"1.7.24": containerdConfig, "2.0.5": containerdLogins, "2.3.9": containerdLogins} {
		p, n, _ := containerdPool(t, version, fields)
		settings, _ := containerdFile(t, p, n, path)
		wantSetting(t, settings, want, "plugins", n.containerdVersion().PullingPlugin(), "registry", "configs")
		for _, file := range p.Files(Containerd, n) {
			if secret := file.Path == path; strings.Contains(file.Text, "odd") != secret || (file.Mode == 0o600) != secret {
				t.Errorf("containerd %s: %s has mode %o and this text:\n%s", version, file.Path, file.Mode, file.Text)
			}
		}
		if config, _ := containerdFile(t, p, n, containerdConfig); path == containerdLogins {
			wantSetting(t, config, []any{"/etc/berth/containerd/*.toml", containerd.DropIns}, "imports")
			wantSetting(t, settings, config["version"], "version")
		}
	}
}

func TestCredentialsInContainerdSettingsArePrivate(t *testing.T) {
	p, n, _ := containerdPool(t, "2.3.9", "")
	p.Spec.Containerd = "[plugins.'io.containerd.cri.v1.images'.registry.configs.'registry.example'.auth]\nidentitytoken = 'x'"
	if _, mode := containerdFile(t, p, n, containerdConfig); mode != 0o600 {
		t.Errorf("mode %o", mode)
	}
}

func TestContainerdProblems(t *testing.T) {
	const oldName, newName = `[plugins."io.containerd.grpc.v1.cri"]`, `[plugins."io.containerd.cri.v1.runtime"]`
	for _, c := range []struct{ version, settings, want string }{
		{"2.3.9", oldName + "\nenable_selinux = true", "containerd 2.3.9 would ignore " + oldName + "; that name is containerd 1.7's, so write the settings under " + newName},
		{"2.3.9", oldName + "\nstream_server_port = '1'", ""},
		{"2.3.9", newName + "\nenable_selinux = true", ""},
		{"1.7.24", newName + "\nenable_selinux = true", "would ignore " + newName + "; that name is containerd 2's, so write the settings under " + oldName},
		{"1.7.24", oldName + "\nenable_selinux = true", ""},
		{"2.1.0", "plugins.'io.containerd.monitor.v1.cgroups'.no_prometheus = true", "io.containerd.monitor.task.v1.cgroups"},
		{"2.3.9", "[plugins.cri]\nenable_selinux = true", "is not a plugin's full name"},
		{"2.3.9", "[plugins.io.containerd.cri.v1.runtime]\nenable_selinux = true", "full name in quotes"},
		{"2.0.5", newName + "\ncni.bin_dirs = ['/cni']", "before 2.1 it is cni.bin_dir"},
		{"2.3.9", newName + "\nregistry.config_path = '/certs'", containerd.ImagesPlugin},
		{"1.7.24", oldName + "\nregistry.mirrors.'docker.io'.endpoint = []", "use spec.registryMirrors"},
		{"2.3.4", "metrics.address = ':1338'", "io.containerd.server.v1.metrics"},
		{"2.3.9", "metrics.address = ':1338'", ""},
		{"2.2.1", "plugins.'io.containerd.server.v1.metrics'.address = ':1338'", "before 2.3"},
		{"2.3.9", "imports = 'a.toml'", "must be a list"},
		{"2.3.9", "plugins = 1", "must be a table"},
		{"2.3.9", "plugins.'io.containerd.nri.v1.nri' = 1", "must be a table"},
		{"2.3.9", "root = 5", `"root" must be text`},
		{"2.3.9", "disabled_plugins = ['io.containerd.cri.v1.images']", "the kubelet cannot use containerd"},
		{"1.7.24", "disabled_plugins = ['io.containerd.cri.v1.images']", ""},
		{"1.7.24", oldName + "\ncontainerd.runtimes.runc.options.SystemdCgroup = false", "must be true for runc"},
		{"2.3.9", newName + "\ncontainerd.runtimes.runc.options.SystemdCgroup = false", ""},
		{"2.3.9", newName + "\ncontainerd.default_runtime_name = 'nvidia'", ""},
		{"2.3.9", "root = '/data'\npassword = hunter2", "its line 2 is not valid TOML"},
	} {
		p, plain, gpu := containerdPool(t, c.version, "machineGroups: [{machines: [gpu], kubelet: {maxPods: 9}}]")
		p.Spec.MachineGroups[0].Containerd = c.settings
		got := strings.Join(p.ContainerdProblems(gpu), "\n")
		if !strings.Contains(got, c.want) || strings.HasPrefix(got, "spec.machineGroups[0].containerd: ") != (c.want != "") {
			t.Errorf("containerd %s with %q: got %q, want %q", c.version, c.settings, got, c.want)
		}
		if outside := p.ContainerdProblems(plain); outside != nil {
			t.Errorf("a machine outside the group has %q", outside)
		}
		containerdFile(t, p, gpu, containerdConfig) // a plan is made before it is refused
	}
}

func TestContainerdProblemsOfOtherFields(t *testing.T) {
	const (
		dropIn      = `files: [{path: /etc/containerd/conf.d/gpu.toml, content: "[plugins.'io.containerd.grpc.v1.cri']\nstream_server_port = '1'"}]`
		credentials = "registryCredentials: {docker.io: login}"
	)
	for _, c := range []struct{ version, fields, want string }{
		{"1.7.24", dropIn, "does not merge a drop-in"}, {"2.0.5", dropIn, ""},
		{"2.7.0", credentials, "ends with containerd 2.6"}, {"2.6.9", credentials, ""},
	} {
		p, n, _ := containerdPool(t, c.version, c.fields)
		if got := strings.Join(p.ContainerdProblems(n), "\n"); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("containerd %s with %s: got %q, want %q", c.version, c.fields, got, c.want)
		}
	}
}
