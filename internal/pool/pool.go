// Package pool builds and keeps a cluster on machines that have only SSH.
//
// The hosts are the truth, and nothing is kept on the operator's machine. This package does the I/O
// around a pure core: it gathers [facts], has [plan] decide, runs the steps, and starts again until a
// plan is empty. It knows nothing of quota: Berth's controller is installed through a [Controller].
package pool

import (
	"reflect"
	"slices"
	"sync"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/remote"
)

// A Pool is a pool file with the connections to its hosts. It does one thing at a time.
type Pool struct {
	file       *poolfile.File
	ssh        *remote.Client
	controller Controller

	mutex sync.Mutex
	links map[string]*link
}

// A link is the way to one machine.
type link struct {
	target remote.Target
	host   *remote.Host
	// master is nil unless the host had a master's credentials when it was last asked.
	master *cluster.Master
}

// New contacts no host. The caller closes the client.
func New(file *poolfile.File, ssh *remote.Client, controller Controller) *Pool {
	return &Pool{file: file, ssh: ssh, controller: controller, links: map[string]*link{}}
}

func (p *Pool) spec() *berth.PoolSpec { return &p.file.Pool.Spec }

func (p *Pool) masters() []berth.Machine {
	return slices.DeleteFunc(slices.Clone(p.spec().Machines), func(m berth.Machine) bool { return !m.Has(berth.RoleMaster) })
}

func (p *Pool) linkTo(m berth.Machine) (*link, error) {
	target, err := p.file.Target(m)
	if err != nil {
		return nil, err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if known := p.links[m.Name]; known == nil || !reflect.DeepEqual(known.target, target) {
		p.links[m.Name] = &link{target: target, host: p.ssh.Host(target)}
	}
	return p.links[m.Name], nil
}

// link is for a machine that has been reached.
func (p *Pool) link(name string) *link {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.links[name]
}

// open replaces the way into the cluster with one made from the host's present credentials.
func (l *link) open(host *facts.Host) (err error) {
	if l.master != nil {
		l.master.Close()
	}
	l.master, err = cluster.Through(host, l.host.Dial)
	return err
}
