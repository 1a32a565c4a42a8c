package gate

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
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
	// Price and Scope are set if they are all that the write costs.
	Price charge.List     `json:"price,omitempty"`
	Scope charge.PodScope `json:"scope,omitzero"`
}

func (u Unsettled) cost() ledger.Cost {
	return ledger.Cost{Price: ledger.Price(u.Price), Scope: u.Scope.Scope()}
}

func (g *Gate) unsettled(e *expectation) Unsettled {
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
	if c, p := e.cost, g.pod(e.id); c.Scope.Pod && c.Group == "" && len(c.Shares) == 0 && (p == nil || g.pricedAsOrdinary(p.record)) {
		u.Price, u.Scope = charge.List(c.Price), charge.PodScopeOf(c.Scope)
	}
	return u
}

// Retire stops releases for good and waits, until the context ends, for the writes that were let through.
// It returns those that may still land. The caller must have stopped using the answers of Admit.
func (g *Gate) Retire(ctx context.Context) (unsettled []Unsettled) {
	collect := func() bool {
		g.handOver.retired, unsettled = true, nil
		for r := range g.handOver.sent {
			if g.ledger.Outstanding(r.Reservation) {
				e := &expectation{resource: podResource, id: r.ID, base: r.Base, cost: r.Cost(), due: time.Now().Add(g.options.Lapse)}
				unsettled = append(unsettled, g.unsettled(e))
			}
		}
		for key := range g.expected.Range {
			if e := key.(*expectation); e.pending() {
				unsettled = append(unsettled, g.unsettled(e))
			} else {
				g.expected.Delete(e)
			}
		}
		return len(unsettled) == 0
	}
	_ = g.await(ctx, collect) // it tries at least once, and what is left is the result
	return unsettled
}
