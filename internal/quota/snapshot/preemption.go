package snapshot

import (
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// Preemption says whether a pod may be evicted.
type Preemption struct {
	Preemptible bool
	// WhyNot is in words. It may be empty for a pod that has no price yet.
	WhyNot string
	// Borrowing has no quota unless the pod is borrowing.
	Borrowing ledger.Borrowing
}

// Preemption returns that of a pod, or nil if the pod has ended or is under no guarantees.
func (s *Source) Preemption(namespace, name string) (state *Preemption) {
	id := ledger.ID{Resource: charge.Pods, Namespace: namespace, Name: name}
	s.engine.View(func(tx *engine.Tx) {
		p := tx.Pods.Get(id)
		switch {
		case p == nil || p.Ended() || !tx.Ledger.UnderGuarantees(namespace):
		case tx.Ledger.Preemptible(id):
			state = &Preemption{Preemptible: true, Borrowing: tx.Ledger.Borrowers(namespace)[id]}
		default:
			state = &Preemption{WhyNot: s.preemptible.WhyNot(tx, p)}
		}
	})
	return state
}
