package sidecar

import (
	"cmp"
	"context"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/price/sidecar/evaluators"
	"github.com/berth-dev/berth/internal/quota/worker"
)

const (
	callWorkers = 32
	// callsPerNamespace keeps a namespace whose pods hang a sidecar from taking every worker.
	callsPerNamespace = 4
	// The pods of a namespace are asked about one by one, so that they reach the queue in their order. A call that takes
	// longer than slowCall no longer holds back the next.
	slowCall = time.Second
	// longestBackoff bounds the wait after a sidecar has been mended.
	longestBackoff = 10 * time.Second
)

// A Caller asks the sidecars about the stored pods that need an answer. Namespaces take turns.
type Caller struct {
	// Namespaces has those in which there may be a pod to ask about. Its items go to TakeTurn.
	Namespaces *worker.Queue[string]

	source *Source
	// calls counts, by namespace, the calls under way.
	calls map[string]int
}

func newCaller(m *manager.Manager, source *Source) *Caller {
	c := &Caller{source: source, calls: map[string]int{}}
	// The queue's own workers would mark a namespace as done only at the end of its call.
	c.Namespaces = manager.NewQueue(m, manager.Ready, worker.Options[string]{Name: "sidecar_call"})
	for range callWorkers {
		m.AddLoop(manager.Ready, func(ctx context.Context) {
			for {
				namespace, shutDown := c.Namespaces.Get()
				if shutDown || ctx.Err() != nil {
					return
				}
				c.TakeTurn(ctx, namespace)
			}
		})
	}
	return c
}

// wake has the pending pods of a namespace asked about. Under no quota, no price is needed.
func (c *Caller) wake(tx *engine.Tx, namespace string) {
	if c.canCall(tx, namespace) {
		c.Namespaces.Add(namespace)
	}
}

func (c *Caller) canCall(tx *engine.Tx, namespace string) bool {
	s := c.source
	return len(s.pending[namespace]) > 0 && c.calls[namespace] < callsPerNamespace && s.outage == "" && tx.Ledger.Limited(namespace)
}

// A call is one question to the sidecars.
type call struct {
	pod  *price.Pod
	full *fullPod
	key  cacheKey
	// namespace has all the pods of the pod's namespace.
	namespace [][]byte
}

// TakeTurn asks about the first pending pod of a namespace that was taken from the queue, and marks that as done.
func (c *Caller) TakeTurn(ctx context.Context, namespace string) {
	done := sync.OnceFunc(func() { c.Namespaces.Done(namespace) })
	defer done()
	slow := time.AfterFunc(slowCall, done)
	defer slow.Stop()

	var (
		next     *call
		complete bool
	)
	c.source.engine.View(func(tx *engine.Tx) { next, complete = c.begin(tx, namespace) })
	if !complete {
		slow.Stop()
		if err := c.source.fetchFullPods(ctx, namespace); err != nil {
			klog.ErrorS(err, "Cannot list pods for the sidecar evaluators, and will try again", "namespace", namespace)
		}
		c.Namespaces.AddAfter(namespace, worker.FirstRetry)
	}
	if next == nil {
		return
	}
	quote, err := next.key.client.Quote(ctx, next.full.ungated(), next.namespace)
	c.source.engine.Update(func(tx *engine.Tx) {
		c.end(tx, namespace)
		if ctx.Err() == nil {
			c.record(tx, next, quote, err)
		}
	})
}

// begin returns the next call in a namespace, if one is due, or false if some of its pods must be fetched first.
func (c *Caller) begin(tx *engine.Tx, namespace string) (next *call, complete bool) {
	if !c.canCall(tx, namespace) {
		return nil, true
	}
	s := c.source
	pods, complete := s.podsIn(tx, namespace, "")
	if !complete {
		return nil, false
	}
	p := c.firstDue(namespace)
	if p == nil {
		return nil, true
	}
	s.evaluations[p].calling = true
	c.calls[namespace]++
	c.Namespaces.Add(namespace)
	return &call{pod: p, full: s.full[p], key: s.evaluations[p].key, namespace: pods}, true
}

func (c *Caller) end(tx *engine.Tx, namespace string) {
	c.calls[namespace]--
	if c.calls[namespace] == 0 {
		delete(c.calls, namespace)
	}
	c.wake(tx, namespace)
}

// record keeps the outcome of a call, unless its pod has changed or gone meanwhile.
func (c *Caller) record(tx *engine.Tx, made *call, quote evaluators.Quote, err error) {
	p, e := made.pod, c.source.evaluations[made.pod]
	if e == nil || e.key != made.key {
		return
	}
	e.calling = false
	if err == nil {
		e.quote, e.fresh = &quote, true
	} else {
		if e.failure != err.Error() {
			klog.ErrorS(err, "Cannot price a pod, and will try again", "pod", klog.KRef(p.Namespace, p.Name))
		}
		e.failure, e.retry = err.Error(), time.Now().Add(min(worker.FirstRetry<<e.attempts, longestBackoff))
		e.attempts = min(e.attempts+1, 10)
	}
	c.source.review(tx, p)
	tx.Pods.Reprice(p)
}

// firstDue returns the first pending pod that is not in backoff: those that hold room, then the rest in release order.
func (c *Caller) firstDue(namespace string) (first *price.Pod) {
	var soonest time.Duration
	for _, p := range c.source.pending[namespace] {
		e := c.source.evaluations[p]
		switch backoff := time.Until(e.retry); {
		case e.calling:
		case backoff > 0:
			soonest = min(cmp.Or(soonest, backoff), backoff)
		case first == nil || placeOf(p).Compare(placeOf(first)) < 0:
			first = p
		}
	}
	if soonest > 0 {
		c.Namespaces.AddAfter(namespace, soonest)
	}
	return first
}

func placeOf(p *price.Pod) ledger.Place {
	o := p.Object
	return ledger.Place{Urgent: !o.Waiting || p.IsMigrationTarget(), Priority: o.Priority, Created: o.Created, Arrival: o.Version.Revision}
}
