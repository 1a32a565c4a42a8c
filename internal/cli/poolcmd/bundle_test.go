package poolcmd_test

import (
	"bytes"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/berth-dev/berth/internal/packaging/image"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/supply"
)

const bundledPool = `apiVersion: berth.dev/v1alpha1
kind: Pool
metadata: {name: edge}
spec:
  machines: [{host: 192.0.2.1, roles: [Master, Node]}]
  virtualIP: {address: 192.0.2.10}
  network: {plugin: none}
  versions: {kubernetes: v1.34.3, containerd: 2.3.5, runc: 1.5.0, cni: 1.9.0}
  berth: {skip: true}
`

// enterBundleFolder has a pool file, and the folders programs and images with all that it needs.
func enterBundleFolder(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("kubeadm is asked only on Linux")
	}
	var saved bytes.Buffer
	err := image.WriteTar(&saved, fstest.MapFS{
		"manifest.json": {Data: []byte(`[{"Config": "config.json", "RepoTags": ["registry.k8s.io/pause:3.10.1"], "Layers": []}]`)},
		"config.json":   {Data: []byte("{}")},
	})
	if err != nil {
		t.Fatal(err)
	}
	files := fstest.MapFS{"pool.yaml": {Data: []byte(bundledPool)}, "images/pause.tar": {Data: saved.Bytes()}}
	for name := range strings.FieldsSeq("kubeadm kubelet kubectl containerd containerd-shim-runc-v2 ctr runc cni/bridge") {
		files["programs/"+name] = &fstest.MapFile{Data: []byte("#!/bin/sh\necho registry.k8s.io/pause:3.10.1\n")}
	}
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", files); err != nil {
		t.Fatal(err)
	}
}

func runPoolBundle(args string) (stdout, stderr string, err error) {
	return execute("", strings.Fields("bundle "+args)...)
}

func TestPoolBundle(t *testing.T) {
	enterBundleFolder(t)
	stdout, stderr, err := runPoolBundle("--from programs --from images --arch arm64,amd64")
	if want := "Wrote pool-bundle.zip (0.0 MiB) for amd64 and arm64: Kubernetes 1.34.3, containerd 2.3.5, runc 1.5.0, " +
		"CNI plugins 1.9.0 and their images.\n"; err != nil || stdout != want {
		t.Fatalf("got %q, %v, want %q", stdout, err, want)
	}
	for _, want := range []string{"Adding registry.k8s.io/pause:3.10.1 for arm64\n", "warning: the bundle has no keepalived"} {
		if !strings.Contains(stderr, want) {
			t.Errorf("%q is not in:\n%s", want, stderr)
		}
	}

	file, err := poolfile.Load("pool.yaml")
	if err != nil {
		t.Fatal(err)
	}
	source, err := supply.OpenBundle("pool-bundle.zip", &file.Pool.Spec)
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	if offer := source.Offer(); len(offer.Lacks) > 0 || len(offer.Images["arm64"]) != 1 {
		t.Errorf("the bundle offers %+v", offer)
	}
}

func TestPoolBundleMistakes(t *testing.T) {
	enterBundleFolder(t)
	for args, want := range map[string]string{
		"":                             "image registry.k8s.io/pause:3.10.1 for",
		"extra":                        "takes no argument",
		"-f typo.yaml":                 "typo.yaml",
		"--from=":                      "--from is empty",
		"--arch=":                      "--arch is empty",
		"--output=":                    "--output is empty",
		"--arch riscv64":               `"riscv64" is not one of amd64, arm64`,
		"--from images -o ./pool.yaml": "would replace the pool file",
	} {
		if stdout, _, err := runPoolBundle("--from programs " + args); err == nil || !strings.Contains(err.Error(), want) || stdout != "" {
			t.Errorf("%s: got %q, %v, want %q", args, stdout, err, want)
		}
	}
	if left, err := os.ReadDir("."); err != nil || len(left) != 3 {
		t.Errorf("the folder has %v, %v", left, err)
	}
}
