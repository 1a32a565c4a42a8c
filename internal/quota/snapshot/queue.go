package snapshot

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// A Queue has the pods of one namespace that have Berth's gate. It is empty for a namespace that is being deleted.
type Queue struct {
	// Waiters are in the order of release.
	Waiters []ledger.Waiter
	// BeingReleased has the pods that have their room, and still have the gate.
	BeingReleased []ledger.Waiter
	// WithOtherGates has the pods that join the queue once their other gates are gone, in no order.
	WithOtherGates []*price.Record
	// Machines has the virtual machine of each of all those pods that runs one, by the pod's name.
	Machines map[string]Machine
	// Workloads has the workload of each of them that belongs to one, by the pod's name.
	Workloads map[string]*Workload
}

// A Machine is the virtual machine that a pod runs.
type Machine struct {
	*vm.Launcher
	// Owner is the VirtualMachine that owns the instance, if one does.
	Owner *metav1.OwnerReference
}

// Namespaces returns those in which pods may wait, in no order.
func (s *Source) Namespaces() (names []string) {
	s.engine.View(func(tx *engine.Tx) { names = tx.Pods.Namespaces() })
	return names
}

// TeamOrder is that of the ledger.
func (s *Source) TeamOrder() (order map[string]int) {
	s.engine.View(func(tx *engine.Tx) { order = tx.Ledger.TeamOrder() })
	return order
}

// Waiters returns only the Waiters of a namespace's Queue, and whether new pods there get the gate.
func (s *Source) Waiters(namespace string) (waiters []ledger.Waiter, gated bool) {
	s.engine.View(func(tx *engine.Tx) {
		if active(tx, namespace) {
			waiters, gated = tx.Ledger.Waiters(namespace), tx.Settings().Gated(tx.Quotas.Namespace(namespace))
		}
	})
	ledger.Sort(waiters)
	return waiters, gated
}

// Queue returns the queue of a namespace.
func (s *Source) Queue(namespace string) Queue {
	q := Queue{Machines: map[string]Machine{}}
	// The map of workloads is filled outside the lock.
	type member struct {
		pod      string
		workload *Workload
	}
	var members []member
	s.engine.View(func(tx *engine.Tx) {
		if !active(tx, namespace) {
			return
		}
		q.Waiters, q.BeingReleased = tx.Ledger.Waiters(namespace), tx.Ledger.BeingReleased(namespace)
		members = make([]member, 0, len(q.Waiters)+len(q.BeingReleased))
		pods, workloads := tx.Pods.In(namespace), s.workloads(tx)
		add := func(p *price.Pod, gang string) {
			if workload := workloads.of(p, gang); workload != nil {
				members = append(members, member{p.Name, workload})
			}
			if p != nil && p.Launcher != nil {
				q.Machines[p.Name] = Machine{p.Launcher, s.launchers.VirtualMachine(tx, p)}
			}
		}
		for _, waiters := range [][]ledger.Waiter{q.Waiters, q.BeingReleased} {
			for _, waiter := range waiters {
				add(pods[waiter.Name], waiter.Gang)
			}
		}
		for _, p := range tx.Pods.WithOtherGates(namespace) {
			q.WithOtherGates = append(q.WithOtherGates, p.Record)
			add(p, "")
		}
	})
	ledger.Sort(q.Waiters)
	q.Workloads = make(map[string]*Workload, len(members))
	for _, m := range members {
		q.Workloads[m.pod] = m.workload
	}
	return q
}
