package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/pool/supply"
	"github.com/berth-dev/berth/internal/pool/testhost"
)

const budgeted = `
{apiVersion: v1, kind: Pod, metadata: {name: work, labels: {app: work}}, spec: {nodeName: w1, containers: [{name: main, image: work}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: work}, spec: {minAvailable: 1, selector: {matchLabels: {app: work}}}}`

const nodes = "get nodes --no-headers -o custom-columns=:.metadata.name,:.status.nodeInfo.kubeletVersion,:.spec.unschedulable"

// TestUpgradeAndBack takes a master and a worker to the next minor version with new settings, and back
// again with the backup that the upgrade has made.
func TestUpgradeAndBack(t *testing.T) {
	inLane(t)
	o := newOperator(t)
	older, newer, recipient := o.OlderKubernetesVersion(), o.KubernetesVersion(), o.newKey("key")
	m1, w1 := o.AddHost("m1", testhost.WithKeepalived()), o.AddHost("w1")
	describe := func(version, settings string) {
		o.write("pool.yaml", fmt.Sprintf(`{apiVersion: berth.dev/v1alpha1, kind: Pool, metadata: {name: lab}, spec: {
  virtualIP: {address: %s}, versions: {kubernetes: %s, flannel: %s}, berth: {skip: true}, backup: {recipients: [%s], folder: backups},
  machines: [{host: m1, roles: [Master, Node]}, {host: w1, roles: [Node]}], %s}}`, o.VirtualIP(), version, flannelVersion, recipient, settings))
	}
	flannel, plugin := supply.FlannelImages(flannelVersion)
	for _, version := range []string{newer, older} {
		describe(version, "")
		o.succeeds("pool bundle -o " + version + ".zip --from " + o.BundleFolderOf(version, flannel, plugin))
	}
	// kubeadm's upgrade stumbles over a cluster that has had no CoreDNS.
	const withoutDNS = "kubeadm: {skipCoreDNS: true}"
	describe(older, withoutDNS)
	o.succeeds("pool apply --bundle " + older + ".zip")

	// A Node is ready even where its pods get no network, but the pool is not.
	mend := w1.BreakProxy()
	o.asks(m1, "get -n kube-system pods --field-selector spec.nodeName=w1", "CrashLoopBackOff")
	o.asks(m1, "get node w1 -o jsonpath={.status.conditions[*].type}", "^Ready$")
	o.fails("pool status", `w1 +NotReady`, "w1: flannel has not come up")
	describe(older, "kubeadm: {skipCoreDNS: true, timeouts: {controlPlaneComponentHealthCheck: 3s}}")
	o.fails("pool apply --bundle "+older+".zip", "w1: wait until flannel is up: .*kube-proxy has ended with code 1; see kubectl logs -n kube-system kube-proxy-")
	mend()
	describe(older, withoutDNS)
	o.succeeds("pool apply --bundle " + older + ".zip")

	o.asks(m1, "apply -f - <<<'"+budgeted+"'")
	o.asks(m1, "get pod work", "Running")
	o.asks(m1, "cordon m1")
	const proxies = "get pods -n kube-system -l k8s-app=kube-proxy --field-selector spec.nodeName=m1 -o name"
	proxy := strings.TrimSpace(o.asks(m1, proxies, "kube-proxy"))

	upgrade := "pool apply --bundle " + newer + ".zip"
	describe(newer, "kubeAPIServer: {event-ttl: 7m}, certificates: {extraNames: [new.example.com]}, kubelet: {maxPods: 55}, kubeProxy: {mode: nftables}")
	o.unchanged([]*testhost.Host{m1, w1}, func() {
		o.succeeds(upgrade+" --dry-run", "1. m1: back up", "upgrade the cluster to "+newer)
		o.fails(upgrade, "evicts the pods of m1, w1", "To consent, add --yes")
	})
	m1.Fault("upgrade:after-upload-config", nil)
	o.fails(upgrade+" --yes", "Wrote and verified backups/lab-", "stopped kubeadm at upgrade:after-upload-config")
	o.fails("pool status", `m1 +Interrupted`, "m1: it was getting new versions or settings")

	// The worker, which a budget holds, is open again and has what it had. A person's cordon stays.
	o.fails(upgrade+" --yes --drain-timeout 3s", "!back up", "m1: update kubeadm's add-ons", "w1: drain it: .*still there: .*default/work")
	o.asks(m1, nodes, `^m1 +v`+newer+` +true`, `^w1 +v`+older+` +<none>`)
	o.has(w1.Run("kubelet --version; cat /var/lib/berth/membership.json /var/lib/kubelet/config.yaml"), older, "!changing", "!maxPods")

	o.asks(m1, "delete pdb work --ignore-not-found")
	o.succeeds(upgrade+" --yes", "!m1:", "The pool is as the file says")
	o.succeeds(upgrade, "^Nothing to do")
	o.asks(m1, nodes, `^m1 +v`+newer+` +true`, `^w1 +v`+newer+` +<none>`)
	o.asks(m1, "version", "Server Version: v"+newer)
	o.asks(m1, "get -n kube-system -o yaml daemonset/kube-proxy configmap/kube-proxy deployment/coredns", "kube-proxy:v"+newer, "mode: nftables", "berth.dev/restarted")
	o.has(m1.Run("cat /etc/kubernetes/manifests/kube-apiserver.yaml; kubectl --kubeconfig /etc/kubernetes/admin.conf --tls-server-name new.example.com get --raw /readyz"), "--event-ttl=7m", "^ok$")
	o.has(w1.Run("cat /var/lib/kubelet/{config.yaml,kubeadm-flags.env}; ls /usr/local/lib"), "maxPods: 55", "--node-ip=", "!pod-infra", "!^berth$")

	// The way back is the backup, on the same hosts.
	describe(older, "")
	o.fails("pool apply --yes --bundle "+older+".zip", "cannot go back to "+older)
	backups, err := filepath.Glob(o.path("backups/*"))
	if err != nil || len(backups) != 1 {
		t.Fatal(backups, err)
	}
	restore := "pool restore -i key --bundle " + older + ".zip " + backups[0]
	o.fails(restore, "takes the cluster back to the backup", "To consent, add --yes")
	describe(newer, "kubeAPIServer: {no-such-flag: x}")
	o.succeeds(restore+" --yes", "the backup is of Kubernetes "+older, "gets the backup's kubeAPIServer", "m1 keeps its old data", "w1: join as a worker", "The cluster is restored")
	o.asks(m1, proxies, proxy) // the API is where it was
	o.asks(m1, nodes, `^m1 +v`+older+` +true`, `^w1 +v`+older+` +<none>`)
	o.asks(m1, "get pod/work pdb/work")
	o.has(m1.Run("cd /var/lib/berth/set-aside/*; find . -type f; ls /var/lib/etcd"), "^./member/snap/db$", "^./kubernetes/pki/ca.key$", "!restored", "!snapshot")
	describe(older, "")
	o.succeeds("pool apply --bundle "+older+".zip", "^Nothing to do")

	// A cluster is known by its CA, whatever its names.
	other, _ := o.newCA()
	m1.Run("cat >/etc/kubernetes/pki/ca.crt <<<'" + string(other) + "'")
	o.fails(restore+" --yes", "m1: the backup is of another cluster")
	o.has(o.said.String(), "!PRIVATE KEY", "!AGE-SECRET", `!\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)
}
