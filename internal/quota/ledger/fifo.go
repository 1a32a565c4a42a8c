package ledger

import "slices"

// A fifo has the classes that ask for the same keys of a strict quota. The first of them that does
// not fit is its head of line, and holds back every later class that asks for one of those keys.
type fifo struct {
	blockerState
	limits []*limit
	// asks has, for each limit, every class of the fifo with what it asks of that limit.
	asks []tree[*class]
	// behind has the classes that the head of line holds back, from this fifo or another.
	behind tree[*class]
}

func (q *quotaState) fifoFor(asks []ask) *fifo {
	limits := make([]*limit, len(asks))
	for i, k := range asks {
		limits[i] = k.limit
	}
	for _, queue := range q.fifos {
		if slices.Equal(queue.limits, limits) {
			return queue
		}
	}
	queue := &fifo{limits: limits, asks: make([]tree[*class], len(limits))}
	q.fifos = append(q.fifos, queue)
	return queue
}

func (f *fifo) quota() *quotaState { return f.limits[0].quota }

func (f *fifo) add(c *class) {
	for _, k := range c.asks {
		if i := slices.Index(f.limits, k.limit); i >= 0 {
			f.asks[i].insert(c.head, k.amount, c)
		}
	}
}

func (f *fifo) remove(c *class) {
	for i := range f.asks {
		f.asks[i].remove(c.head)
	}
}

// headBefore returns the head of line if it stands before the given place.
func (f *fifo) headBefore(place Place) (ahead *class) {
	for i, m := range f.limits {
		if short := f.asks[i].firstOver(m.free()); short != nil && short.place.Compare(place) < 0 {
			ahead, place = short.value, short.place
		}
	}
	return ahead
}

func (f *fifo) hasKeyOf(other *fifo) bool {
	return slices.ContainsFunc(f.limits, func(m *limit) bool { return slices.Contains(other.limits, m) })
}
