package ledger

import (
	"fmt"
	"math"
	"slices"
)

// GangOwner returns the Cost.Owner with which a pod that cannot wait draws on the room that is kept for a gang.
func GangOwner(gang string) string { return "gang " + gang }

// A room is kept for a missing member until some time. It has an Owner if that keeps the same room.
type room struct {
	Cost
	until int64
}

// addRoom keeps the room of a member that a role lacks.
func (l *Ledger) addRoom(r *role, cost Cost) {
	added := room{Cost{Scope: cost.narrowed(r.gang.narrowing).Scope, Price: cost.Total(), Owner: cost.Owner}, l.clock.now + r.gang.KeepFor}
	if len(r.rooms) == 0 || added.until < r.until {
		r.until = added.until
	}
	r.rooms, r.lacks = append(r.rooms, added), r.lacks.Plus(added.Price)
	r.gang.rooms.count(added.Cost, 1)
}

// dropRooms gives up the rooms that pass a test.
func (r *role) dropRooms(test func(room) bool) {
	r.until = math.MaxInt64
	r.rooms = slices.DeleteFunc(r.rooms, func(kept room) bool {
		if test(kept) {
			r.gang.rooms.count(kept.Cost, -1)
			return true
		}
		r.until = min(r.until, kept.until)
		return false
	})
}

// addRoomsOfAbsent keeps room for the missing members of a role that have none.
func (l *Ledger) addRoomsOfAbsent(r *role) {
	for len(r.rooms) < r.missing() {
		l.addRoom(r, r.Cost)
	}
}

// takeRoom ends the room that a new holder has taken: its owner's, or else the newest of its own price, or else the newest.
// One that replaces a replica has taken the room that its service keeps, and so none that is for another member.
func (r *role) takeRoom(cost Cost, replacesReplica bool) {
	last, total := len(r.rooms)-1, cost.Total()
	r.lacks = r.lacks.Minus(total)
	if last < 0 {
		return
	}
	taken := -1
	if cost.Owner != "" {
		taken = slices.IndexFunc(r.rooms, func(room room) bool { return room.Owner == cost.Owner })
	}
	if taken < 0 && replacesReplica {
		return
	}
	for i := last; i >= 0 && taken < 0; i-- {
		if slices.Equal(r.rooms[i].Price, total) {
			taken = i
		}
	}
	if taken >= 0 {
		// The rest keep their order, since the newest go first and a new leader may have kept less for those.
		ended := r.rooms[taken]
		r.rooms = append(slices.Delete(r.rooms, taken, taken+1), ended)
	}
	r.trimRooms(last)
}

func (r *role) trimRooms(most int) {
	for len(r.rooms) > most {
		last := len(r.rooms) - 1
		r.gang.rooms.count(r.rooms[last].Cost, -1)
		r.rooms = r.rooms[:last]
	}
}

// leaveRoomsToOwners gives up the rooms of a service's members while a member waits that replaces none of them. The service
// keeps the same room for the replacements, so two pods would otherwise be let into it.
func (r *role) leaveRoomsToOwners() {
	if r.needed.size+r.extra.size == 0 || !slices.ContainsFunc(r.rooms, func(room room) bool { return room.Owner != "" }) {
		return
	}
	owners := map[string]bool{}
	for _, room := range r.rooms {
		owners[room.Owner] = true
	}
	waiting := slices.AppendSeq(slices.Collect(r.needed.all()), r.extra.all())
	if len(waiting) > r.missing() || slices.ContainsFunc(waiting, func(e *entry) bool { return !owners[e.object.Cost.Owner] }) {
		r.dropRooms(func(room room) bool { return room.Owner != "" })
	}
}

// reviewRooms gives up the room that a gang has no use for, and sets the rest aside in its quotas.
func (l *Ledger) reviewRooms(g *gang) {
	// A gang whose releases have all been cancelled goes back to holding nothing.
	abandoned := g.holders == 0 && (!g.ran || !g.Replaced && !g.hasWaitingMembers())
	rooms := 0
	for _, r := range g.roles {
		if abandoned || g.Paused != "" || g.split {
			r.trimRooms(0)
		}
		if l.clock.now >= r.until {
			r.dropRooms(func(room room) bool { return l.clock.now >= room.until })
		}
		if r.missing() == 0 {
			r.lacks = nil
		}
		r.leaveRoomsToOwners()
		r.trimRooms(r.missing())
		rooms += len(r.rooms)
	}
	switch {
	case g.Paused != "" || g.split || g.holders == 0 && rooms == 0:
		g.admitted, g.ran, g.narrowing = false, false, Narrowing{}
	case !g.admitted && g.holders > 0 && !slices.ContainsFunc(g.roles, func(r *role) bool { return r.missing() > 0 }):
		// Its members never waited, as when they name their nodes.
		l.admit(g)
		g.ran = true
	}

	var names []string
	for scope, amounts := range g.rooms.prices {
		names = append(names, fmt.Sprint(scope))
		l.Keep(g.ns.name, GangOwner(g.name), fmt.Sprint(scope), Cost{Scope: scope, Price: NewPrice(amounts)})
	}
	for _, name := range g.kept {
		if !slices.Contains(names, name) {
			l.GiveUp(g.ns.name, GangOwner(g.name), name)
		}
	}
	g.kept = names
}

func (g *gang) hasWaitingMembers() bool {
	return slices.ContainsFunc(g.roles, func(r *role) bool { return r.needed.size+r.extra.size > 0 })
}
