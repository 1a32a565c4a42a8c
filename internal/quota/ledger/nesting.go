package ledger

// countShared follows a namespace that joins a cluster quota, if delta is 1, or leaves it.
func (l *Ledger) countShared(ns *namespace, q *quotaState, delta int) {
	if !q.ID.IsCluster() {
		return
	}
	l.nestingChanged = true
	for _, other := range ns.quotas {
		if other != q && other.ID.IsCluster() {
			count(q.shared, other, delta)
			count(other.shared, q, delta)
		}
	}
}

// within reports whether all of a quota's namespaces are also under another. A namespace's own quota counts as narrower
// than any cluster quota.
func (q *quotaState) within(outer *quotaState) bool {
	switch {
	case q == outer:
		return true
	case q.ID.IsCluster():
		return q.shared[outer] > 0 && q.shared[outer] == len(q.members)
	}
	for ns := range q.members {
		return outer.members[ns] != nil
	}
	return false
}

// overlaps reports whether two cluster quotas have namespaces in common, and each has others too.
func (q *quotaState) overlaps(other *quotaState) bool {
	return q.shared[other] > 0 && !q.within(other) && !other.within(q)
}

// compareWidth puts a quota before those that it is nested in.
func compareWidth(a, b *quotaState) int {
	if order := len(a.members) - len(b.members); order != 0 {
		return order
	}
	return compareQuotas(a, b)
}

// followNesting brings up to date all that depends on which quotas lie within which.
func (l *Ledger) followNesting() {
	if l.nestingChanged {
		l.nestingChanged = false
		defer l.followSetups() // once the guarantees have their lenders
		l.formTeamsOfQuotas()
		for _, q := range l.clusterQuotas {
			l.outdateLenders(q)
		}
	}
	if len(l.regroup)+len(l.relend) == 0 {
		return
	}
	for ns := range l.regroup {
		l.assignTeam(ns)
		ns.victimsChanged()
		for _, q := range ns.quotas {
			l.outdateLenders(q)
		}
	}
	l.followLenders(l.relend)
	// A map that was once large stays slow to walk.
	l.regroup, l.relend = map[*namespace]struct{}{}, map[*quotaState]struct{}{}
}

func (l *Ledger) outdateLenders(q *quotaState) {
	if q.guarantee != nil {
		l.relend[q] = struct{}{}
	}
}
