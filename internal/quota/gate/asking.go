package gate

import (
	"cmp"
	"context"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

const (
	askWorkers = 32
	// namespaceCalls keeps a namespace whose pods hang a sidecar from taking every worker.
	namespaceCalls = 4
	// A namespace's pods are asked about one by one, so that they reach the queue in their order. An
	// answer that takes longer than a turn no longer holds back the next question.
	turnLength = time.Second
	// longestReask bounds the wait after a sidecar has been mended.
	longestReask = 10 * time.Second
)

// askInTurns is one worker. It works until the queue shuts down.
func (g *Gate) askInTurns(ctx context.Context) {
	turns := g.sidecars.turns
	for namespace, shutdown := turns.Get(); !shutdown && ctx.Err() == nil; namespace, shutdown = turns.Get() {
		g.takeTurn(ctx, namespace)
	}
}

// takeTurn asks one question of a namespace that was taken from the queue, and marks the namespace as done.
func (g *Gate) takeTurn(ctx context.Context, namespace string) {
	endTurn := sync.OnceFunc(func() { g.sidecars.turns.Done(namespace) })
	late := time.AfterFunc(turnLength, endTurn)
	g.ask(ctx, namespace, late)
	late.Stop()
	endTurn()
}

// ask puts the first open question of a namespace to the sidecars.
func (g *Gate) ask(ctx context.Context, namespace string, turn *time.Timer) {
	var (
		p        *pod
		whole    *wholePod
		asked    question
		state    [][]byte
		complete = true
	)
	g.update(func() {
		if !g.canAsk(namespace) {
			return
		}
		if state, complete = g.namespaceState(namespace, ""); complete {
			if p = g.nextToAsk(namespace); p != nil {
				whole, asked, p.appraisal.asking = p.whole, p.appraisal.question, true
				g.sidecars.calls[namespace]++
				g.sidecars.turns.Add(namespace)
			}
		}
	})
	if !complete {
		turn.Stop()
		if err := g.fetchWhole(ctx, namespace); err != nil {
			klog.ErrorS(err, "Cannot list pods for the sidecar evaluators, and will try again", "namespace", namespace)
		}
		g.sidecars.turns.AddAfter(namespace, firstRetry)
	}
	if p == nil {
		return
	}

	quote, err := asked.panel.Quote(ctx, whole.ungated(), state)
	g.update(func() {
		if g.sidecars.calls[namespace]--; g.sidecars.calls[namespace] == 0 {
			delete(g.sidecars.calls, namespace)
		}
		g.wake(namespace)
		a := p.appraisal
		if g.pod(p.object.ID) != p || a == nil || a.question != asked || ctx.Err() != nil {
			return
		}
		if a.asking = false; err == nil {
			a.quote, a.fresh = &quote, true
			g.reappraise(p)
			return
		}
		if a.failure != err.Error() {
			klog.ErrorS(err, "Cannot price a pod, and will try again", "pod", klog.KRef(p.Namespace, p.Name))
		}
		a.failure, a.retry = err.Error(), time.Now().Add(min(firstRetry<<a.attempts, longestReask))
		a.attempts = min(a.attempts+1, 10)
		g.reappraise(p)
	})
}

// nextToAsk returns the first pod that is due: those that hold room, then the rest in release order.
func (g *Gate) nextToAsk(namespace string) (first *pod) {
	var soonest time.Duration
	for _, p := range g.sidecars.pending[namespace] {
		switch rest := time.Until(p.appraisal.retry); {
		case p.appraisal.asking:
		case rest > 0:
			soonest = min(cmp.Or(soonest, rest), rest)
		case first == nil || askingPlace(p).Compare(askingPlace(first)) < 0:
			first = p
		}
	}
	if soonest > 0 {
		g.sidecars.turns.AddAfter(namespace, soonest)
	}
	return first
}

func askingPlace(p *pod) ledger.Place {
	o := p.object
	migrates := p.launcher != nil && p.launcher.Migration != ""
	return ledger.Place{Urgent: !o.Waiting || migrates, Priority: o.Priority, Created: o.Created, Arrival: o.Version.Revision}
}
