package pool

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
)

const (
	gatherLimit = 90 * time.Second
	readLimit   = time.Minute
	// recheckPeriod is how often a master is probed while a read through it has not ended.
	recheckPeriod = 3 * time.Second
)

// errLostQuorum ends a read that would otherwise hang, as an API server does without its etcd.
var errLostQuorum = errors.New("its etcd has stopped or lost its quorum")

// Look gathers the facts, and changes nothing. It takes one command on each host, and then one exchange
// with the etcd and the API server of each master, all side by side.
func (p *Pool) Look(ctx context.Context) (*facts.Pool, error) {
	machines := p.spec().Machines
	seen := &facts.Pool{Hosts: p.Gather(ctx, machines), Now: time.Now()}

	masters := p.openMasters(machines, seen)
	// The masters that a recovery has left out seem to serve when they come back, until their etcd learns of it and exits.
	for range masters {
		if err := p.readThroughBest(ctx, masters, seen); !errors.Is(err, errLostQuorum) {
			break
		}
	}

	// A backup's records may be of hosts that still serve the cluster of which this is a copy.
	if seen.Cluster == nil || seen.Restoring() {
		return seen, context.Cause(ctx)
	}
	departed := seen.Cluster.Departed(machines)
	maps.Copy(seen.Hosts, p.Gather(ctx, departed))
	p.probe(ctx, p.openMasters(departed, seen), seen)
	return seen, context.Cause(ctx)
}

// readThroughBest probes the masters, and sets seen.Cluster if one serves. A failure to read is also that master's trouble.
func (p *Pool) readThroughBest(ctx context.Context, masters []string, seen *facts.Pool) (err error) {
	// The cluster is read through the first master on the chance that it serves, while all are probed.
	var (
		hopeful string
		found   *facts.Cluster
	)
	reading, stop := context.WithCancel(ctx)
	defer stop()
	var read sync.WaitGroup
	if i := slices.IndexFunc(masters, func(name string) bool { return seen.Hosts[name].In(facts.Joined) }); i >= 0 {
		hopeful = masters[i]
		read.Go(func() { found, err = p.read(reading, hopeful) })
	}
	p.probe(ctx, masters, seen)
	via := bestOf(masters, seen)
	if via != hopeful {
		stop()
	}
	read.Wait()

	if via == "" {
		return nil
	}
	if via != hopeful || err != nil && !errors.Is(err, errLostQuorum) {
		found, err = p.read(ctx, via)
	}
	if err != nil {
		seen.Hosts[via].Serving.Trouble = err.Error()
		return err
	}
	seen.Cluster = found
	seen.Cluster.Via, seen.Cluster.Members = via, seen.Hosts[via].Serving.Members
	return nil
}

// Gather asks hosts about themselves, all at once.
func (p *Pool) Gather(ctx context.Context, machines []berth.Machine) map[string]*facts.Host {
	ctx, cancel := p.ssh.WithLimit(ctx, gatherLimit)
	defer cancel()
	var (
		answers = make([]*facts.Host, len(machines))
		asks    sync.WaitGroup
	)
	for i, m := range machines {
		asks.Go(func() {
			if link, err := p.linkTo(m); err != nil {
				answers[i] = &facts.Host{Unreachable: err.Error()}
			} else {
				answers[i] = facts.Gather(ctx, link.host, render.Patterns(), p.modules())
			}
		})
	}
	asks.Wait()
	hosts := map[string]*facts.Host{}
	for i, m := range machines {
		hosts[m.Name] = answers[i]
	}
	return hosts
}

// openMasters returns those that are worth asking.
func (p *Pool) openMasters(machines []berth.Machine, seen *facts.Pool) (names []string) {
	for _, m := range machines {
		host := seen.Hosts[m.Name]
		if has := host.Membership; has == nil || !has.Master || has.Pool != p.file.Pool.Name {
			continue
		}
		if err := p.link(m.Name).open(host); err != nil {
			host.Serving = &facts.Serving{Trouble: err.Error()}
			continue
		}
		names = append(names, m.Name)
	}
	return names
}

func (p *Pool) probe(ctx context.Context, masters []string, seen *facts.Pool) {
	var probes sync.WaitGroup
	for _, name := range masters {
		probes.Go(func() { seen.Hosts[name].Serving = p.link(name).master.Probe(ctx) })
	}
	probes.Wait()
}

// bestOf prefers the master that knows most members, since one that lost its data knows only itself.
func bestOf(masters []string, seen *facts.Pool) (best string) {
	most := 0
	for _, name := range masters {
		if host := seen.Hosts[name]; host.Serves() && host.Intact() && len(host.Serving.Members) > most {
			best, most = name, len(host.Serving.Members)
		}
	}
	return best
}

func (p *Pool) read(ctx context.Context, via string) (*facts.Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	var (
		master            = p.link(via).master
		seen              *facts.Cluster
		image, clientName string
		reads             errgroup.Group
	)
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	go func() { abandon(awaitLossOfQuorum(ctx, master)) }()
	reads.Go(func() (err error) { seen, err = master.Read(ctx); return err })
	reads.Go(func() (err error) { image, clientName, err = p.controller.Installed(ctx, master.Config); return err })
	if err := reads.Wait(); err != nil {
		if errors.Is(context.Cause(ctx), errLostQuorum) {
			return nil, errLostQuorum
		}
		return nil, err
	}
	seen.BerthImage, seen.BerthClientName = image, clientName
	return seen, nil
}

// awaitLossOfQuorum returns errLostQuorum, unless the context ends first.
func awaitLossOfQuorum(ctx context.Context, master *cluster.Master) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(recheckPeriod):
		}
		if !master.Probe(ctx).Quorum {
			return cmp.Or(ctx.Err(), errLostQuorum)
		}
	}
}

// endpointAnswers looks for a cluster that no host of the file knows of.
func (p *Pool) endpointAnswers(ctx context.Context, seen *facts.Pool) bool {
	endpoint, from := plan.SharedEndpoint(p.spec()), ""
	for _, m := range p.spec().Machines {
		host := seen.Hosts[m.Name]
		if host.Membership != nil {
			return false
		}
		if from == "" && host.Unreachable == "" && m.Has(berth.RoleMaster) {
			from = m.Name
		}
	}
	return endpoint != "" && from != "" && cluster.Answers(ctx, p.link(from).host.Dial, endpoint)
}

// modules returns those of the kernel that the pool's hosts may need.
func (p *Pool) modules() []string {
	return (&render.Pool{Spec: p.spec(), EnforcesNetworkPolicy: true}).NeededModules()
}
