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
	// Gated is set if new pods in the namespace get the gate.
	Gated bool
	// Waiters are in the order of release.
	Waiters []ledger.Waiter
	// BeingReleased has the pods that have their room, and still have the gate.
	BeingReleased []ledger.Waiter
	// WithOtherGates has the pods that join the queue once their other gates are gone, in no order.
	WithOtherGates []*price.Record
	// Machines has the virtual machine of each of all those pods that runs one, by the pod's name.
	Machines map[string]Machine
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

// Queue returns the queue of a namespace.
func (s *Source) Queue(namespace string) (q Queue) {
	s.engine.View(func(tx *engine.Tx) {
		if !active(tx, namespace) {
			return
		}
		q.Gated, q.Waiters = tx.Settings().Gated(tx.Quotas.Namespace(namespace)), tx.Ledger.Waiters(namespace)
		addMachine := func(p *price.Pod) {
			if p == nil || p.Launcher == nil {
				return
			}
			if q.Machines == nil {
				q.Machines = map[string]Machine{}
			}
			q.Machines[p.Name] = Machine{p.Launcher, s.launchers.VirtualMachine(tx, p)}
		}
		pods := tx.Pods.In(namespace)
		q.BeingReleased = tx.Ledger.BeingReleased(namespace)
		for _, waiters := range [][]ledger.Waiter{q.Waiters, q.BeingReleased} {
			for _, waiter := range waiters {
				addMachine(pods[waiter.Name])
			}
		}
		for _, p := range tx.Pods.WithOtherGates(namespace) {
			q.WithOtherGates = append(q.WithOtherGates, p.Record)
			addMachine(p)
		}
	})
	ledger.Sort(q.Waiters)
	return q
}
