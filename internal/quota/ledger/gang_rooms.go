package ledger

import (
	"fmt"
	"slices"
)

// GangOwner returns the Cost.Owner with which a pod that cannot wait draws on the room that is kept for a gang.
func GangOwner(gang string) string { return "gang " + gang }

// addRoom keeps the room of a member that a role lacks.
func (l *Ledger) addRoom(r *role, cost Cost) {
	room := Cost{Scope: cost.Scope, Price: cost.Total()}
	r.rooms, r.until = append(r.rooms, room), l.clock.now+seconds(r.gang.KeepFor)
	r.gang.rooms.count(room, 1)
}

// addRoomsOfAbsent keeps room for the missing members of a role that have none.
func (l *Ledger) addRoomsOfAbsent(r *role) {
	for len(r.rooms) < r.missing() {
		l.addRoom(r, r.Cost)
	}
}

// takeRoom ends the room that a new holder has taken: the newest of its own cost, or else the newest.
func (r *role) takeRoom(cost Cost) {
	last, total := len(r.rooms)-1, cost.Total()
	if last < 0 {
		return
	}
	for i, room := range slices.Backward(r.rooms) {
		if slices.Equal(room.Price, total) {
			r.rooms[i], r.rooms[last] = r.rooms[last], r.rooms[i]
			break
		}
	}
	r.trimRooms(last)
}

func (r *role) trimRooms(most int) {
	for len(r.rooms) > most {
		last := len(r.rooms) - 1
		r.gang.rooms.count(r.rooms[last], -1)
		r.rooms = r.rooms[:last]
	}
}

// reviewRooms gives up the room that a gang has no use for, and sets the rest aside in its quotas.
func (l *Ledger) reviewRooms(g *gang) {
	// A gang whose releases have all been cancelled goes back to holding nothing.
	abandoned := g.holders == 0 && (!g.ran || !g.Replaced && !g.hasWaitingMembers())
	rooms := 0
	for _, r := range g.roles {
		if abandoned || g.Paused != "" || g.split || l.clock.now >= r.until {
			r.trimRooms(0)
		}
		r.trimRooms(r.missing())
		rooms += len(r.rooms)
	}
	switch {
	case g.Paused != "" || g.split || g.holders == 0 && rooms == 0:
		g.admitted, g.ran = false, false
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
