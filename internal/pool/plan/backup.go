package plan

import (
	"cmp"
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// Backup plans one, from a master that serves or else from the etcd member that has got furthest.
func Backup(pool *berth.Pool, seen *facts.Pool) *Plan {
	p := newPlanner(pool, supply.Offer{}, seen)
	p.Final = true
	p.checkOneCluster()
	switch {
	case p.backUpFromBest():
	case seen.Restoring():
		p.checkRestored()
	default:
		for _, m := range p.listedMasters() {
			p.refuse(m.Name, "%s", p.silence(m))
		}
	}
	p.checkRestorable()
	return p.done()
}

// backUpFromBest reports whether any master can give a backup, and plans it.
func (p *planner) backUpFromBest() bool {
	switch answering := only(p.joinedMasters(), (*machine).answers); {
	case p.seen.Cluster != nil:
		p.stage(backUp(p.cluster.Via))
	case len(answering) > 0:
		m := furthest(answering)
		p.warn(m.Name, "no control-plane node serves, so the backup is of what this one has: %s", m.host.Serving.Trouble)
		p.stage(backUp(m.Name))
	default:
		return false
	}
	return true
}

func (p *planner) checkRestorable() {
	if _, etcd := span(p.joinedMasters(), etcdOf); cannotRestore(etcd) {
		p.warn("", "the image of etcd %s cannot restore a snapshot, so a restore will need %s. Without internet, keep a bundle with that as versions.etcd", etcd, firstWithEtcdutl)
	}
}

func backUp(master string) Step {
	return Step{Action: BackUp, Machine: master, Title: "back up etcd, the CAs and the pool file"}
}

// answers reports whether a master's etcd does, with or without a quorum.
func (m *machine) answers() bool { return m.host.Serving != nil && len(m.host.Serving.Members) > 0 }

func furthest(answering []*machine) *machine {
	return slices.MaxFunc(answering, func(a, b *machine) int { return cmp.Compare(a.host.Serving.Progress, b.host.Serving.Progress) })
}

// silence says why a master's etcd does not answer.
func (p *planner) silence(m *machine) string {
	switch {
	case !m.reachable():
		return m.host.Unreachable
	case !slices.Contains(p.joinedMasters(), m):
		return "it has no etcd data of this pool"
	}
	return cmp.Or(Lapse(m.host, p.seen.Now), m.host.Serving.Trouble)
}

// Running returns the versions to note in a backup from a master. In the middle of an upgrade they are
// the newer ones, which may have written to etcd.
func Running(pool *berth.Pool, seen *facts.Pool, master string) berth.Versions {
	p := newPlanner(pool, supply.Offer{}, seen)
	running := berth.Versions{Flannel: p.cluster.Flannel.Version}
	_, running.Kubernetes = span(p.joinedMasters(), controlPlaneOf)
	_, etcd := span(p.joinedMasters(), etcdOf)
	running = firstOf(running, installed(seen.Hosts[master]))
	running.Etcd = cmp.Or(etcd, seen.Hosts[master].Etcd)
	return running
}
