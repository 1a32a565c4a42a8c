package gate

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// handOver is what the gate has from the last leader, and keeps for the next.
type handOver struct {
	// inherited has the last leader's writes that may yet take an unknown amount of room. any is read without the lock.
	inherited []*expectation
	any       atomic.Bool
	// premature has the room of the releases that were decided while their namespace was held.
	premature map[string][]ledger.Reservation
	// sent has the releases that are on their way or have had no answer.
	sent    map[*release]struct{}
	retired bool
}

func (g *Gate) inherit(writes []Unsettled) {
	h := &g.handOver
	h.sent, h.premature = map[*release]struct{}{}, map[string][]ledger.Reservation{}
	for _, u := range writes {
		resource := schema.GroupVersionResource(u.Resource)
		id, base := ledger.ID{Resource: u.Entry, Namespace: u.Namespace, Name: u.Name}, ledger.Version{UID: u.UID, Revision: u.Revision}
		if u.Terms {
			a := &announcement{resource: resource, id: id, base: base, checks: checks{claims: u.Claims}}
			for _, counted := range u.Counts {
				a.checks.counts = append(a.checks.counts, schema.ParseGroupResource(counted))
			}
			g.addAnnouncement(a, u.Within.Duration)
			continue
		}
		if len(u.Price) > 0 {
			r := g.ledger.Assume(id, base, u.cost())
			g.expect(g.writeOf(resource, r, func() { g.ledger.Cancel(r) }), u.Within.Duration)
			continue
		}
		e := &expectation{resource: resource, id: id, base: base}
		e.lapse = func() {
			h.inherited = slices.DeleteFunc(h.inherited, func(other *expectation) bool { return other == e })
		}
		e.pending = func() bool {
			if seen, followed := g.lastSeen(e); seen.Follows(base) || !followed && time.Now().After(e.due) {
				e.lapse()
			}
			return slices.Contains(h.inherited, e)
		}
		h.inherited = append(h.inherited, e)
		g.expect(e, u.Within.Duration)
	}
	h.any.Store(len(h.inherited) > 0)
}

// dismissOrphans gives up on the last leader's writes to pods that the count has not found. Those are gone,
// and no watch will say so.
func (g *Gate) dismissOrphans() {
	for key := range g.expected.Range {
		e := key.(*expectation)
		if p := g.pod(e.id); e.resource == podResource && e.base.Revision > 0 && (p == nil || p.object.Version.UID != e.base.UID) {
			e.lapse()
		}
	}
}

// lastSeen returns the version that the gate knows of a write's object, and whether any watch would show it.
func (g *Gate) lastSeen(e *expectation) (seen ledger.Version, followed bool) {
	switch name := (types.NamespacedName{Namespace: e.id.Namespace, Name: e.id.Name}); e.id.Resource {
	case hotPlugResource:
		if instance := g.kubeVirt.instances[name]; instance != nil {
			seen = instance.Version
		}
		return seen, true
	case device.Claims.Resource:
		if c := g.devices.claims[name]; c != nil && c.stored != nil {
			seen = c.stored.version
		}
		return seen, true
	default:
		return g.ledger.Observed(e.id), e.resource == podResource || g.counters[e.resource.GroupResource()] != nil
	}
}

// held reports whether a write of the last leader may yet take an unknown amount of room in a quota of a
// namespace. Nothing else is let into those quotas until it has landed or lapsed.
func (g *Gate) held(namespace string) bool {
	h := &g.handOver
	if len(h.inherited) == 0 {
		h.any.Store(len(h.premature) > 0)
		return false
	}
	shared := func(name string) []string {
		if known := g.namespaces[name]; known != nil {
			return g.clusterQuotasOf(known)
		}
		return nil
	}
	own := shared(namespace)
	return slices.ContainsFunc(slices.Clone(h.inherited), func(e *expectation) bool {
		return e.pending() && (e.id.Namespace == namespace && g.ledger.Limited(namespace) ||
			slices.ContainsFunc(shared(e.id.Namespace), func(quota string) bool { return slices.Contains(own, quota) }))
	})
}

// awaitInherited waits until a namespace is not held.
func (g *Gate) awaitInherited(ctx context.Context, namespace string) error {
	if !g.handOver.any.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if g.await(ctx, func() bool { return g.thaw(namespace) }) != nil {
		return errors.New("a write that Berth's last leader admitted may still land")
	}
	return nil
}

// setAside notes a release as premature, if it is. So is one that may lean on the room of such a release.
func (g *Gate) setAside(r ledger.Reservation) (premature bool) {
	h, namespace := &g.handOver, r.ID.Namespace
	if premature = len(h.premature[namespace]) > 0 || g.held(namespace); premature {
		h.premature[namespace] = append(h.premature[namespace], r)
	}
	return premature
}

// thaw reports whether a namespace is free, and then has its premature releases decided again. They go
// back together, or pods that share a claim would each find it paid for by another.
func (g *Gate) thaw(namespace string) bool {
	if g.held(namespace) {
		return false
	}
	for _, r := range g.handOver.premature[namespace] {
		g.ledger.Cancel(r)
	}
	delete(g.handOver.premature, namespace)
	return true
}

// reconsider keeps a premature release until its namespace is not held.
func (g *Gate) reconsider(r *release) {
	g.update(func() {
		if !g.thaw(r.ID.Namespace) {
			g.releases.AddAfter(r, firstRetry)
		}
	})
}
