package replica

import (
	"slices"
	"strconv"
	"time"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

const (
	// ReviewInterval is how often the caller must call Review while Keeping.
	ReviewInterval = time.Second
	// keepTime is how long room is kept once its pod is gone. With the wait for the next Review, and for
	// the watch to show that the pod is gone, it comes to two minutes.
	keepTime = 2*time.Minute - 2*ReviewInterval
	// surplusTime is how long room is kept that no replacement seems to need. A controller takes several
	// steps to replace a pod, and the watches may show them out of order.
	surplusTime = 2 * time.Second
)

// A room is what one pod held when it stopped serving.
type room struct {
	name string
	cost ledger.Cost
	// pod is nil once the pod's object is gone.
	pod *pod
	// until is when the room goes to the queue. It is zero while no replacement can be expected to run yet.
	until time.Time
	// surplusSince is set while no replacement seems to need the room.
	surplusSince time.Time
}

// vacated reports whether the pod has stopped using the room.
func (r *room) vacated() bool { return r.pod == nil || r.pod.stage != Terminating }

// suitsBetter reports whether a room is more likely than another to be the one that a new pod is for. That is
// the smallest which is large enough or else the largest, and of equal ones a vacated one.
func (r *room) suitsBetter(cost ledger.Cost, other *room) bool {
	fits, otherFits := !cost.Exceeds(r.cost), !cost.Exceeds(other.cost)
	larger, smaller := r.cost.Exceeds(other.cost), other.cost.Exceeds(r.cost)
	switch {
	case fits != otherFits:
		return fits
	case larger != smaller:
		return smaller == fits
	default:
		return r.vacated() && !other.vacated()
	}
}

func (k *Keeper) startClock(o *owner, r *room, now time.Time) {
	if r.until.IsZero() {
		r.until = now.Add(keepTime)
		k.touch(o.namespace)
	}
}

func (k *Keeper) addRoom(o *owner, r *room) {
	if r.pod != nil {
		r.pod.room = r
	}
	o.rooms = append(o.rooms, r)
}

// keep has the ledger keep the part of a room that its pod no longer holds.
func (k *Keeper) keep(o *owner, r *room) {
	cost := r.cost
	if r.pod != nil {
		cost.Price = cost.Price.Minus(r.pod.cost.Price)
	}
	if r.vacated() {
		k.keeping[o] = struct{}{}
	} else {
		cost.Claims = nil
	}
	k.ledger.Keep(o.namespace, o.name, r.name, cost)
}

func (k *Keeper) giveUp(o *owner, r *room) {
	if r.pod != nil {
		r.pod.room = nil
	}
	o.rooms = slices.DeleteFunc(o.rooms, func(other *room) bool { return other == r })
	if !slices.ContainsFunc(o.rooms, (*room).vacated) {
		delete(k.keeping, o)
	}
	k.ledger.GiveUp(o.namespace, o.name, r.name)
	k.touch(o.namespace)
}

// replace ends the room that a replacement has taken. One that is larger has drawn on the other rooms too.
func (k *Keeper) replace(o *owner, cost ledger.Cost) {
	if len(o.rooms) == 0 {
		return
	}
	taken := o.rooms[0]
	for _, r := range o.rooms[1:] {
		if r.suitsBetter(cost, taken) {
			taken = r
		}
	}
	k.giveUp(o, taken)
	excess := cost.Price.Minus(taken.cost.Price)
	for _, r := range o.rooms {
		if len(excess) > 0 && r.vacated() {
			r.cost.Price, excess = r.cost.Price.Minus(excess), excess.Minus(r.cost.Price)
			k.keep(o, r)
		}
	}
}

// needed returns how many more pods an owner would run if it had the room. During a rollout that may be more
// than it wants in the end.
func (k *Keeper) needed(o *owner) int {
	service, replica := o.service()
	desired := k.desired[service]
	wanted := desired.Replicas
	switch KindOf(o.name) {
	case StatefulSet:
		ordinal, err := strconv.Atoi(replica)
		wanted = oneIf(err == nil && ordinal >= desired.FirstOrdinal && ordinal < desired.FirstOrdinal+desired.Replicas)
	case DaemonSet:
		wanted = oneIf(k.active[service] < desired.Replicas)
	}
	return max(wanted-o.serving, o.waiting)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// Keeping reports whether any room is kept that no pod uses.
func (k *Keeper) Keeping() bool { return len(k.keeping) > 0 }

// Review gives up the room that has been kept for too long, and the room that no replacement will take.
func (k *Keeper) Review(now time.Time) {
	for o := range k.keeping {
		needed := k.needed(o)
		// The newest rooms stay, since they have the most time left.
		for _, r := range slices.Backward(slices.Clone(o.rooms)) {
			switch {
			case !r.vacated():
			case !r.until.IsZero() && !now.Before(r.until):
				k.giveUp(o, r)
			case needed > 0:
				needed, r.surplusSince = needed-1, time.Time{}
			case r.surplusSince.IsZero():
				r.surplusSince = now
			case now.Sub(r.surplusSince) >= surplusTime:
				k.giveUp(o, r)
			}
		}
		k.prune(o)
	}
}
