package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
)

// awaitAPI waits for a master that serves, and then for each that was started and that etcd still lists.
func (r *runner) awaitAPI(ctx context.Context) error {
	machines := slices.DeleteFunc(r.masters(), func(m berth.Machine) bool { return r.seen.Hosts[m.Name].Unreachable != "" })
	now := &facts.Pool{Hosts: r.Gather(ctx, machines)}
	return cluster.Await(ctx, r.patience(), func(ctx context.Context) error {
		masters := r.openMasters(machines, now)
		r.probe(ctx, masters, now)
		via := bestOf(masters, now)
		var troubles []error
		for _, m := range machines {
			host := now.Hosts[m.Name]
			if host.Serving != nil && host.Serving.Trouble != "" && (via == "" || r.starts(m.Name) && host.In(facts.Joined) && lists(now.Hosts[via], &m)) {
				troubles = append(troubles, fmt.Errorf("%s: %s", m.Name, host.Serving.Trouble))
			}
		}
		if len(troubles) > 0 || via == "" {
			return cmp.Or(errors.Join(troubles...), errors.New("no control-plane node serves"))
		}
		_, err := r.read(ctx, via)
		return err
	})
}

func (r *runner) starts(name string) bool {
	return slices.ContainsFunc(r.plan.Steps(), func(step plan.Step) bool { return step.Action == plan.Start && step.Machine == name })
}

func lists(master *facts.Host, m *berth.Machine) bool {
	return slices.ContainsFunc(master.Serving.Members, func(member facts.Member) bool { return member.Is(m) })
}
