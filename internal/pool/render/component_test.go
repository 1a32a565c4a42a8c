package render_test

import (
	"fmt"
	"strings"
	"testing"

	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/util/config"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/expect"
	"github.com/berth-dev/berth/internal/pool/render"
)

const withFiles = `{apiVersion: berth.dev/v1alpha1, kind: Pool, spec: {
  virtualIP: {address: 10.0.0.100}, versions: {kubernetes: 1.37.2},
  machines: [{host: 10.0.0.11, roles: [Master]}, {host: 10.0.0.21, roles: [Node], labels: {gpu: h100}}],
  kubeAPIServer: {token-auth-file: /etc/tokens.csv, audit-policy-file: /policy/audit.yaml, audit-log-path: /var/log/audit/api.log},
  kubeadm: {extraVolumes: {kubeAPIServer: [{hostPath: /srv/policy, mountPath: /policy}]},
    patches: [{target: etcd, patch: "metadata: {labels: {a: b}}"}, {target: kubeletconfiguration, type: merge, patch: "maxPods: 50"}]},
  files: [{path: /etc/tokens.csv, content: %s}, {path: /srv/policy/audit.yaml, content: rules}, {path: /etc/motd, content: %s}],
  machineGroups: [{nodeSelector: {gpu: h100}, kubelet: {failSwapOn: false}, files: [{path: /etc/motd, content: gpu}]}]}}`

func masterAndWorker(t *testing.T, tokens, motd string) (p *render.Pool, master, worker *render.Node) {
	p, master = settled(t, fmt.Appendf(nil, withFiles, tokens, motd))
	return p, master, &render.Node{Machine: p.Spec.Machines[1]}
}

func listing(files []render.File) string {
	var text strings.Builder
	for _, file := range files {
		fmt.Fprintf(&text, "%s: %s\n", file.Path, file.Text)
	}
	return text.String()
}

func matches(t *testing.T, text string, patterns ...string) {
	t.Helper()
	if err := expect.Mismatch(text, patterns...); err != nil {
		t.Error(err)
	}
}

func TestFilesThatFlagsNameStayOnTheMasters(t *testing.T) {
	p, master, worker := masterAndWorker(t, "secret", "hello")
	matches(t, listing(p.HostFiles(master)), "^/etc/tokens.csv: secret", "^/srv/policy/audit.yaml: rules", "^/etc/motd: hello")
	matches(t, listing(p.HostFiles(worker)), `\A/etc/motd: gpu\n\z`)

	configuration := p.InitConfiguration(master)
	if err := kubeadm.ValidateConfig([]byte(configuration), false, false); err != nil {
		t.Fatal(err)
	}
	matches(t, configuration, "hostPath: /etc/tokens.csv", "hostPath: /var/log/audit$", "hostPath: /srv/policy$", "!hostPath: /policy", "!motd", "!secret")
}

func TestOnlyAFileThatItReadsRestartsAComponent(t *testing.T) {
	state := func(tokens, motd string) string {
		p, master, _ := masterAndWorker(t, tokens, motd)
		return fmt.Sprint(p.SettingsOf(master), listing(p.Patches(master)))
	}
	if before := state("one", "one"); before != state("one", "two") || before == state("two", "one") {
		t.Errorf("the settings are to follow the tokens, and not the message of the day:\n%s", before)
	}
}

func TestAGroupChangesOnlyItsKubelets(t *testing.T) {
	p, master, worker := masterAndWorker(t, "secret", "hello")
	matches(t, listing(p.Patches(worker)), `(?s)-0000\+merge.yaml: maxPods: 50.*-0001\+merge.yaml: \{"failSwapOn":false\}`, "!etcd", "!kube-apiserver")
	matches(t, listing(p.Patches(master)), `etcd-0000\+strategic.yaml`, "maxPods", "!failSwapOn")
	matches(t, listing(p.Files(render.Kubelet, worker)), "!swapoff")
	matches(t, listing(p.Files(render.Kubelet, master)), "swapoff")
}

func TestARestoreTakesBackVolumesAndPatches(t *testing.T) {
	p, _, _ := masterAndWorker(t, "secret", "hello")
	rewound := &render.Pool{Spec: &berth.PoolSpec{Network: p.Spec.Network}}
	render.TakeSettings(rewound.Spec, p.Settings())
	if want, got := fmt.Sprint(p.Settings()), fmt.Sprint(rewound.Settings()); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}
