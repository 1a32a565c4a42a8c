package plan

import (
	"slices"

	"github.com/berth-dev/berth/internal/pool/poolfile"
)

// HandOver moves the virtual IP and etcd's leadership from a master to another, and leaves nothing to undo.
const HandOver Action = "hand-over"

// handOver goes before each planned restart of a control plane that serves. It is planned for every master,
// since the virtual IP and the leadership may have moved by the time of its turn.
func (p *planner) handOver(m *machine) []Step {
	takesOver := func(other *machine) bool { return other != m && other.host.Serves() }
	if !m.Master() || !m.host.Serves() || !slices.ContainsFunc(p.joinedMasters(), takesOver) {
		return nil
	}
	if p.Pool.RunsKeepalived(m.Node) {
		return []Step{m.step(HandOver, "hand over the virtual IP and etcd's leadership, if it has them")}
	}
	return []Step{m.step(HandOver, "hand over etcd's leadership, if it has that")}
}

func (p *planner) holdsVirtualIP(m *machine) bool {
	return m.host.Holds(poolfile.VirtualIP(p.Pool.Spec))
}

// holderLast orders masters for their restarts so that the virtual IP moves only once.
func (p *planner) holderLast(masters []*machine) []*machine {
	return slices.Concat(only(masters, not(p.holdsVirtualIP)), only(masters, p.holdsVirtualIP))
}
