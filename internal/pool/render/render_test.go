package render_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	core "k8s.io/client-go/applyconfigurations/core/v1"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/util/config"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/render"
)

var update = flag.Bool("update", false, "rewrite the expected files")

// TestFiles compares what the first machine of each pool in testdata gets. The pool file is the archive's comment.
func TestFiles(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatal("no pools", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			p, n := settled(t, want.Comment)
			got := &txtar.Archive{Comment: want.Comment}
			add := func(name, text string) { got.Files = append(got.Files, txtar.File{Name: name, Data: []byte(text)}) }
			for _, part := range []render.Part{render.Kernel, render.Containerd, render.Kubelet, render.Keepalived} {
				for _, file := range p.Files(part, n) {
					add(fmt.Sprintf("%s %o", file.Path, file.Mode), file.Text)
					if !part.Owns(file.Path) {
						t.Errorf("no pattern of %s matches %s, so an apply would never see it", part, file.Path)
					}
				}
			}
			first, join := p.InitConfiguration(n), p.JoinConfiguration(n, "abcdef.0123456789abcdef", "sha256:"+render.Digest(""))
			for _, configuration := range []string{first, join, p.UpgradeConfiguration(n, nil), p.CertificatesConfiguration(n, p.Versions.Kubernetes, "/etc/kubernetes/pki")} {
				// The end-to-end test has an older kubeadm. This is the newest one's `config validate`.
				if err := kubeadm.ValidateConfig([]byte(configuration), false, false); err != nil {
					t.Errorf("kubeadm: %v\n%s", err, configuration)
				}
			}
			add("init", first)
			add("join", join)
			add("upgrade", p.UpgradeConfiguration(n, nil))
			add("membership", p.Membership(n).In(facts.Joined))
			for _, object := range p.Flannel() {
				if settings, is := object.(*core.ConfigMapApplyConfiguration); is {
					add("flannel", settings.Data["net-conf.json"])
					if !json.Valid([]byte(settings.Data["cni-conf.json"])) {
						t.Error("the CNI configuration is not JSON")
					}
				}
			}
			if *update {
				if err := os.WriteFile(path, txtar.Format(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(txtar.Format(want)), string(txtar.Format(got))); diff != "" {
				t.Errorf("-want +got (-update rewrites the file):\n%s", diff)
			}
		})
	}
}

func settled(t *testing.T, text []byte) (*render.Pool, *render.Node) {
	file, err := poolfile.Parse("pool.yaml", text)
	if err != nil {
		t.Fatal(err)
	}
	spec := &file.Pool.Spec
	p := &render.Pool{Name: file.Pool.Name, Spec: spec, File: file, Endpoint: plan.SharedEndpoint(spec), APIPort: poolfile.APIPort(spec), Versions: spec.Versions}
	for _, m := range spec.Machines {
		if m.Has(berth.RoleMaster) {
			p.Masters = append(p.Masters, m.Host)
		}
	}
	n := &render.Node{Machine: spec.Machines[0], Family: facts.Debian, Versions: spec.Versions, PauseTag: "3.10.2"}
	n.Address, n.VIPNetworkInterface = n.Host, "eth0"
	return p, n
}
