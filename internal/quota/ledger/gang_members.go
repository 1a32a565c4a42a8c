package ledger

import (
	"math"
	"slices"
)

// A seat is the room that a member of a gang holds. The zero seat is that of any other entry.
type seat struct {
	member Member
	cost   Cost
	// releasing is set until the member is seen without the gate, and replaces if that release draws on its service's room.
	releasing, replaces bool
}

func (e *entry) seat() seat {
	if e.object.Member == nil || e.object.Waiting && !e.releasing() {
		return seat{}
	}
	return seat{*e.object.Member, e.object.Cost, e.object.Waiting, e.replacement().replaces}
}

// room returns what is kept when the seat is left. A service keeps no room for a pod that has never run, unless that was
// to replace a replica.
func (s seat) room(ns *namespace) Cost {
	if service := ns.owners[s.cost.Owner]; s.releasing && (!s.replaces || service == nil || len(service.kept) == 0) {
		s.cost.Owner = ""
	}
	return s.cost
}

// followSeat updates the gangs after an entry has changed, given the seat that it had before.
func (l *Ledger) followSeat(ns *namespace, e *entry, before seat) {
	now := e.seat()
	if before.releasing {
		ns.gang(before.member.Gang).releasing--
	}
	if now.releasing {
		ns.gang(now.member.Gang).releasing++
	}
	if before.member != now.member && before.member.Gang != "" {
		r := ns.gang(before.member.Gang).role(before.member.Role)
		r.holders--
		r.gang.holders--
		if r.gang.admitted && !e.object.TimedOut {
			l.addRoom(r, before.room(ns))
		}
		l.gangChanged(r.gang)
	}
	if now.member.Gang == "" {
		return
	}
	r := ns.gang(now.member.Gang).role(now.member.Role)
	r.gang.ran, r.lastHeld = r.gang.ran || !e.object.Waiting, now.cost
	r.heldKeys = appendKeys(r.heldKeys, now.cost.Total())
	r.gang.setPreemptible(now.cost.Scope.Preemptible)
	if n := e.object.GangNarrowing; n != nil && !l.started {
		r.gang.narrowing = *n
	}
	if before.member != now.member {
		r.holders++
		r.gang.holders++
		r.takeRoom(now.cost, e.replacement().replaces && now.cost.Owner != GangOwner(r.gang.name))
		l.gangChanged(r.gang)
	}
}

// joinGang is enqueue for a member. The next refresh decides whether the gang needs it.
func (l *Ledger) joinGang(ns *namespace, e *entry) {
	g := ns.gang(e.object.Member.Gang)
	e.role, g.joined = g.role(e.object.Member.Role), l.clock.now
	g.setPreemptible(e.object.Cost.Scope.Preemptible)
	l.addExtra(e)
	l.gangChanged(g)
}

// leaveGang undoes joinGang.
func (l *Ledger) leaveGang(e *entry) {
	if e.needed {
		l.removeNeeded(e)
	} else {
		l.removeExtra(e)
	}
	l.gangChanged(e.role.gang)
	e.role = nil
}

func (l *Ledger) addExtra(e *entry) {
	e.role.extra.insert(e.place(), Amount{}, e)
	if g := e.role.gang; g.open {
		l.joinClass(g.ns, e, nil, "")
	}
}

func (l *Ledger) removeExtra(e *entry) {
	e.role.extra.remove(e.place())
	l.leaveClass(e)
}

func (l *Ledger) addNeeded(e *entry) {
	g := e.role.gang
	e.needed = true
	e.role.needed.insert(e.place(), Amount{}, e)
	g.ns.followClaims(e)
	g.needed.count(g.ns, e.object, 1)
}

func (l *Ledger) removeNeeded(e *entry) {
	g := e.role.gang
	e.needed = false
	e.role.needed.remove(e.place())
	g.needed.count(g.ns, e.object, -1)
	g.ns.unfollowClaims(e)
}

// balance makes the first waiting members of each role the needed ones, as many as the role is missing.
func (l *Ledger) balance(g *gang) {
	for _, r := range g.roles {
		wanted := r.missing()
		switch {
		case g.split || r.wouldHoldUpAReplacement():
			wanted = 0
		case g.Together:
			wanted = math.MaxInt
		}
		l.balanceRole(r, wanted)
	}
}

// wouldHoldUpAReplacement reports whether the first waiting member of a running gang has no kept room, while its service keeps
// room for a later one. They then go one by one, or the replacement would wait until that room has expired.
func (r *role) wouldHoldUpAReplacement() bool {
	first := earlier(r.needed.first(), r.extra.first())
	if first == nil || first.value.object.Cost.Owner == "" || !r.gang.running() || r.missing() < 2 || len(r.rooms) > 0 {
		return false
	}
	hasRoom := func(e *entry) bool { return r.gang.ns.ownerWithRoom(e.object.Cost.Owner) != nil }
	return !hasRoom(first.value) && slices.ContainsFunc(slices.AppendSeq(slices.Collect(r.needed.all()), r.extra.all()), hasRoom)
}

func (l *Ledger) balanceRole(r *role, wanted int) {
	for {
		// Adding comes first, or one early member would have all the later ones taken out and put back.
		switch last, next := r.needed.last(), r.extra.first(); {
		case next != nil && (r.needed.size < wanted || last != nil && next.place.Compare(last.place) < 0):
			l.removeExtra(next.value)
			l.addNeeded(next.value)
		case r.needed.size > wanted:
			l.removeNeeded(last.value)
			l.addExtra(last.value)
		default:
			return
		}
	}
}

// setOpen puts the members that a gang does not need into the queue, or takes them out.
func (l *Ledger) setOpen(g *gang, open bool) {
	if g.open == open {
		return
	}
	g.open = open
	for _, r := range g.roles {
		for e := range r.extra.all() {
			if open {
				l.joinClass(g.ns, e, nil, "")
			} else {
				l.leaveClass(e)
			}
		}
	}
}

// queuedAs returns the entry that stands in the queue for a waiting pod: its own, or that of its gang.
func (e *entry) queuedAs() *entry {
	if e.role != nil && e.class == nil {
		return &e.role.gang.entry
	}
	return e
}
