package e2e

import (
	"context"
	"testing"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/supply"
)

const diskManifests = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: disks.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Disk, plural: disks}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: v1, kind: Namespace, metadata: {name: storage}}
---
{apiVersion: example.com/v1, kind: Disk, metadata: {name: first, namespace: storage}}
`

// TestPodNetwork has a pool grow from one host to two and shrink again. The check's kubectl is real, and so
// is the network between the hosts.
func TestPodNetwork(t *testing.T) {
	inLane(t)
	o := newOperator(t)
	m1, w1 := o.AddHost("m1"), o.AddHost("w1")
	describe := func(fields string, withWorker bool) {
		machines := "{host: m1, roles: [Master]}"
		if withWorker {
			machines += ", {host: w1, roles: [Node]}"
		}
		o.write("pool.yaml", "apiVersion: berth.dev/v1alpha1\nkind: Pool\nspec: {berth: {skip: true}, manifests: [disks.yaml], machines: ["+machines+"], "+
			"versions: {kubernetes: "+o.KubernetesVersion()+", flannel: "+flannelVersion+"}, "+fields+"}\n")
	}
	const (
		dnsHosts = "get pods -n kube-system -l k8s-app=kube-dns -o jsonpath={.items[*].spec.nodeName}"
		leftover = "get pods,services,networkpolicies -n kube-system -o name"
		policies = "get daemonsets,serviceaccounts,clusterroles,clusterrolebindings -n kube-flannel -o name"
	)
	o.write("disks.yaml", diskManifests)
	describe("", false)
	flannel, plugin := supply.FlannelImages(flannelVersion)
	o.succeeds("pool bundle --from " + o.BundleFolder(flannel, plugin, supply.NetworkPolicyImage(&berth.PoolSpec{})))

	o.succeeds(apply, "apply kube-network-policies", "check that a pod on every host reaches another pod and gets answers from DNS", "apply disks.yaml", "!disruption budget")
	o.asks(m1, "get disks -n storage", "first")
	o.asks(m1, "auth can-i watch networkpolicies -A --as system:serviceaccount:kube-flannel:flannel-network-policies", "yes")
	o.asks(m1, dnsHosts, "^m1 m1$")

	// The second host joins with the network broken in two ways.
	mendRoute, mendDNS := m1.BlockPodsOf(w1), w1.BreakDNS()
	describe("", true)
	killed := o.command(apply)
	o.must(killed.Start())
	o.asks(m1, leftover, "berth-network-check-client-")
	o.must(killed.Process.Kill())
	_ = killed.Wait()
	o.eventually(func(context.Context) error {
		_, err := m1.Try("flock --nonblock /run/berth-pool.lock true")
		return err
	})
	describe("kubeadm: {timeouts: {controlPlaneComponentHealthCheck: 20s}}", true)
	o.fails(apply, "a pod on m1 does not reach a pod on w1: .*no route to host", "!a pod on w1 does not reach a pod on m1", "UDP port 8472", "10.244.0.0/16",
		"a pod on w1 does not reach a pod by its name in DNS", "!a pod on m1 does not reach a pod by its name", "k8s-app=kube-proxy")
	o.has(o.asks(m1, leftover), "!berth-network-check")
	o.fails("pool status", `m1 +Ready`, `w1 +NotReady`, "w1: it has failed the check of the pod network")

	mendRoute()
	mendDNS()
	describe("", true)
	o.asks(m1, "cordon m1")
	o.succeeds(apply, "check that a pod on w1 reaches a pod on another host", "spread CoreDNS", "!apply disks.yaml")
	o.asks(m1, dnsHosts, "^(m1 w1|w1 m1)$")
	o.asks(m1, "get pdb -n kube-system berth-coredns -o jsonpath={.status.disruptionsAllowed}", "^1$")
	o.has(o.asks(m1, leftover), "!berth-network-check")
	o.succeeds(apply, "Nothing to do")
	o.succeeds("pool status", "!pod network")

	describe("network: {backend: {Type: host-gw}}", true)
	o.fails(apply, "nothing was changed", "type host-gw in place of vxlan")

	// The last worker leaves, though its replica of CoreDNS has nowhere to go.
	describe("security: {enforceNetworkPolicy: false}", false)
	o.succeeds(apply+" --yes", "delete the disruption budget", "remove kube-network-policies")
	o.has(o.asks(m1, policies), "kube-flannel-ds", "!flannel-network-policies")
	o.succeeds(apply, "Nothing to do")
}
