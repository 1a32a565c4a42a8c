package replica

import (
	"slices"
	"strconv"
	"time"

	"github.com/berth-dev/berth/internal/ledger"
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

// A Stage is where a service's pod is in its life.
type Stage int

// The stages.
const (
	// Idle: the pod holds nothing and does not wait for Berth, as when it has another scheduling gate.
	Idle Stage = iota
	Waiting
	// Serving: the pod is released, and is not being deleted.
	Serving
	// Terminating: it is being deleted, and still holds its room.
	Terminating
	// Overdue: it is past the deadline of its deletion, as on a lost node.
	Overdue
	// Ended: it has succeeded or failed, or its VirtualMachineInstance is gone.
	Ended
)

// A Keeper follows the pods of services, and tells a ledger which room to keep. Like the ledger, it is not
// safe for concurrent use. Make one with NewKeeper.
type Keeper struct {
	ledger *ledger.Ledger
	pods   map[ledger.ID]*pod
	// owners has those that have pods or kept room, by namespace and name, and keeping those with room that
	// its pod has vacated.
	owners  map[string]map[string]*owner
	keeping map[*owner]struct{}
	// desired has what each service wants, and active how many of its pods serve or wait.
	desired map[serviceName]Desired
	active  map[serviceName]int
	// changed has the namespaces whose Record may have changed, and records the others' last one.
	changed map[string]struct{}
	records map[string]cachedRecord
}

type serviceName struct{ namespace, name string }

// An owner is a service, or one replica of it where those have an identity: see ServiceOf.
type owner struct {
	namespace, name  string
	pods             []*pod
	serving, waiting int
	// rooms is in the order in which their pods went.
	rooms []*room
}

func (o *owner) service() (service serviceName, replica string) {
	name, replica := ServiceOf(o.name)
	return serviceName{o.namespace, name}, replica
}

type pod struct {
	owner *owner
	// index is the pod's in its owner's list.
	index int
	uid   string
	stage Stage
	// cost is what the pod holds now.
	cost ledger.Cost
	room *room
}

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

// NewKeeper returns a Keeper that knows no pod.
func NewKeeper(l *ledger.Ledger) *Keeper {
	return &Keeper{
		ledger: l, pods: map[ledger.ID]*pod{}, owners: map[string]map[string]*owner{}, keeping: map[*owner]struct{}{},
		desired: map[serviceName]Desired{}, active: map[serviceName]int{}, changed: map[string]struct{}{}, records: map[string]cachedRecord{},
	}
}

// SetDesired says how many pods a service wants. One that is gone, or of a kind that Berth does not follow,
// wants none: it keeps room only for the pods that it has waiting, or makes within seconds.
func (k *Keeper) SetDesired(namespace, service string, desired Desired) {
	if name := (serviceName{namespace, service}); desired.Replicas > 0 {
		k.desired[name] = desired
	} else {
		delete(k.desired, name)
	}
}

// Observe reports a pod. Call it just before the ledger observes the same object, and call Forget before a
// new pod takes the name of an old one.
func (k *Keeper) Observe(object ledger.Object, stage Stage, now time.Time) {
	id, ownerName := object.ID, object.Cost.Owner
	p := k.pods[id]
	if p != nil && p.owner.name != ownerName {
		k.remove(id, p, now) // it was adopted or orphaned, and still holds its room
		p = nil
	}
	if ownerName == "" {
		return
	}
	if p == nil {
		o := k.owner(id.Namespace, ownerName)
		p = &pod{owner: o, index: len(o.pods), uid: object.Version.UID}
		k.pods[id], o.pods = p, append(o.pods, p)
	}
	if stage == Serving && p.stage != Serving && k.ledger.Replaces(id, p.uid) {
		k.replace(p.owner, object.Cost)
	}
	if stage == Serving && !slices.Equal(p.cost.Total(), object.Cost.Total()) {
		k.touch(id.Namespace)
	}
	k.advance(p, stage)
	p.cost = object.Cost
	if r := p.room; r != nil {
		if stage == Ended || stage == Overdue && !KindOf(ownerName).waitsForDeletion() {
			k.startClock(p.owner, r, now)
		}
		k.keep(p.owner, r)
	}
}

// Forget reports that a pod is gone.
func (k *Keeper) Forget(id ledger.ID, now time.Time) {
	if p := k.pods[id]; p != nil {
		k.advance(p, Ended)
		k.remove(id, p, now)
	}
}

// advance moves a pod to a stage. If it stops serving for good, what it held until now becomes a room.
func (k *Keeper) advance(p *pod, stage Stage) {
	o, before := p.owner, p.stage
	if stage == before {
		return
	}
	k.count(o, before, -1)
	k.count(o, stage, 1)
	p.stage = stage
	if before == Serving || stage == Serving {
		k.touch(o.namespace)
	}
	// A virtual machine that has migrated lives on in another launcher.
	migrated := KindOf(o.name) == VirtualMachine && o.serving > 0
	if before == Serving && stage != Idle && !migrated && k.ledger.Limited(o.namespace) {
		k.addRoom(o, &room{name: p.uid, cost: p.cost, pod: p})
	}
}

func (k *Keeper) count(o *owner, stage Stage, delta int) {
	switch stage {
	case Serving:
		o.serving += delta
	case Waiting:
		o.waiting += delta
	default:
		return
	}
	service, _ := o.service()
	k.active[service] += delta
	if k.active[service] == 0 {
		delete(k.active, service)
	}
}

func (k *Keeper) remove(id ledger.ID, p *pod, now time.Time) {
	o := p.owner
	k.advance(p, Idle)
	delete(k.pods, id)
	last := o.pods[len(o.pods)-1]
	o.pods[p.index], last.index = last, p.index
	o.pods = slices.Delete(o.pods, len(o.pods)-1, len(o.pods))
	if r := p.room; r != nil {
		r.pod = nil
		k.startClock(o, r, now)
		k.keep(o, r)
	}
	k.prune(o)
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
		cost.Shares = nil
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

// MayReplace reports whether an owner's next pod may be the replacement of one that it runs or has just lost.
// The old pod's deletion need not have been seen yet.
func (k *Keeper) MayReplace(namespace, ownerName string) bool {
	o := k.owners[namespace][ownerName]
	return o != nil && o.waiting < o.serving+len(o.rooms)
}

func (k *Keeper) owner(namespace, name string) *owner {
	if k.owners[namespace] == nil {
		k.owners[namespace] = map[string]*owner{}
	}
	if k.owners[namespace][name] == nil {
		k.owners[namespace][name] = &owner{namespace: namespace, name: name}
	}
	return k.owners[namespace][name]
}

func (k *Keeper) prune(o *owner) {
	if len(o.pods) > 0 || len(o.rooms) > 0 {
		return
	}
	delete(k.owners[o.namespace], o.name)
	if len(k.owners[o.namespace]) == 0 {
		delete(k.owners, o.namespace)
	}
}
