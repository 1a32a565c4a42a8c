package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/facts"
)

// etcd follows the membership as it will be at each step of the plan.
type etcd struct {
	*planner
	seats []seat
}

type seat struct {
	facts.Member
	// machine is empty for a member that is none of the pool's.
	machine string
	up      bool
}

func (p *planner) newEtcd() *etcd {
	e := &etcd{planner: p}
	all := slices.Concat(p.departed, p.machines, p.absent)
	for _, member := range p.cluster.Members {
		s := seat{Member: member}
		if i := slices.IndexFunc(all, func(m *machine) bool { own, has := p.member(m); return has && own.ID == member.ID }); i >= 0 {
			s.machine, s.up = all[i].Name, p.cluster.Votes(all[i].host) && all[i].host.Membership.Machine == all[i].Name
		}
		e.seats = append(e.seats, s)
	}
	return e
}

// remove returns the step that takes a machine's member out, if it has one and the rest can go on.
func (e *etcd) remove(m *machine) []Step {
	i := slices.IndexFunc(e.seats, func(s seat) bool { return s.machine == m.Name })
	if i < 0 {
		return nil
	}
	leaving := e.seats[i]
	e.seats = slices.Delete(e.seats, i, i+1)
	if voters, down := e.census(); voters-len(down) < facts.Majority(voters) {
		e.refuse(m.Name, "taking it out would cost etcd its quorum: of the %d members left, %s would be down. Bring them back or remove them first",
			voters, strings.Join(down, ", "))
	}
	step := m.step(RemoveMember, "remove its etcd member %x", leaving.ID)
	step.Member = leaving.ID
	return []Step{step}
}

// admit checks that the masters among the joiners can join, which etcd allows only while all of its members are up.
func (e *etcd) admit(joiners []*machine) {
	masters := only(joiners, (*machine).Master)
	if len(masters) == 0 {
		return
	}
	for _, s := range e.seats {
		switch {
		case s.machine == "":
			e.refuse("", "%s cannot join while etcd has the member %x at %s, which is no machine of the pool; remove it with etcdctl", names(masters), s.ID, strings.Join(s.PeerURLs, ", "))
		case !s.up:
			e.refuse(s.machine, "%s cannot join while this control-plane node is down; bring it back, or remove it from the file", names(masters))
		}
	}
	for _, m := range masters {
		e.seats = append(e.seats, seat{up: true, machine: "new " + m.Name})
	}
}

func (e *etcd) census() (voters int, down []string) {
	for _, s := range e.seats {
		if s.Learner {
			continue
		}
		voters++
		if name := s.machine; !s.up {
			if name == "" {
				name = fmt.Sprintf("member %x", s.ID)
			}
			down = append(down, name)
		}
	}
	return voters, down
}
