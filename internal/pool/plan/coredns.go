package plan

import (
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/render"
)

// The actions on CoreDNS. None changes its Deployment, which kubeadm writes anew at each upgrade.
const (
	ApplyDNSBudget  Action = "apply-dns-budget"
	RemoveDNSBudget Action = "remove-dns-budget"
	SpreadDNS       Action = "spread-dns"
)

// canSpreadDNS reports whether the file has CoreDNS, and two machines for it.
func (p *planner) canSpreadDNS() bool {
	homes := slices.DeleteFunc(slices.Clone(p.Pool.Spec.Machines), func(m berth.Machine) bool { return !render.TakesCoreDNS(&m) })
	return !p.Pool.Spec.Kubeadm.SkipCoreDNS && !p.cluster.CoreDNS.Absent && len(homes) > 1
}

// budgetDNS comes before any drain. With one machine for CoreDNS, a budget could only block its drain. And
// Kubernetes evicts no pod that has two budgets, so Berth's gives way to the user's.
func (p *planner) budgetDNS() {
	switch has, wanted := p.cluster.CoreDNS.OwnBudget, p.canSpreadDNS() && !p.cluster.CoreDNS.OtherBudget; {
	case wanted && !has:
		p.stage(Step{Action: ApplyDNSBudget, Title: "give CoreDNS a disruption budget"})
	case has && !wanted:
		p.stage(Step{Action: RemoveDNSBudget, Title: "delete the disruption budget " + render.CoreDNSBudgetName})
	}
}

// spreadDNS plans for what is seen, and for a new cluster, whose replicas all start on the first master.
// Where joins and drains leave them together, the next plan of the same apply sees that.
func (p *planner) spreadDNS() {
	switch has := p.cluster.CoreDNS; {
	case p.Pool.Spec.Kubeadm.SkipCoreDNS:
	case has.Crowded && has.Immovable:
		p.warn("", "all replicas of CoreDNS are on one Node, where the scheduler has put them again; make room on another, and run kubectl rollout restart -n kube-system deployment/coredns")
	case has.Crowded || p.canSpreadDNS() && p.awaitsNetwork() && (p.seen.Cluster == nil || p.Restoring != ""):
		p.stage(spreadDNS())
	}
}

func spreadDNS() Step { return Step{Action: SpreadDNS, Title: "spread CoreDNS over hosts"} }
