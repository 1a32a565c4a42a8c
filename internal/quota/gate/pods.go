package gate

import (
	"time"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// An immediate deletion is two writes: one sets a deadline that has already passed, and the next
// removes the pod. Waiting this long for the second keeps a successor from being released between them.
const deletionSlack = time.Second

// A pod is the latest record of a pod, and what the gate has learned about it over all its versions.
type pod struct {
	*record
	// timer sets overdue at the deadline of a pod that is being deleted, with no further event.
	timer   *time.Timer
	overdue bool
	// launch is set for a launcher, basket for a pod that may have DRA devices, and appraisal while there
	// are sidecar evaluators.
	launch    *launch
	basket    *basket
	appraisal *appraisal
}

func (g *Gate) pod(id ledger.ID) *pod { return g.pods[id.Namespace][id.Name] }

func (g *Gate) setPod(r *record) {
	p := g.pod(r.object.ID)
	if p != nil && p.object.Version.UID != r.object.Version.UID {
		g.removePod(p.record)
		p = nil
	}
	if p == nil {
		p = &pod{}
		g.pods.put(r.Namespace, r.Name, p)
		g.seen(r.origin)
	}
	g.followDeadline(p, r.deadline)
	g.statefulSets.forget(p.record)
	g.waitingLimits.countOtherGates(p.record, -1)
	p.record = r
	g.waitingLimits.countOtherGates(r, 1)
	g.followLauncher(p)
	g.reappraise(p)
	g.statefulSets.follow(p)
	g.followWaiting(r.Namespace)
}

func (g *Gate) followDeadline(p *pod, deadline time.Time) {
	switch wait := max(time.Until(deadline), deletionSlack); {
	case deadline.IsZero():
	case p.timer == nil:
		p.overdue = g.counting && time.Now().After(deadline)
		p.timer = time.AfterFunc(wait, func() { g.update(func() { g.passDeadline(p) }) })
	case !p.deadline.Equal(deadline):
		p.timer.Reset(wait)
	}
}

func (g *Gate) passDeadline(p *pod) {
	if g.pod(p.object.ID) == p {
		p.overdue = true
		g.reappraise(p)
	}
}

func (g *Gate) removePod(r *record) {
	id := r.object.ID
	p := g.pod(id)
	if p == nil {
		return
	}
	if p.timer != nil {
		p.timer.Stop()
	}
	g.pods.remove(id.Namespace, id.Name)
	g.sidecars.pending.remove(id.Namespace, id.Name)
	g.backoff.Forget(id)
	g.statefulSets.forget(p.record)
	g.waitingLimits.countOtherGates(p.record, -1)
	g.services.keeper.Forget(id, time.Now())
	g.ledger.Forget(id)
	g.followWaiting(id.Namespace)
	g.dropBasket(p)
	g.dropLauncher(p)
}

// A podIndex has pods by some key and then by name.
type podIndex[K comparable] map[K]map[string]*pod

func (index podIndex[K]) put(key K, name string, p *pod) {
	if index[key] == nil {
		index[key] = map[string]*pod{}
	}
	index[key][name] = p
}

func (index podIndex[K]) remove(key K, name string) {
	if delete(index[key], name); len(index[key]) == 0 {
		delete(index, key)
	}
}

func (index podIndex[K]) each(visit func(*pod)) {
	for _, pods := range index {
		for _, p := range pods {
			visit(p)
		}
	}
}
