package engine

import (
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
)

// An immediate deletion is two writes: one sets a deadline that has already passed, and the next removes the pod.
// Waiting this long for the second keeps another pod from being released between them.
const deletionSlack = time.Second

// Pods has every pod in the cluster, and keeps the ledger told of their prices.
type Pods struct {
	tx          *Tx
	byNamespace price.Index[string]
	// withOtherGates has, by namespace, those that have another gate beside Berth's.
	withOtherGates price.Index[string]
	// deadlines has a timer for each pod that is being deleted. No watch event says that its grace period is over.
	deadlines map[*price.Pod]*time.Timer
	// receipt is filled anew by each call of Receipt, so that a pod that needs none costs no allocation.
	receipt contract.Receipt
}

func newPods(tx *Tx) *Pods {
	return &Pods{tx: tx, byNamespace: price.Index[string]{}, withOtherGates: price.Index[string]{}, deadlines: map[*price.Pod]*time.Timer{}}
}

// Get returns a pod, or nil.
func (s *Pods) Get(id ledger.ID) *price.Pod { return s.byNamespace[id.Namespace][id.Name] }

// Exists reports whether a pod has been neither deleted nor replaced.
func (s *Pods) Exists(p *price.Pod) bool { return s.Get(p.Object.ID) == p }

// In returns a namespace's pods by name. The caller must not change the map.
func (s *Pods) In(namespace string) map[string]*price.Pod { return s.byNamespace[namespace] }

// WithOtherGates is In for the pods that have another gate beside Berth's.
func (s *Pods) WithOtherGates(namespace string) map[string]*price.Pod {
	return s.withOtherGates[namespace]
}

// All yields every pod, in no order.
func (s *Pods) All() iter.Seq[*price.Pod] { return s.byNamespace.All() }

// Namespaces returns the namespaces that have pods, in no order.
func (s *Pods) Namespaces() []string { return slices.Collect(maps.Keys(s.byNamespace)) }

// Set takes in a new version of a pod.
func (s *Pods) Set(r *price.Record) {
	p := s.Get(r.Object.ID)
	if p != nil && p.Object.Version.UID != r.Object.Version.UID {
		s.Delete(p.Record)
		p = nil
	}
	var old *price.Record
	if p == nil {
		p = &price.Pod{Record: r}
		s.byNamespace.Add(r.Namespace, p)
	} else {
		old = p.Record
	}
	s.setDeadline(p, r.Deadline)
	p.Record = r
	if r.OtherGates == "" {
		s.withOtherGates.Remove(r.Namespace, p)
	} else {
		s.withOtherGates.Add(r.Namespace, p)
	}
	s.changed(p, old)
	s.updated(r.Namespace)
}

// Delete takes in the deletion of a pod.
func (s *Pods) Delete(r *price.Record) {
	p := s.Get(r.Object.ID)
	if p == nil {
		return
	}
	if timer := s.deadlines[p]; timer != nil {
		timer.Stop()
		delete(s.deadlines, p)
	}
	s.byNamespace.Remove(r.Namespace, p)
	s.withOtherGates.Remove(r.Namespace, p)
	for _, h := range s.tx.engine.handlers {
		if h.PodDeleted != nil {
			h.PodDeleted(s.tx, p)
		}
	}
	s.tx.Forget(r.Object.ID)
	s.updated(r.Namespace)
}

func (s *Pods) changed(p *price.Pod, old *price.Record) {
	for _, h := range s.tx.engine.handlers {
		if h.PodChanged != nil {
			h.PodChanged(s.tx, p, old)
		}
	}
	s.Reprice(p)
}

func (s *Pods) updated(namespace string) {
	for _, h := range s.tx.engine.handlers {
		if h.PodsUpdated != nil {
			h.PodsUpdated(s.tx, namespace)
		}
	}
}

func (s *Pods) setDeadline(p *price.Pod, deadline time.Time) {
	if deadline.IsZero() {
		return
	}
	delay := max(time.Until(deadline), deletionSlack)
	if timer := s.deadlines[p]; timer != nil {
		if !p.Deadline.Equal(deadline) {
			timer.Reset(delay)
		}
		return
	}
	p.Overdue = s.tx.phase == Syncing && time.Now().After(deadline)
	s.deadlines[p] = s.tx.After(delay, func(*Tx) {
		if s.Exists(p) {
			p.Overdue = true
			s.changed(p, p.Record)
		}
	})
}

// Reprice asks the sources about a pod, and tells the ledger what it costs now.
func (s *Pods) Reprice(p *price.Pod) {
	pods := []*price.Pod{p}
	for _, source := range s.tx.engine.sources {
		pods = source.Refresh(s.tx, pods)
	}
	for _, p := range pods {
		sum := s.SumWith(p, nil, price.Part{})
		priced := p.Priced(sum)
		for _, h := range s.tx.engine.handlers {
			if h.PodPriced != nil {
				h.PodPriced(s.tx, p, priced, sum)
			}
		}
		s.tx.Observe(priced)
	}
}

// SumWith adds up what the sources say about a pod, with the given part in place of that of one source, which may be nil.
func (s *Pods) SumWith(p *price.Pod, replaced PriceSource, part price.Part) (sum price.Part) {
	for _, source := range s.tx.engine.sources {
		if source == replaced {
			sum = sum.Plus(part)
		} else {
			sum = sum.Plus(source.Part(s.tx, p))
		}
	}
	return sum
}

// HasOrdinaryPrice reports whether no source has a part in a pod's price, so that it is known before the pod is stored.
func (s *Pods) HasOrdinaryPrice(r *price.Record) bool {
	return !slices.ContainsFunc(s.tx.engine.sources, func(source PriceSource) bool { return source.Applies(s.tx, r) })
}

// Receipt returns the receipt for a pod's present price, or nil if it needs none.
func (s *Pods) Receipt(p *price.Pod) *contract.Receipt {
	s.receipt = contract.Receipt{UID: types.UID(p.Object.Version.UID)}
	for _, source := range s.tx.engine.sources {
		source.AddToReceipt(s.tx, p, &s.receipt)
	}
	if s.receipt.IsEmpty() {
		return nil
	}
	return new(s.receipt)
}
