package ledger

import (
	"cmp"
	"maps"
	"slices"
)

// GuaranteeState is a copy of all that a quota has to do with guarantees.
type GuaranteeState struct {
	// Own has each key of the quota's own guarantee.
	Own map[Key]GuaranteedKey
	// Blocked has the reasons for which work within that guarantee gets no room, in order.
	Blocked []Blocked

	// Parent, if it has a name, is the narrowest cluster quota that a cluster quota is nested in.
	Parent QuotaID
	// Inside sums the guarantees that hold in a cluster quota, for each of its own keys that has any.
	Inside Amounts

	Flaws []Flaw
}

// A GuaranteedKey is the state of one key of a guarantee.
type GuaranteedKey struct {
	Guaranteed, Used Amount
	// Holds is set if a cluster quota in which the guarantee holds limits the key. OtherScopes, if it has a name, is a wider
	// quota that limits the key, and in which the guarantee does not hold because of its scopes.
	Holds       bool
	OtherScopes QuotaID
}

// GuaranteeState returns that of a quota. Its cost grows neither with the waiting pods nor with the teams.
func (l *Ledger) GuaranteeState(id QuotaID) GuaranteeState {
	q := l.quotas[id]
	if q == nil {
		return GuaranteeState{}
	}
	state := GuaranteeState{Parent: q.setup.parent, Inside: q.guaranteedInside(), Flaws: q.flawsAround()}
	for _, why := range lastingBlocks {
		if q.blockages[Blockage{id, why}] > 0 {
			state.Blocked = append(state.Blocked, why)
		}
	}
	if q.guarantee == nil {
		return state
	}
	state.Own = make(map[Key]GuaranteedKey, len(q.guarantee.limits))
	wider := q.widerQuotas()
	for key, m := range q.guarantee.limits {
		own := GuaranteedKey{Guaranteed: m.hard, Used: m.used.Plus(m.kept)}
		for _, outer := range wider {
			switch {
			case outer.limits[key] == nil:
			case outer.coversAllOf(q):
				own.Holds = true
			default:
				own.OtherScopes = outer.ID
			}
		}
		state.Own[key] = own
	}
	return state
}

// A Blockage is a guarantee that cannot be restored, with one reason for that.
type Blockage struct {
	Guarantee QuotaID
	Why       Blocked
}

// lastingBlocks leaves out ByMinimumRun, which time alone ends.
var lastingBlocks = []Blocked{ByServices, ByHolders, ByRefusals, ByNodes}

// Blockages returns those of the guarantees inside a cluster quota, in order.
func (l *Ledger) Blockages(id QuotaID) []Blockage {
	q := l.quotas[id]
	if q == nil {
		return nil
	}
	inside := slices.DeleteFunc(slices.Collect(maps.Keys(q.blockages)), func(b Blockage) bool { return b.Guarantee == id })
	slices.SortFunc(inside, func(a, b Blockage) int {
		return cmp.Or(cmp.Compare(a.Guarantee.Namespace, b.Guarantee.Namespace), cmp.Compare(a.Guarantee.Name, b.Guarantee.Name), cmp.Compare(a.Why, b.Why))
	})
	return inside
}

// countBlockage is the part of countPromoted for a class that is blocked.
func (l *Ledger) countBlockage(c *class, delta int) {
	for _, q := range c.counted.blockedIn {
		count(q.blockages, Blockage{c.key.promotedBy.ID, c.counted.blocked}, delta)
		l.changes.Guarantees[q.ID] = struct{}{}
	}
}
