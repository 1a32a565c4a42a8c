package poolfile_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

const (
	head      = "apiVersion: berth.dev/v1alpha1\nkind: Pool\nspec:\n"
	oneMaster = head + "  machines: [{host: a, roles: [Master]}]\n"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(t *testing.T, text string) *poolfile.File {
	t.Helper()
	file, err := poolfile.Parse("pool.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return file
}

func equal(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func TestDefaults(t *testing.T) {
	got := parse(t, head+`
  ssh: {user: ops, jumpHosts: [gate]}
  machines:
  - {host: GPU_1.Example.com, roles: [master, NODE]}
  - {host: "fd00::1", port: 2222, user: root, jumpHosts: [], roles: [Master], labels: {rack: 07, gpu: true}}
  loadBalancer: API.example.com
  versions: {kubernetes: v1.35.0, keepalived: v2.0.4}
  kubeAPIServer: {secure-port: 8443, profiling: false, goaway-chance: 0.010}
  kubelet: {kind: KubeletConfiguration, MaxPods: "200", failSwapOn: no, evictionHard: {}, kubeReserved: {cpu: 1}}
`).Pool
	equal(t, &berth.Pool{
		TypeMeta:   metav1.TypeMeta{APIVersion: "berth.dev/v1alpha1", Kind: "Pool"},
		ObjectMeta: metav1.ObjectMeta{Name: "berth"},
		Spec: berth.PoolSpec{
			SSH: berth.Login{User: "ops", JumpHosts: []string{"gate"}},
			Machines: []berth.Machine{{
				Host: "GPU_1.Example.com", Name: "gpu-1.example.com", Roles: []berth.Role{berth.RoleMaster, berth.RoleNode},
				Login: berth.Login{User: "ops", JumpHosts: []string{"gate"}},
			}, {
				Host: "fd00::1", Name: "fd00--1-2222", Roles: []berth.Role{berth.RoleMaster},
				Login: berth.Login{User: "root", Port: 2222, JumpHosts: []string{}}, Labels: map[string]string{"rack": "07", "gpu": "true"},
			}},
			LoadBalancer:  "api.example.com:8443",
			Network:       berth.Network{Pods: "10.244.0.0/16", Services: "10.96.0.0/12", Domain: "cluster.local", Plugin: berth.NetworkFlannel},
			Versions:      berth.Versions{Kubernetes: "1.35.0", Keepalived: "v2.0.4"},
			KubeAPIServer: map[string]string{"secure-port": "8443", "profiling": "false", "goaway-chance": "0.010"},
			Kubelet:       &runtime.RawExtension{Raw: []byte(`{"evictionHard":{},"failSwapOn":false,"kubeReserved":{"cpu":"1"},"maxPods":200}`)},
		},
	}, got)
	equal(t, 8443, poolfile.APIPort(&got.Spec))
	equal(t, 6443, poolfile.APIPort(&berth.PoolSpec{}))
}

func TestAddressDefaults(t *testing.T) {
	for line, want := range map[string]string{
		`virtualIP: {address: 192.0.2.10}`:              "10.244.0.0/16 10.96.0.0/12 &{192.0.2.10 10}",
		`virtualIP: {address: 192.0.2.0}`:               "10.244.0.0/16 10.96.0.0/12 &{192.0.2.0 255}",
		`virtualIP: {address: 192.0.2.10, routerID: 7}`: "10.244.0.0/16 10.96.0.0/12 &{192.0.2.10 7}",
		`virtualIP: {address: "FD00:0::1:10"}`:          "fd00:10:244::/56 fd00:10:96::/112 &{fd00::1:10 16}",
		`network: {pods: "fd01::/56"}`:                  "fd01::/56 fd00:10:96::/112 <nil>",
		`network: {services: "fd01::/112"}`:             "fd00:10:244::/56 fd01::/112 <nil>",
		`loadBalancer: "fd00::9"`:                       "10.244.0.0/16 10.96.0.0/12 <nil>[fd00::9]:6443",
		`loadBalancer: "[fd00::9]:443"`:                 "10.244.0.0/16 10.96.0.0/12 <nil>[fd00::9]:443",
	} {
		spec := parse(t, oneMaster+"  "+line).Pool.Spec
		equal(t, want, fmt.Sprintf("%s %s %v%s", spec.Network.Pods, spec.Network.Services, spec.VirtualIP, spec.LoadBalancer))
	}
}

func TestNodeNames(t *testing.T) {
	long := strings.Repeat("a", 70)
	for fields, want := range map[string]string{
		"host: 192.0.2.1":             "192.0.2.1",
		`host: "::"`:                  "host",
		`host: "fe80::1%eth0"`:        "fe80--1-eth0",
		"host: _a_.b.":                "a.b",
		"host: gpu." + long:           "gpu",
		"port: 22, host: " + long:     long[:60] + "-22",
		"host: a, name: Own, port: 1": "own",
	} {
		equal(t, want, parse(t, head+"  ssh: {port: 2222}\n  machines: [{roles: [Master], "+fields+"}]").Pool.Spec.Machines[0].Name)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = head + `  machines:
  - host: a
    roles: [Master]
    labels: {x: z}
  - host: b
    roles: [Node]
    labels: {x: z}
`
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":             "\ufeff" + clean,
		"UTF-16":          must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"empty documents": "---\n# nothing\n---\n" + clean + "...\n---\n",
		"letter case":     strings.NewReplacer("kind: Pool", "Kind: pool", "machines", "MACHINES", "Master", "master").Replace(clean),
		"empty fields":    clean + "  virtualIP:\n  ssh: {}\n  kubelet: ~\n",
		"JSON":            string(must(json.MarshalIndent(json.RawMessage(must(yaml.YAMLToJSON([]byte(clean)))), "", "\t"))),
		"anchors":         head + "  machines:\n  - &a {host: a, roles: [Master], labels: {x: z}}\n  - {host: b, <<: [{roles: [Node]}, *a]}\n",
	} {
		t.Run(name, func(t *testing.T) { equal(t, parse(t, clean).Pool, parse(t, text).Pool) })
	}
}

func TestLimits(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 25 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for want, text := range map[string]string{
		"pool.yaml:1: the file is larger than 4 MiB": oneMaster + strings.Repeat("#", 4<<20),
		"more than 200000 keys and values":           bomb,
		"or 16 MiB":                                  "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 20) + "]",
		"nested more than 32 levels":                 strings.Repeat("[", 40) + strings.Repeat("]", 40),
		"exceeded max depth":                         strings.Repeat("[", 1<<20),
		"longer than 512 bytes":                      strings.Repeat("k", 600) + ": v",
		"pool.yaml:5: this line is not in UTF-8":     oneMaster + "# caf\xe9\n",
		"must be a quantity":                         oneMaster + "  kubelet: {reservedMemory: [{numaNode: 0, limits: {memory: 1e-999999999}}]}",
		"at most 16 hosts":                           oneMaster + "  ssh: {jumpHosts: [" + strings.Repeat("a,", 17) + "]}",
		"the first 100 mistakes":                     head + "  machines: [" + strings.Repeat("{x: y},", 5000) + "]",
	} {
		_, err := poolfile.Read("pool.yaml", strings.NewReader(text))
		wantError(t, err, want)
	}
}

func TestSecretsFile(t *testing.T) {
	folder := t.TempDir()
	load := func(pool, secrets string) (*poolfile.File, error) {
		if err := errors.Join(
			os.WriteFile(filepath.Join(folder, "pool.yaml"), []byte(pool), 0o600),
			os.WriteFile(filepath.Join(folder, "a.yaml"), []byte(secrets), 0o600),
		); err != nil {
			t.Fatal(err)
		}
		return poolfile.Load(filepath.Join(folder, "pool.yaml"))
	}
	const pool = oneMaster + "  secretsFile: a.yaml\n  ssh: {credentialSecret: login}\n"
	file := must(load(pool, secret("login", "username", "ops")))
	equal(t, "ops", must(file.Target(file.Pool.Spec.Machines[0])).User)

	_, err := load(pool+"  bogus: 1\n", oneMaster+secret("login", "username", "o p s"))
	problems, _ := errors.AsType[poolfile.Problems](err)
	var places []string
	for _, p := range problems {
		places = append(places, fmt.Sprintf("%s:%d", filepath.Base(p.File), p.Line))
	}
	equal(t, []string{"pool.yaml:7", "a.yaml:1", "a.yaml:10"}, places)
}

func examples(t testing.TB) []string {
	paths := must(filepath.Glob("../../../examples/pool/*.yaml"))
	if len(paths) == 0 {
		t.Fatal("found no examples")
	}
	return paths
}

// Whatever loads has valid names, and loads the same once it is written back.
func FuzzParse(f *testing.F) {
	for _, path := range examples(f) {
		f.Add(must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := poolfile.ParseKept("pool.yaml", data, nil, nil) // which reads no file that the text names
		if err != nil {
			if problems, _ := errors.AsType[poolfile.Problems](err); len(problems) == 0 || problems[0].Line < 1 {
				t.Fatalf("the error has no line: %v", err)
			}
			return
		}
		if err := file.Validate(""); err != nil && !errors.As(err, new(poolfile.Problems)) {
			t.Fatalf("the error has no line: %v", err)
		}
		for _, m := range file.Pool.Spec.Machines {
			if _, err := file.Target(m); err != nil || len(validation.IsDNS1123Subdomain(m.Name)) > 0 {
				t.Fatalf("machine %q: %v", m.Name, err)
			}
		}
		if written := must(poolfile.Marshal(file.Pool)); !strings.Contains(string(written), "Secret") {
			equal(t, string(written), string(must(poolfile.Marshal(parse(t, string(written)).Pool))))
		}
	})
}
