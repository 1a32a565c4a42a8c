// Package fair makes work queues in which tenants take turns.
package fair

import "k8s.io/client-go/util/workqueue"

// NewQueue returns a queue that hands out one item of each tenant in turn, and each tenant's in order.
func NewQueue[T comparable](tenant func(T) string) workqueue.TypedDelayingInterface[T] {
	order := &turns[T]{tenant: tenant, items: map[string][]T{}}
	return workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[T]{
		Queue: workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[T]{Queue: order}),
	})
}

// turns implements workqueue.Queue, whose caller holds a lock.
type turns[T comparable] struct {
	tenant func(T) string
	items  map[string][]T
	// next has the tenants that have items.
	next []string
	size int
}

func (*turns[T]) Touch(T) {}

func (t *turns[T]) Len() int { return t.size }

func (t *turns[T]) Push(item T) {
	tenant := t.tenant(item)
	if len(t.items[tenant]) == 0 {
		t.next = append(t.next, tenant)
	}
	t.items[tenant] = append(t.items[tenant], item)
	t.size++
}

func (t *turns[T]) Pop() T {
	tenant := t.next[0]
	items := t.items[tenant]
	first := items[0]
	clear(items[:1])
	t.next = t.next[1:]
	t.size--
	if len(items) == 1 {
		delete(t.items, tenant)
	} else {
		t.items[tenant], t.next = items[1:], append(t.next, tenant)
	}
	return first
}
