package ledger

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// All of these are in seconds.
const (
	// LongestGrace is the longest grace period of a preemptible pod. No room is waited for that takes longer to come free.
	LongestGrace = 10 * 60
	// evictionTime is how long a victim may take until it is being deleted, and a claim until it is free once its pods have gone.
	evictionTime = 60
	// sparedTime is how long a workload is no victim again after it could not be evicted.
	sparedTime = 2 * 60
	// retryTime is how often to look for victims again while nothing that the ledger knows changes, since nodes do.
	retryTime = 30
)

// cheapPlan is how many workloads a plan may look at and still be made again in the same second. After a larger one there
// is a pause of a second, and of another for each costlyPlan workloads.
const cheapPlan, costlyPlan = 500, 20_000

// An Eviction is a decision to evict some workloads, so that one which is within its guarantee has room.
type Eviction struct {
	For Workload
	// Guarantee is the quota whose guarantee is restored, and Quota and Key name a limit that is short.
	Guarantee, Quota QuotaID
	Key              Key
	Victims          []Workload
}

// A Workload is a pod, or the pods of a gang.
type Workload struct {
	Namespace string
	// Gang is empty for a single pod.
	Gang string
	Pods []ID
	// Avoids has the labels of the nodes that a waiting workload would be kept away from.
	Avoids NodeLabels
}

// Blocked says why no room is being reclaimed for a workload that is within its guarantee.
type Blocked string

// The reasons for that.
const (
	// ByMinimumRun: there are enough victims, but some have not run for long enough yet.
	ByMinimumRun Blocked = "MinimumRun"
	// ByHolders: too little of the room is held by work that is borrowing and can be evicted.
	ByHolders Blocked = "NotPreemptible"
	// ByServices: services that cannot be evicted hold so much that it will not fit while they stay.
	ByServices Blocked = "HeldByServices"
	// ByRefusals: there would be enough victims, but evictions have been refused or have had no effect.
	ByRefusals Blocked = "EvictionRefused"
	// ByNodes: it could not be scheduled even if the victims went.
	ByNodes Blocked = "Unschedulable"
)

// reclaimState is what the last plan has found for a promoted workload. It outlasts a change to the workload.
type reclaimState struct {
	// cover, if not zero, says that its room is free or about to be, and orders it among those for which that holds.
	cover   uint64
	blocked Blocked
}

// reclaim is the state of the plans that restore guarantees.
type reclaim struct {
	promoted map[*class]struct{}
	// due is set when something has changed that a plan rests on. None is made before notBefore.
	due       bool
	notBefore int64
	timer     timer
	serial    uint64

	// terminating has the pods whose room nothing keeps once they have gone. evicting has the victims that are not being
	// deleted yet, and spared those that could not be evicted, each until some time.
	terminating      map[*entry]struct{}
	evicting, spared map[*entry]int64
	// gangOf has the gang that goes whole with each pod of evicting, if any does.
	gangOf map[*entry]*gang
	// unusedClaims has the claims that have lost their last pod, and are taken to come free by some time.
	unusedClaims map[*claimState]unusedClaim

	newPlacement func() Placement
	decided      []Eviction
}

type unusedClaim struct {
	ns    *namespace
	until int64
}

func newReclaim() reclaim {
	return reclaim{
		promoted: map[*class]struct{}{}, terminating: map[*entry]struct{}{}, evicting: map[*entry]int64{}, spared: map[*entry]int64{},
		gangOf: map[*entry]*gang{}, unusedClaims: map[*claimState]unusedClaim{},
	}
}

// SetPlacement has the ledger evict only where a new Placement says that the workload can then be scheduled.
func (l *Ledger) SetPlacement(newPlacement func() Placement) { l.reclaim.newPlacement = newPlacement }

// TakeEvictions returns what has been decided since the last call. The caller has the victims deleted, or calls CancelEviction.
// A victim that is not being deleted a minute later is given up.
func (l *Ledger) TakeEvictions() []Eviction {
	decided := l.reclaim.decided
	l.reclaim.decided = nil
	return decided
}

// Evicting reports whether a pod is a victim that is not being deleted yet.
func (l *Ledger) Evicting(id ID) bool { return l.reclaim.evicting[l.entry(id)] > l.clock.now }

// ExtendEviction gives the victims that are left another minute, since the pods of a large gang go a few at a time.
func (l *Ledger) ExtendEviction(eviction Eviction) {
	for _, victim := range eviction.Victims {
		for _, id := range victim.Pods {
			if l.Evicting(id) {
				l.reclaim.evicting[l.entry(id)] = l.clock.now + evictionTime
			}
		}
	}
}

// CancelEviction has another plan made in place of one that is not carried out. The refused pods are no victims for a while.
func (l *Ledger) CancelEviction(eviction Eviction, refused ...ID) {
	for _, victim := range eviction.Victims {
		for _, id := range victim.Pods {
			l.stopEvicting(l.entry(id))
		}
		if ns := l.namespaces[victim.Namespace]; ns != nil {
			ns.victimsChanged()
		}
	}
	for _, id := range refused {
		l.reclaim.spared[l.entry(id)] = l.clock.now + sparedTime
	}
	l.reclaim.due = true
}

