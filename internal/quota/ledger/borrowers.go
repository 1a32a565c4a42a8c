package ledger

// Borrowing is the state of a running pod that may be evicted.
type Borrowing struct {
	// Quota is the cluster quota whose room it borrows, and EvictableFrom the end of its minimum run there.
	Quota         QuotaID
	EvictableFrom int64
}

// UnderGuarantees reports whether it matters in a namespace that a pod is preemptible.
func (l *Ledger) UnderGuarantees(namespace string) bool {
	ns := l.namespaces[namespace]
	return ns != nil && ns.underGuarantees()
}

// Preemptible reports whether a pod holds its room as a preemptible one or, if it waits, would.
func (l *Ledger) Preemptible(id ID) bool {
	e := l.entry(id)
	if e.object.Waiting {
		return e.object.Cost.Scope.Preemptible
	}
	return e.held().Scope.Preemptible
}

// Borrowers returns the pods of a namespace that a plan could choose now, or after their minimum run, if another team
// asked for its guarantee. Its cost grows with the namespace's preemptible pods.
func (l *Ledger) Borrowers(namespace string) map[ID]Borrowing {
	if !l.UnderGuarantees(namespace) {
		return nil
	}
	borrowers := map[ID]Borrowing{}
	for _, kind := range l.victimsIn(l.namespaces[namespace]) {
		lender := kind.borrowsFrom()
		if lender == nil {
			continue
		}
		for _, v := range kind.victims {
			for _, e := range v.entries {
				borrowers[e.id] = Borrowing{lender.ID, v.started + lender.MinimumRun}
			}
		}
	}
	return borrowers
}

// borrowsFrom returns the quota with the shortest minimum run among those in which some victims borrow, or nil.
func (kind *victimKind) borrowsFrom() (lender *quotaState) {
	for _, q := range kind.ns.quotas {
		if !q.hasGuaranteeOutside(kind.ns) || lender != nil && lender.MinimumRun <= q.MinimumRun {
			continue
		}
		s := &search{plan: &plan{}, guaranteed: q.guaranteedInside()}
		for _, m := range q.limits {
			if !kind.frees[m].IsZero() && s.borrows(&selection{}, kind, m) {
				lender = q
			}
		}
	}
	return lender
}

// hasGuaranteeOutside reports whether a guarantee holds in a quota that is not a namespace's own.
func (q *quotaState) hasGuaranteeOutside(ns *namespace) bool {
	for inner := range q.guarantees {
		if inner.members[ns] == nil {
			return true
		}
	}
	return false
}
