package ledger

import "strings"

// Fragments selects the keys that contain one of its words. Without words it selects every key.
type Fragments string

func (f Fragments) selects(key Key) bool {
	for word := range strings.FieldsSeq(string(f)) {
		if strings.Contains(string(key), word) {
			return true
		}
	}
	return f == ""
}

// A Doubt is an object that holds an unknown amount of a quota.
type Doubt struct {
	ID ID
	// Why is the object's Doubt.
	Why string
}

// doubted reports whether an entry may hold more than its cost says.
func (e *entry) doubted() bool { return e.object.Doubt != "" && !e.object.Waiting }

func (l *Ledger) addDoubt(ns *namespace, a *account, e *entry) {
	if a.covers(e.object.Cost.Scope) {
		a.doubted.insert(e.place(), Amount{}, e)
		l.usageChanged(ns, a)
	}
}

func (l *Ledger) dropDoubt(ns *namespace, a *account, e *entry) {
	if a.covers(e.object.Cost.Scope) {
		a.doubted.remove(e.place())
		l.usageChanged(ns, a)
		l.eased[a] = struct{}{}
	}
}

// doubt returns the first of the account's doubts, or nil.
func (a *account) doubt() *Doubt {
	if first := a.doubted.first(); first != nil {
		return &Doubt{first.value.id, first.value.object.Doubt}
	}
	return nil
}

func (a *account) next() *node[*class] {
	if a.doubted.size > 0 {
		return nil
	}
	return a.parked.first()
}
