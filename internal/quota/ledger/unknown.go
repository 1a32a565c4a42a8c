package ledger

import "strings"

// A KeyFilter selects the keys that contain one of its words. Without words it selects every key.
type KeyFilter string

func (f KeyFilter) selects(key Key) bool {
	for word := range strings.FieldsSeq(string(f)) {
		if strings.Contains(string(key), word) {
			return true
		}
	}
	return f == ""
}

// An UnknownCost is an object that holds an unknown amount of a quota.
type UnknownCost struct {
	ID ID
	// Why is the object's Unknown.
	Why string
}

// unpriced reports whether an entry may hold more than its cost says.
func (e *entry) unpriced() bool { return e.object.Unknown != "" && !e.object.Waiting }

func (l *Ledger) addUnpriced(ns *namespace, q *quotaState, e *entry) {
	if q.covers(e.object.Cost.Scope) {
		q.unpriced.insert(e.place(), Amount{}, e)
		l.usageChanged(ns, q)
	}
}

func (l *Ledger) dropUnpriced(ns *namespace, q *quotaState, e *entry) {
	if q.covers(e.object.Cost.Scope) {
		q.unpriced.remove(e.place())
		l.usageChanged(ns, q)
		l.judging.recheck(q)
	}
}

// firstUnpriced returns the first of the quota's objects whose cost is not known, or nil.
func (q *quotaState) firstUnpriced() *UnknownCost {
	if first := q.unpriced.first(); first != nil {
		return &UnknownCost{first.value.id, first.value.object.Unknown}
	}
	return nil
}

func (q *quotaState) next() *node[*class] {
	if q.unpriced.size > 0 {
		return nil
	}
	return q.blocked.first()
}
