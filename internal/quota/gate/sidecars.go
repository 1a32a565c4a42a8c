package gate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"sync/atomic"
	"time"

	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/sidecar"
)

const (
	findInterval = 500 * time.Millisecond
	notFoundYet  = "the sidecar evaluators have not been found yet"
)

// A quoter asks all the sidecar evaluators about a pod. It is a *sidecar.Panel, except in the simulation.
type quoter interface {
	Quote(ctx context.Context, pod []byte, namespace [][]byte) (sidecar.Quote, error)
}

// sidecars is what the gate knows of the sidecar evaluators.
type sidecars struct {
	// configured is read without the lock, as pods come in.
	configured atomic.Bool
	// panel is the last full one, and outage why it cannot be asked now.
	panel  quoter
	outage string
	// pending has, by namespace, the pods whose question is open.
	pending podIndex[string]
	// calls has, by namespace, the number of questions on their way.
	calls map[string]int
	// turns has the namespaces in which there may be a pod to ask about.
	turns workqueue.TypedDelayingInterface[string]
	// admitted has the answers that admission got, by question, for when the watch shows the write.
	admitted *expiring.Expiring
}

// A question is all that an answer depends on. The sidecars are asked each one once.
type question struct {
	panel   quoter
	gist    [sha256.Size]byte
	overdue bool
}

// An appraisal is what the sidecars have said about a pod.
type appraisal struct {
	question question
	// quote is the last answer, and fresh whether it is to that question.
	quote *sidecar.Quote
	fresh bool

	asking bool
	// failure is what the last of some attempts met, and retry the time of the next.
	failure  string
	attempts int
	retry    time.Time
}

// findSidecars follows the sockets until the context ends.
func (g *Gate) findSidecars(ctx context.Context) {
	finder := sidecar.Finder{Dir: g.options.SocketsDir}
	defer finder.Close()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var wanted int
		if g.Read(func(s State) { wanted = s.Settings().Sidecars }); wanted == 0 {
			finder.Close()
			return
		}
		panel, err := finder.Find(ctx, wanted)
		g.update(func() {
			if wanted == g.settings.Sidecars && ctx.Err() == nil {
				g.setPanel(panel, err)
			}
		})
	}, findInterval)
}

func (g *Gate) setPanel(panel quoter, err error) {
	switch s := &g.sidecars; {
	case err != nil && err.Error() != s.outage:
		klog.ErrorS(err, "Pods that have no price yet will wait")
		s.outage = err.Error()
		s.pending.each(g.price)
	case err == nil && (panel != s.panel || s.outage != ""):
		klog.InfoS("The sidecar evaluators answer", "count", g.settings.Sidecars)
		s.panel, s.outage = panel, ""
		g.pods.each(g.reappraise)
	}
}

// resetSidecars follows a change in their number.
func (g *Gate) resetSidecars() {
	s := &g.sidecars
	s.configured.Store(g.settings.Sidecars > 0)
	s.panel, s.outage = nil, notFoundYet
	g.pods.each(g.reappraise)
}

// reappraise works out whether the sidecars must be asked about a pod, and prices it.
func (g *Gate) reappraise(p *pod) {
	defer g.price(p)
	s := &g.sidecars
	s.pending.remove(p.Namespace, p.Name)
	if g.settings.Sidecars == 0 {
		p.whole = nil
	}
	if g.settings.Sidecars == 0 || !p.charged() {
		p.appraisal = nil
		return
	}
	if p.appraisal == nil {
		p.appraisal = &appraisal{}
	}
	a := p.appraisal
	if q := g.questionOf(p); q != a.question {
		*a = appraisal{question: q, quote: a.quote}
		if admitted, known := s.admitted.Get(q); known {
			a.quote, a.fresh = new(admitted.(sidecar.Quote)), true
		}
	}
	if a.quote == nil {
		a.quote = p.receipt.quote()
	}
	if !a.fresh {
		s.pending.put(p.Namespace, p.Name, p)
		g.wake(p.Namespace)
	}
}

func (g *Gate) questionOf(p *pod) question {
	q := question{panel: g.sidecars.panel, overdue: p.overdue}
	if p.whole != nil {
		q.gist = p.whole.gist
	}
	return q
}

// quoteOf returns what the sidecars charge a pod, or why that is not known. A pod that has been
// released keeps its last price until there is a new one. One that has finished closes no quota.
func (g *Gate) quoteOf(p *pod) (quote sidecar.Quote, doubt string) {
	switch a := p.appraisal; {
	case a == nil || a.quote == nil && p.finished:
		return quote, ""
	case a.fresh || a.quote != nil && !p.object.Waiting:
		return *a.quote, ""
	default:
		return quote, cmp.Or(g.sidecars.outage, a.failure, "a sidecar evaluator has not answered yet")
	}
}

// wake has the open questions of a namespace asked. Under no quota, no price is needed.
func (g *Gate) wake(namespace string) {
	if g.canAsk(namespace) {
		g.sidecars.turns.Add(namespace)
	}
}

func (g *Gate) canAsk(namespace string) bool {
	s := &g.sidecars
	return len(s.pending[namespace]) > 0 && s.calls[namespace] < namespaceCalls && s.outage == "" && g.ledger.Limited(namespace)
}
