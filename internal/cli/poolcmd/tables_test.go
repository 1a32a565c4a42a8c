package poolcmd

import (
	"io"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/cli/displaytest"
	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func TestStatusTable(t *testing.T) {
	var status pool.Status
	err := yaml.UnmarshalStrict([]byte(`
name: lab
endpoint: 192.0.2.10:6443
berthImage: registry.example.com/platform/berth@sha256:9f86d081884c7d65
machines:
- {name: control-plane-1, state: Ready, roles: [Master, Node], address: 192.0.2.11, kubernetes: v1.37.2, etcdMember: voter,
   holdsVirtualIP: true, certificates: [{expires: "2028-01-01T00:00:00Z"}]}
- {name: gpu-worker-rack-12-03, state: Unreachable, roles: [Node], address: 192.0.2.103,
   reason: "ssh: dial tcp 192.0.2.103:22: connect: no route to host, also after three tries"}
`), &status)
	if err != nil {
		t.Fatal(err)
	}
	displaytest.Check(t, "status", func(w io.Writer) { printPoolStatus(w, &status) })
}

func TestSummaryTable(t *testing.T) {
	file, err := poolfile.Parse("pool.yaml", []byte(`
apiVersion: berth.dev/v1alpha1
kind: Pool
spec:
  machines:
  - {name: control-plane-1, host: 192.0.2.11, user: ops, roles: [Master, Node]}
  - {name: gpu-worker-rack-12-03, host: gpu-03.rack-12.example.com, user: ops, roles: [Node], jumpHosts: [bastion.example.com]}
`))
	if err != nil {
		t.Fatal(err)
	}
	displaytest.Check(t, "summary", func(w io.Writer) { printPoolSummary(w, file.Pool) })
}
