package ledger

import (
	"math"
	"slices"
)

// Preview returns the reason that a new pod would have if it joined the queue now. It is Unjudged if the pod would not wait.
// Any other costs are those of pods that would be released together with it. It makes no plan, so of all that can block a
// guarantee it knows only ByServices.
func (l *Ledger) Preview(pod Object, others ...Cost) *Reason {
	ns := l.namespaces[pod.ID.Namespace]
	if ns == nil {
		return &Reason{Cause: Cause{Kind: Unjudged}}
	}
	c := &class{ns: ns, cost: pod.Cost, otherCosts: others, owners: []string{pod.Cost.Owner}, key: classKey{unknown: pod.Unknown, unknownKeys: pod.UnknownKeys}}
	// The class is never queued, so the fifos that it would add must not stay.
	for _, q := range ns.quotas {
		defer func(before int) { q.fifos = slices.Delete(q.fifos, before, len(q.fifos)) }(len(q.fifos))
	}
	for _, cost := range append([]Cost{pod.Cost}, others...) {
		if cost.Shape != nil {
			c.shapes = append(c.shapes, *cost.Shape)
		}
	}
	c.link()
	c.head = ns.inTurn(Place{Urgent: c.urgent, Priority: pod.Priority, Created: math.MaxInt64})
	if len(c.shapes) > 0 && c.inadmissible == nil {
		c.bypassed, c.stuck = l.choose(c, false)
		c.link()
	}
	within := c.wouldBeWithin()
	if within != nil {
		c.head.Guaranteed, c.guaranteed = true, within.Guaranteed
	}
	reason := c.reason(c.head)
	if within != nil {
		reason.Guarantee = within.ID
		if slices.ContainsFunc(c.ordinaryAsks(), ask.blockedByServices) {
			reason.Blocked = ByServices
		}
	}
	return reason
}

// wouldBeWithin returns the quota under whose guarantee promote would promote a class, or nil.
func (c *class) wouldBeWithin() *quotaState {
	if c.inadmissible != nil {
		return nil
	}
	for _, g := range c.guarantees {
		tooMuch := slices.ContainsFunc(c.boundAsks(g), func(k ask) bool { return k.amount.Exceeds(c.roomToPromote(k.limit)) })
		if _, stopped := c.ownObstacle(g.quota); !tooMuch && !stopped && !c.wouldOnlyJumpTheQueue(g) {
			return g.quota
		}
	}
	return nil
}
