package gate

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/ledger"
)

// An Unsettled is a write that a leader has let through, and that may still land. It passes between
// releases of Berth, so fields may be added but not changed.
type Unsettled struct {
	Resource metav1.GroupVersionResource `json:"resource"`
	// Entry, Namespace and Name are the ledger's ID, and UID and Revision the version that is replaced.
	Entry     string `json:"entry"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
	Revision  uint64 `json:"revision,omitempty"`
	// Within is how much longer it may take.
	Within metav1.Duration `json:"within"`
	// Terms is set for an announcement, whose checks are Counts and Claims.
	Terms  bool     `json:"terms,omitempty"`
	Counts []string `json:"counts,omitempty"`
	Claims bool     `json:"claims,omitempty"`
}

func (e *expectation) unsettled() Unsettled {
	u := Unsettled{
		Resource: metav1.GroupVersionResource(e.resource), Entry: e.id.Resource, Namespace: e.id.Namespace, Name: e.id.Name,
		UID: e.base.UID, Revision: e.base.Revision, Within: metav1.Duration{Duration: max(time.Until(e.due), 0)},
	}
	if a := e.announced; a != nil {
		u.Terms, u.Claims = true, a.checks.claims
		for _, resource := range a.checks.counts {
			u.Counts = append(u.Counts, resource.String())
		}
	}
	return u
}

// handOver is what the gate has from the last leader, and keeps for the next.
type handOver struct {
	// inherited has the last leader's writes that may yet take room. any is read without the lock.
	inherited []*expectation
	any       atomic.Bool
	// premature has the room of the releases that were decided while their namespace was held.
	premature map[string][]ledger.Reservation
	// sent has the releases that are on their way or have had no answer.
	sent    map[*release]struct{}
	retired bool
}

// Retire stops releases for good and waits, until the context ends, for the writes that were let through.
// It returns those that may still land. The caller must have stopped using the answers of Admit.
func (g *Gate) Retire(ctx context.Context) (unsettled []Unsettled) {
	collect := func() bool {
		g.handOver.retired, unsettled = true, nil
		for r := range g.handOver.sent {
			if g.ledger.Outstanding(r.Reservation) {
				e := expectation{resource: podResource, id: r.ID, base: r.Base, due: time.Now().Add(g.options.Lapse)}
				unsettled = append(unsettled, e.unsettled())
			}
		}
		for key := range g.expected.Range {
			if e := key.(*expectation); e.pending() {
				unsettled = append(unsettled, e.unsettled())
			} else {
				g.expected.Delete(e)
			}
		}
		return len(unsettled) == 0
	}
	_ = g.await(ctx, collect) // it tries at least once, and what is left is the result
	return unsettled
}

func (g *Gate) inherit(writes []Unsettled) {
	h := &g.handOver
	h.sent, h.premature = map[*release]struct{}{}, map[string][]ledger.Reservation{}
	for _, u := range writes {
		resource := schema.GroupVersionResource(u.Resource)
		id, base := ledger.ID{Resource: u.Entry, Namespace: u.Namespace, Name: u.Name}, ledger.Version{UID: u.UID, Revision: u.Revision}
		if u.Terms {
			a := &announcement{resource: resource, id: id, base: base, checks: checks{claims: u.Claims}, concerns: u.Namespace}
			for _, counted := range u.Counts {
				a.checks.counts = append(a.checks.counts, schema.ParseGroupResource(counted))
			}
			g.addAnnouncement(a, u.Within.Duration)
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

// held reports whether a write of the last leader may yet take room in a quota of a namespace. Its cost
// is not handed over, so nothing else is let into those quotas until it has landed or lapsed.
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
