package replica

import (
	"slices"
	"time"

	"github.com/berth-dev/berth/internal/quota/ledger"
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

// Desired returns what SetDesired was told of a service, or the zero value if it wants no pods.
func (k *Keeper) Desired(namespace, service string) Desired {
	return k.desired[serviceName{namespace, service}]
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
