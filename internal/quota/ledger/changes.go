package ledger

// A Membership is a quota in one of the namespaces that it applies, or applied, in.
type Membership struct {
	Quota     QuotaID
	Namespace string
}

// Changes says where a report may be out of date.
type Changes struct {
	// Usage has the memberships that began or ended, or whose use or waiting pods changed.
	Usage map[Membership]struct{}
	// Queues has the namespaces whose waiting pods, or their reasons, changed.
	Queues map[string]struct{}
	// Guarantees has the quotas whose GuaranteeState may have changed in more than what is used.
	Guarantees map[QuotaID]struct{}
}

func newChanges() Changes {
	return Changes{Usage: map[Membership]struct{}{}, Queues: map[string]struct{}{}, Guarantees: map[QuotaID]struct{}{}}
}

func (l *Ledger) usageChanged(ns *namespace, q *quotaState) {
	l.changes.Usage[Membership{q.ID, ns.name}] = struct{}{}
}

func (l *Ledger) queueChanged(ns *namespace) { l.changes.Queues[ns.name] = struct{}{} }

// TakeChanges returns what has changed since the last call.
func (l *Ledger) TakeChanges() Changes {
	changes := l.changes
	l.changes = newChanges()
	return changes
}
