package ledger

import "slices"

// ID names an object. Objects that follow one another under one name share it, and are never
// charged together.
type ID struct {
	// Resource is the plural name with its group, such as pods or deployments.apps.
	Resource, Namespace, Name string
}

// A Version is one stored state of one object.
type Version struct {
	UID string
	// Revision grows with each write. Zero is the state before the object was created.
	Revision uint64
}

// Follows reports whether v is a later state of the same object as base.
func (v Version) Follows(base Version) bool {
	return v.UID == base.UID && v.Revision > base.Revision
}

// An Object is a pod, or anything else that a quota counts, as it is stored.
type Object struct {
	ID      ID
	Version Version
	// Cost is what the object holds or, if it is waiting, what it asks for.
	Cost    Cost
	Waiting bool
	// Placeholder marks an object that stands for a pod that is being created. It is queued, but is no Waiter.
	Placeholder bool
	// Unknown, if set, says why the cost is not known. Such an object is not released under any quota.
	// If it is not waiting, nothing is released into the quotas that cover it.
	Unknown string
	// UnknownKeys narrows Unknown to some keys, for a waiting object. A quota with none of them judges its cost.
	UnknownKeys KeyFilter
	// Urgent, Priority and Created, in seconds, order the waiting.
	Urgent   bool
	Priority int32
	Created  int64
	// Controller, if set, names what has made a waiting pod. The pods of one controller stay together in the queue.
	Controller string
	// Member is set for a pod of a gang, until it has ended or is being deleted.
	Member *Member
	// TimedOut is set for a pod that was ended by its deadline. No room is kept for it, since other work may have been
	// promised that room.
	TimedOut bool
	// Started is when a preemptible pod was released. GoneBy, if not zero, is the end of the grace period of a pod that is
	// being deleted.
	Started, GoneBy int64
	// GangNarrowing is set for a pod whose whole gang was narrowed at its release.
	GangNarrowing *Narrowing
}

func (o Object) judgedAlike(other Object) bool {
	sameGang := o.Member == other.Member || o.Member != nil && other.Member != nil && *o.Member == *other.Member
	return o.Waiting == other.Waiting && o.Unknown == other.Unknown && o.UnknownKeys == other.UnknownKeys && o.Urgent == other.Urgent &&
		o.Created == other.Created && o.Controller == other.Controller && o.Started == other.Started && o.GoneBy == other.GoneBy && sameGang && o.Cost.equal(other.Cost)
}

// An entry is all that is known under one ID.
type entry struct {
	id      ID
	object  Object // zero until observed
	arrival uint64
	holds   []Hold
	class   *class // set while queued on its own
	shared  *sharedPlace

	// role is set while the entry waits as a member of a gang, and needed if the gang cannot start without it.
	role   *role
	needed bool
	// gang is set for the entry that stands in the queue for a gang, and for so many pods. It is under no ID.
	gang *gang
	pods int

	// progress is set for a workload with a reservation. It gets none before lapsedUntil.
	progress    *progress
	lapsedUntil int64
	reclaim     reclaimState

	// refusal is why the last release failed. While it is in backoff, the pod stays out of the queue.
	refusal   string
	inBackoff bool
}

func (e *entry) place() Place {
	o := &e.object
	place := Place{Placeholder: o.Placeholder, Urgent: o.Urgent, Priority: o.Priority, Created: o.Created, Arrival: e.arrival, UID: o.Version.UID}
	if s := e.shared; s != nil {
		place.Created, place.Arrival, place.Within = s.created, s.arrival, e.arrival
	}
	return place
}

func (e *entry) held() Cost {
	if e.object.Waiting {
		return Cost{}
	}
	return e.object.Cost
}

func (e *entry) releasing() bool {
	return slices.ContainsFunc(e.holds, func(h Hold) bool { return h.release })
}

// release returns the hold of the entry's release, or the zero one.
func (e *entry) release() Hold {
	if i := slices.IndexFunc(e.holds, func(h Hold) bool { return h.release }); i >= 0 {
		return e.holds[i]
	}
	return Hold{}
}

func (l *Ledger) entry(id ID) *entry {
	if ns := l.namespaces[id.Namespace]; ns != nil && ns.entries[id] != nil {
		return ns.entries[id]
	}
	return &entry{id: id}
}

// Observed returns the version last observed under an ID, or the zero one.
func (l *Ledger) Observed(id ID) Version { return l.entry(id).object.Version }

// Observe reports the stored state of an object. It settles the holds that were made against
// earlier states: their writes have either landed or can no longer land. A state older than the one
// known is ignored. The same state may be reported again with another cost.
func (l *Ledger) Observe(object Object) {
	e := l.entry(object.ID)
	old := e.object
	if old.Version.Follows(object.Version) {
		return
	}
	replaced := old.Version.UID != object.Version.UID
	if !replaced && len(e.holds) == 0 && !e.inBackoff && old.judgedAlike(object) {
		e.object.Version = object.Version
		return
	}
	if replaced && (old.Member != nil || e.shared != nil) {
		l.update(e, e.drop) // so that the old pod leaves its gang and its place
	}
	l.update(e, func() {
		if replaced {
			e.drop()
			e.arrival = object.Version.Revision
		}
		// The change may be the very one that the refusing policy asked for.
		e.inBackoff = e.inBackoff && old.Version == object.Version
		e.object = object
		e.holds = slices.DeleteFunc(e.holds, func(h Hold) bool { return object.Version.Follows(h.Base) })
	})
}

// Forget reports that the object last observed under an ID is gone.
func (l *Ledger) Forget(id ID) {
	e := l.entry(id)
	l.update(e, e.drop)
}

// drop forgets the observed object, and keeps what is held for others of its name.
func (e *entry) drop() {
	uid := e.object.Version.UID
	e.holds = slices.DeleteFunc(e.holds, func(h Hold) bool { return h.Base.UID == uid })
	e.object, e.refusal, e.inBackoff = Object{}, "", false
	e.progress, e.lapsedUntil, e.reclaim = nil, 0, reclaimState{}
}
