package plan

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
)

// refresh keeps the machines that have joined running, and their Nodes and records true. An upgrade does
// so for each machine in its turn.
func (p *planner) refresh(members []*machine) {
	var steps []Step
	for _, m := range members {
		node, registered := p.cluster.Nodes[m.Name]
		current := len(p.changes(m)) == 0
		if current && !m.host.Runs(facts.Kubelet) || !registered { // a kubelet registers only when it starts
			steps = append(steps, start(m))
		}
		if p.Pool.RunsKeepalived(m.Node) &&
			(!p.Pool.InForce(render.Keepalived, m.Node, m.host) || p.Pool.KeepalivedIsPackaged() && !m.host.Runs(facts.Keepalived)) {
			steps = append(steps, configure(m, render.Keepalived))
		}
		has, wanted := p.cluster.Records[m.Name], RecordOf(m.Node, p.cluster.Members)
		if current && (!registered || !marked(node, &m.Machine) || !equality.Semantic.DeepEqual(has.Spec, wanted.Spec) || !equality.Semantic.DeepEqual(has.Status, wanted.Status)) {
			steps = append(steps, record(m))
		}
	}
	p.stage(steps...)
}

func record(m *machine) Step { return m.step(Record, "set its labels and taints, and record it") }

func marked(node facts.Node, m *berth.Machine) bool {
	for key, value := range m.Labels {
		if has, set := node.Labels[key]; !set || has != value {
			return false
		}
	}
	return !node.Drained && !slices.ContainsFunc(render.Taints(m), func(wanted corev1.Taint) bool {
		return !slices.ContainsFunc(node.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&wanted) && t.Value == wanted.Value })
	})
}

// RecordOf returns what the cluster is to keep of a node that has joined.
func RecordOf(n *render.Node, members []facts.Member) berth.ProvisionedMachine {
	record := berth.ProvisionedMachine{Spec: n.Machine, Status: berth.ProvisionedMachineStatus{Node: n.Name, Versions: n.Versions}}
	record.Name = n.Name
	for _, member := range members {
		if member.Is(&n.Machine) {
			record.Status.EtcdMember = &berth.EtcdMember{ID: strconv.FormatUint(member.ID, 16), Name: member.Name, PeerURLs: member.PeerURLs, ClientURLs: member.ClientURLs}
		}
	}
	return record
}