// startEvicting is for a pod of a victim. The victim's gang gets no more members meanwhile, or they would be left behind.
func (l *Ledger) startEvicting(e *entry, v *victim) {
	l.reclaim.evicting[e] = l.clock.now + evictionTime
	if g := v.gang; g != nil {
		l.reclaim.gangOf[e] = g
		g.evicting++
		l.gangChanged(g)
	}
}

func (l *Ledger) stopEvicting(e *entry) {
	delete(l.reclaim.evicting, e)
	if g := l.reclaim.gangOf[e]; g != nil {
		delete(l.reclaim.gangOf, e)
		g.evicting--
		l.gangChanged(g)
	}
}

// followVictim keeps the indexes of victims up to date after an entry has changed.
func (l *Ledger) followVictim(ns *namespace, e *entry, replaced bool) {
	r, held := &l.reclaim, e.held()
	ns.victimsChanged()
	holds := len(held.Price)+len(held.Claims) > 0
	terminating := holds && e.object.GoneBy != 0
	setMember(r.terminating, e, terminating && held.Owner == "")
	setMember(ns.preemptible, e, holds && !terminating && held.Scope.Preemptible)
	if replaced || terminating || !holds {
		l.stopEvicting(e)
		delete(r.spared, e)
	}
}

// followUnusedClaim notes a claim that has just lost its last pod, since it stays allocated a little longer.
func (l *Ledger) followUnusedClaim(ns *namespace, s *claimState, hadPods bool) {
	switch {
	case !s.held() || s.pods() > 0:
		delete(l.reclaim.unusedClaims, s)
	case hadPods:
		l.reclaim.unusedClaims[s] = unusedClaim{ns, l.clock.now + evictionTime}
	}
}

// reclaimRoom makes a plan if one is due, and reports whether it has.
func (l *Ledger) reclaimRoom() bool {
	r, now := &l.reclaim, l.clock.now
	switch {
	case len(r.promoted) == 0:
		l.clock.stop(&r.timer)
		return false
	case !r.due:
		return false
	case now < r.notBefore:
		l.clock.set(&r.timer, r.notBefore, func() {})
		return false
	}
	l.expireVictims()
	p := newPlan(l)
	promoted := r.inOrderOfPlan()
	for _, c := range promoted {
		if c.staysPromoted() {
			l.setReclaimState(c, p.cover(c))
		} else {
			l.activate(c)
		}
	}
	r.due = false
	if cost := p.cost + len(promoted); cost > cheapPlan {
		r.notBefore = now + 1 + int64(cost/costlyPlan)
	}
	l.clock.set(&r.timer, min(p.retryAt, now+retryTime), func() { r.due = true })
	return true
}

// inOrderOfPlan returns the promoted classes: first those that have their room already, and last those that need some of
// another team's guarantee. That team would have to evict them in turn, after another minimum run.
func (r *reclaim) inOrderOfPlan() []*class {
	ranks := make(map[*class]uint64, len(r.promoted))
	for c := range r.promoted {
		switch {
		case c.counted.cover != 0:
			ranks[c] = c.counted.cover
		case c.needsKeyGuaranteedOnlyToOthers():
			ranks[c] = math.MaxUint64
		default:
			ranks[c] = math.MaxUint64 - 1
		}
	}
	return slices.SortedFunc(maps.Keys(ranks), func(a, b *class) int { return cmp.Or(cmp.Compare(ranks[a], ranks[b]), a.head.Compare(b.head)) })
}

// needsKeyGuaranteedOnlyToOthers is for a promoted class, such as one that asks for CPUs within a guarantee of GPUs.
func (c *class) needsKeyGuaranteedOnlyToOthers() bool {
	own := c.key.promotedBy
	return slices.ContainsFunc(c.ordinaryAsks(), func(k ask) bool {
		m := k.limit
		return own.reclaimsIn(m) && own.Guaranteed[m.key].IsZero() && !m.quota.nonPreemptible.limits[m.key].unlent().whenEmpty.IsZero()
	})
}

func (l *Ledger) expireVictims() {
	r, now := &l.reclaim, l.clock.now
	for e, until := range r.evicting {
		if until <= now {
			l.stopEvicting(e)
			r.spared[e] = now + sparedTime
			l.namespaces[e.id.Namespace].victimsChanged()
		}
	}
	maps.DeleteFunc(r.spared, func(_ *entry, until int64) bool { return until <= now })
	maps.DeleteFunc(r.unusedClaims, func(_ *claimState, claim unusedClaim) bool { return claim.until <= now })
}

// setReclaimState notes that a promoted class is blocked or, if that is empty, that its room is free or about to be.
func (l *Ledger) setReclaimState(c *class, blocked Blocked) {
	e := c.first()
	state := reclaimState{blocked: blocked}
	if blocked == "" {
		l.reclaim.serial++
		state.cover = cmp.Or(e.reclaim.cover, l.reclaim.serial)
	}
	if state != e.reclaim {
		l.countPromoted(c, -1)
		e.reclaim = state
		l.countPromoted(c, 1)
		l.activate(c)
		l.queueChanged(c.ns)
	}
}

// workload returns the pods that an entry in the queue would release.
func (e *entry) workload() Workload {
	g := e.gang
	if g == nil {
		return Workload{Namespace: e.id.Namespace, Pods: []ID{e.id}}
	}
	w := Workload{Namespace: g.ns.name, Gang: g.name}
	for _, r := range g.roles {
		for member := range r.needed.all() {
			w.Pods = append(w.Pods, member.id)
		}
	}
	return w
}
