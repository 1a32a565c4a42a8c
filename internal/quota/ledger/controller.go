package ledger

import (
	"maps"
	"slices"
)

// A sharedPlace keeps the waiting pods of one controller together in the queue, at the place of the first.
//
// It takes no more pods once one of them has been released. Otherwise a controller that always has a pod waiting would
// stay at the head of the queue for good.
type sharedPlace struct {
	controller string
	created    int64
	arrival    uint64
	pods       int
}

// followController gives an entry the place of its controller's pods while it waits. The entry must not be queued.
func (l *Ledger) followController(ns *namespace, e *entry) {
	controller := e.object.Controller
	if s := e.shared; s != nil && (!e.object.Waiting || s.controller != controller) {
		s.pods--
		if s.pods == 0 {
			ns.closeSharedPlace(e)
		}
		e.shared = nil
	}
	if e.shared != nil || !e.object.Waiting || controller == "" || !l.started {
		return
	}
	if ns.sharedPlaces[controller] == nil {
		ns.sharedPlaces[controller] = &sharedPlace{controller: controller, created: e.object.Created, arrival: e.arrival}
	}
	s := ns.sharedPlaces[controller]
	if e.object.Created < s.created {
		l.backdate(ns, s, e.object.Created)
	}
	e.shared = s
	s.pods++
}

// backdate moves a place up for an older pod that is seen after the others, as when the watch has had to list again.
func (l *Ledger) backdate(ns *namespace, s *sharedPlace, created int64) {
	var queued []*entry
	for e := range ns.waiting {
		if e.shared == s && (e.class != nil || e.role != nil) {
			l.dequeue(e)
			queued = append(queued, e)
		}
	}
	s.created = created
	for _, e := range queued {
		l.enqueue(ns, e)
	}
}

func (ns *namespace) closeSharedPlace(e *entry) {
	if s := e.shared; s != nil && ns.sharedPlaces[s.controller] == s {
		delete(ns.sharedPlaces, s.controller)
	}
}

// shareFirstPlaces is followController for the pods that were observed before the first decision, which came in no order.
func (l *Ledger) shareFirstPlaces() {
	for _, ns := range l.namespaces {
		owned := slices.DeleteFunc(slices.Collect(maps.Keys(ns.waiting)), func(e *entry) bool { return e.object.Controller == "" })
		slices.SortFunc(owned, func(a, b *entry) int { return a.place().Compare(b.place()) })
		for _, e := range owned {
			l.update(e, func() {})
		}
	}
}
