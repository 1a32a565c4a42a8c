// Package fair makes work queues in which tenants take turns.
package fair

import (
	"sync"

	"k8s.io/client-go/util/workqueue"
)

// NewQueue returns a queue that hands out one item of each tenant in turn, and each tenant's in order.
// A tenant with perTenant items between Get and Done is passed over, so slow items leave workers for the others.
//
// Done wakes nobody for the item that it makes ready: its caller must go on to Get.
func NewQueue[T comparable](perTenant int, tenant func(T) string, config workqueue.TypedQueueConfig[T]) workqueue.TypedDelayingInterface[T] {
	order := &turns[T]{perTenant: perTenant, tenant: tenant, lanes: map[string]*lane[T]{}}
	config.Queue = order
	return workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[T]{
		Name: config.Name, MetricsProvider: config.MetricsProvider, Queue: queue[T]{workqueue.NewTypedWithConfig(config), order},
	})
}

type queue[T comparable] struct {
	workqueue.TypedInterface[T]
	order *turns[T]
}

func (q queue[T]) Done(item T) {
	q.order.change(item, func(l *lane[T]) { l.busy-- })
	q.TypedInterface.Done(item)
}

// turns implements workqueue.Queue.
type turns[T comparable] struct {
	perTenant int
	tenant    func(T) string

	mu    sync.Mutex
	lanes map[string]*lane[T]
	// next has the lanes that are ready.
	next []*lane[T]
}

// A lane has one tenant's items.
type lane[T comparable] struct {
	waiting []T
	busy    int
}

func (t *turns[T]) ready(l *lane[T]) bool { return len(l.waiting) > 0 && l.busy < t.perTenant }

func (*turns[T]) Touch(T) {}

// Len counts the tenants whose next item can be handed out.
func (t *turns[T]) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.next)
}

func (t *turns[T]) Push(item T) {
	t.change(item, func(l *lane[T]) { l.waiting = append(l.waiting, item) })
}

func (t *turns[T]) Pop() T {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.next[0]
	first := l.waiting[0]
	clear(l.waiting[:1])
	t.next, l.waiting = t.next[1:], l.waiting[1:]
	l.busy++
	if t.ready(l) {
		t.next = append(t.next, l)
	}
	return first
}

// change applies to an item's lane what can only make it more ready.
func (t *turns[T]) change(item T, apply func(*lane[T])) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tenant := t.tenant(item)
	l := t.lanes[tenant]
	if l == nil {
		l = &lane[T]{}
		t.lanes[tenant] = l
	}
	wasReady := t.ready(l)
	apply(l)
	if !wasReady && t.ready(l) {
		t.next = append(t.next, l)
	}
	if l.busy == 0 && len(l.waiting) == 0 {
		delete(t.lanes, tenant)
	}
}
