package replica

import (
	"slices"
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
	// services has those that have pods or kept room, by namespace and owner, and keeping those
	// with room that its pod has vacated.
	services map[string]map[string]*service
	keeping  map[*service]struct{}
	desired  map[serviceName]int
	// changed has the namespaces whose Record may have changed.
	changed map[string]struct{}
}

type serviceName struct{ namespace, owner string }

type service struct {
	serviceName
	pods             map[string]*pod
	serving, waiting int
	// rooms is in the order in which their pods went.
	rooms []*room
}

type pod struct {
	service *service
	uid     string
	stage   Stage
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

// NewKeeper returns a Keeper that knows no pod.
func NewKeeper(l *ledger.Ledger) *Keeper {
	return &Keeper{
		ledger: l, pods: map[ledger.ID]*pod{}, services: map[string]map[string]*service{}, keeping: map[*service]struct{}{},
		desired: map[serviceName]int{}, changed: map[string]struct{}{},
	}
}

// SetDesired says how many pods a service wants. One that is gone, or of a kind that Berth does not follow,
// wants none: it keeps room only for the pods that it has waiting, or makes within seconds.
func (k *Keeper) SetDesired(namespace, owner string, replicas int) {
	if name := (serviceName{namespace, owner}); replicas > 0 {
		k.desired[name] = replicas
	} else {
		delete(k.desired, name)
	}
}

// Observe reports a pod. Call it just before the ledger observes the same object, and call Forget before a
// new pod takes the name of an old one.
func (k *Keeper) Observe(object ledger.Object, stage Stage, now time.Time) {
	id, owner := object.ID, object.Cost.Owner
	p := k.pods[id]
	if p != nil && p.service.owner != owner {
		k.remove(id, p, now) // it was adopted or orphaned, and still holds its room
		p = nil
	}
	if owner == "" {
		return
	}
	if p == nil {
		p = &pod{service: k.service(id.Namespace, owner), uid: object.Version.UID}
		k.pods[id], p.service.pods[id.Name] = p, p
	}
	if stage == Serving && p.stage != Serving && k.ledger.Replaces(id, p.uid) {
		k.handOver(p.service, object.Cost)
	}
	if stage == Serving && !slices.Equal(p.cost.Price, object.Cost.Price) {
		k.changed[id.Namespace] = struct{}{}
	}
	k.advance(p, stage)
	p.cost = object.Cost
	if r := p.room; r != nil {
		if stage == Ended || stage == Overdue && !KindOf(owner).waitsForDeletion() {
			k.startClock(p.service, r, now)
		}
		k.keep(p.service, r)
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
	s, before := p.service, p.stage
	if stage == before {
		return
	}
	s.count(before, -1)
	s.count(stage, 1)
	p.stage = stage
	if before == Serving || stage == Serving {
		k.changed[s.namespace] = struct{}{}
	}
	// A virtual machine that has migrated lives on in another launcher.
	migrated := KindOf(s.owner) == VirtualMachine && s.serving > 0
	if before == Serving && stage != Idle && !migrated && k.ledger.Limited(s.namespace) {
		k.addRoom(s, &room{name: p.uid, cost: p.cost, pod: p})
	}
}

func (s *service) count(stage Stage, delta int) {
	switch stage {
	case Serving:
		s.serving += delta
	case Waiting:
		s.waiting += delta
	}
}

func (k *Keeper) remove(id ledger.ID, p *pod, now time.Time) {
	s := p.service
	k.advance(p, Idle)
	delete(k.pods, id)
	delete(s.pods, id.Name)
	if r := p.room; r != nil {
		r.pod = nil
		k.startClock(s, r, now)
		k.keep(s, r)
	}
	k.prune(s)
}

func (k *Keeper) startClock(s *service, r *room, now time.Time) {
	if r.until.IsZero() {
		r.until, k.changed[s.namespace] = now.Add(keepTime), struct{}{}
	}
}

func (k *Keeper) addRoom(s *service, r *room) {
	if r.pod != nil {
		r.pod.room = r
	}
	s.rooms = append(s.rooms, r)
}

// keep has the ledger keep the part of a room that its pod no longer holds.
func (k *Keeper) keep(s *service, r *room) {
	cost := r.cost
	if r.pod != nil {
		cost.Price = cost.Price.Minus(r.pod.cost.Price)
	}
	if r.vacated() {
		k.keeping[s] = struct{}{}
	}
	k.ledger.Keep(s.namespace, s.owner, r.name, cost)
}

func (k *Keeper) giveUp(s *service, r *room) {
	if r.pod != nil {
		r.pod.room = nil
	}
	s.rooms = slices.DeleteFunc(s.rooms, func(other *room) bool { return other == r })
	if !slices.ContainsFunc(s.rooms, (*room).vacated) {
		delete(k.keeping, s)
	}
	k.ledger.GiveUp(s.namespace, s.owner, r.name)
	k.changed[s.namespace] = struct{}{}
}

// handOver ends the room that a replacement has taken. One that is larger has drawn on the other rooms too.
func (k *Keeper) handOver(s *service, cost ledger.Cost) {
	if len(s.rooms) == 0 {
		return
	}
	taken := s.rooms[max(slices.IndexFunc(s.rooms, (*room).vacated), 0)]
	k.giveUp(s, taken)
	excess := cost.Price.Minus(taken.cost.Price)
	for _, r := range s.rooms {
		if len(excess) > 0 && r.vacated() {
			r.cost.Price, excess = r.cost.Price.Minus(excess), excess.Minus(r.cost.Price)
			k.keep(s, r)
		}
	}
}

// needed returns how many more pods a service would run if it had the room. During a rollout that may be more
// than it wants in the end.
func (k *Keeper) needed(s *service) int { return max(k.desired[s.serviceName]-s.serving, s.waiting) }

// Keeping reports whether any room is kept that no pod uses.
func (k *Keeper) Keeping() bool { return len(k.keeping) > 0 }

// Review gives up the room that has been kept for too long, and the room that no replacement will take.
func (k *Keeper) Review(now time.Time) {
	for s := range k.keeping {
		needed := k.needed(s)
		// The newest rooms stay, since they have the most time left.
		for _, r := range slices.Backward(slices.Clone(s.rooms)) {
			switch {
			case !r.vacated():
			case !r.until.IsZero() && !now.Before(r.until):
				k.giveUp(s, r)
			case needed > 0:
				needed, r.surplusSince = needed-1, time.Time{}
			case r.surplusSince.IsZero():
				r.surplusSince = now
			case now.Sub(r.surplusSince) >= surplusTime:
				k.giveUp(s, r)
			}
		}
		k.prune(s)
	}
}

// MayReplace reports whether a service's next pod may be the replacement of one that it runs or has just lost.
// The old pod's deletion need not have been seen yet.
func (k *Keeper) MayReplace(namespace, owner string) bool {
	s := k.services[namespace][owner]
	return s != nil && s.waiting < s.serving+len(s.rooms)
}

// WaitingPods returns the names of a service's waiting pods, in no order.
func (k *Keeper) WaitingPods(namespace, owner string) (names []string) {
	if s := k.services[namespace][owner]; s != nil && s.waiting > 0 {
		for name, p := range s.pods {
			if p.stage == Waiting {
				names = append(names, name)
			}
		}
	}
	return names
}

func (k *Keeper) service(namespace, owner string) *service {
	if k.services[namespace] == nil {
		k.services[namespace] = map[string]*service{}
	}
	if k.services[namespace][owner] == nil {
		k.services[namespace][owner] = &service{serviceName: serviceName{namespace, owner}, pods: map[string]*pod{}}
	}
	return k.services[namespace][owner]
}

func (k *Keeper) prune(s *service) {
	if len(s.pods) > 0 || len(s.rooms) > 0 {
		return
	}
	delete(k.services[s.namespace], s.owner)
	if len(k.services[s.namespace]) == 0 {
		delete(k.services, s.namespace)
	}
}
