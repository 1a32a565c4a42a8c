package ledger

import (
	"maps"
	"slices"
)

// A Flaw is something in how the cluster quotas are set up that may keep a guarantee from being kept.
type Flaw struct {
	Kind FlawKind
	// In is the cluster quota that has it.
	In QuotaID
	// Other is set for Overlap, and Key for the rest.
	Other QuotaID
	Key   Key
}

// A FlawKind is a sort of Flaw.
type FlawKind int

// The sorts of flaws.
const (
	// OverHard: the guarantees inside a quota add up to more than its limit.
	OverHard FlawKind = iota
	// OverGuarantee: they add up to more than its own guarantee.
	OverGuarantee
	// Overlap: two quotas have namespaces in common, and each has others too.
	Overlap
)

// A setup is what the reports say of how a cluster quota stands to the others. It is kept so that a change is noticed,
// and so that reading it costs no time for each team.
type setup struct {
	parent QuotaID
	flaws  []Flaw
}

func (l *Ledger) followSetups() {
	for _, q := range l.clusterQuotas {
		l.followSetup(q)
	}
}

// followSetup has a cluster quota, and the guarantees in it, reported again if its setup has changed.
func (l *Ledger) followSetup(q *quotaState) {
	now := setup{parent: q.findParent(), flaws: q.findFlaws()}
	if now.parent != q.setup.parent {
		l.changes.Guarantees[q.ID] = struct{}{}
	}
	if !slices.Equal(now.flaws, q.setup.flaws) {
		l.changes.Guarantees[q.ID] = struct{}{}
		for inner := range q.guarantees {
			l.changes.Guarantees[inner.ID] = struct{}{}
		}
	}
	q.setup = now
}

func (q *quotaState) findParent() QuotaID {
	var parent *quotaState
	for outer := range q.shared {
		if q.within(outer) && !outer.within(q) && (parent == nil || compareWidth(outer, parent) < 0) {
			parent = outer
		}
	}
	if parent == nil {
		return QuotaID{}
	}
	return parent.ID
}

func (q *quotaState) findFlaws() (flaws []Flaw) {
	if q.guarantee == nil && len(q.guarantees) == 0 {
		return nil
	}
	inside := q.guaranteedInside()
	for _, key := range slices.Sorted(maps.Keys(inside)) {
		if hard, limited := q.Hard[key]; limited && inside[key].Exceeds(hard) {
			flaws = append(flaws, Flaw{Kind: OverHard, In: q.ID, Key: key})
		} else if own, has := q.Guaranteed[key]; has && inside[key].Exceeds(own) {
			flaws = append(flaws, Flaw{Kind: OverGuarantee, In: q.ID, Key: key})
		}
	}
	for _, other := range slices.SortedFunc(maps.Keys(q.shared), compareQuotas) {
		if q.overlaps(other) && other.concernsPods() {
			flaws = append(flaws, Flaw{Kind: Overlap, In: q.ID, Other: other.ID})
		}
	}
	return flaws
}

func (q *quotaState) concernsPods() bool {
	return q.guarantee != nil || q.has(func(key Key) bool { return q.limits[key].forPods })
}

// guaranteedInside sums the guarantees that hold in a quota. That of a nested quota includes those inside it.
func (q *quotaState) guaranteedInside() Amounts {
	if len(q.guarantees) == 0 {
		return nil
	}
	sums := Amounts{}
	for key, m := range q.nonPreemptible.limits {
		sums.Raise(key, m.unlent().whenEmpty)
	}
	return sums
}

// flawsAround returns a quota's own flaws, and those of its lenders that bear on its guarantee.
func (q *quotaState) flawsAround() []Flaw {
	flaws := slices.Clone(q.setup.flaws)
	for i, lender := range q.lenders {
		for _, flaw := range lender.setup.flaws {
			_, guaranteed := q.Guaranteed[flaw.Key]
			underBoth := slices.ContainsFunc(q.lenders[i+1:], func(other *quotaState) bool { return other.ID == flaw.Other })
			if flaw.Kind == OverHard && guaranteed || flaw.Kind == Overlap && underBoth {
				flaws = append(flaws, flaw)
			}
		}
	}
	return flaws
}
