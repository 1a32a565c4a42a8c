package gate

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

const (
	// arrivalTime is how long a pod may take from the gating webhook to validation or, if it was gated, to
	// the watch. So long can a create that fails on the way keep its place.
	arrivalTime = 5 * time.Second
	// waryTime is how long a namespace's pods are all gated once one has changed after its last pricing.
	waryTime = 10 * time.Minute
	// openingTime lets the watch show the pods that were gated before this leader could hear of them.
	openingTime = time.Second
)

// An origin is all that links the steps of one create: the gating webhook sees no UID, and often no name.
type origin uint64

var originSeed = maphash.MakeSeed()

// originOf also reports whether another create is unlikely to have the same one.
func originOf(stored *corev1.Pod) (_ origin, own bool) {
	parts := struct{ namespace, name, nonce string }{namespace: stored.Namespace, name: cmp.Or(stored.GenerateName, stored.Name)}
	// Before any webhook is called, the API server adds a volume of this name with a random ending.
	if i := slices.IndexFunc(stored.Spec.Volumes, func(v corev1.Volume) bool { return strings.HasPrefix(v.Name, "kube-api-access-") }); i >= 0 {
		parts.nonce = stored.Spec.Volumes[i].Name
	}
	return origin(maphash.Comparable(originSeed, parts)), stored.GenerateName == "" || parts.nonce != ""
}

// An arrival is a pod that the gating webhook has seen, and that is neither validated nor stored yet.
// It stands last in the ledger's queue in the pod's stead, and takes room as the pod would.
type arrival struct {
	origin origin
	object ledger.Object
	// room is the ledger's last decision to let it go.
	room ledger.Reservation
	// gated is the webhook's answer. If unsure, the pod's price is not known, and it takes no room.
	gated, unsure bool
	timer         *time.Timer
}

type arrivals struct {
	byOrigin map[origin][]*arrival
	byID     map[ledger.ID]*arrival
	serial   uint64
	// unsure counts such arrivals by namespace, and ungated the ones that validation has yet to confirm.
	unsure  map[string]int
	ungated int
	// missed has the namespaces where a gated arrival ended unseen, each with the serial of that time. Either
	// its create failed or the watch is behind, and the first later arrival that the watch shows tells which.
	missed map[string]uint64
	// Every pod is gated until opens, in a namespace until its time in wary, and once closed is set.
	opens  time.Time
	wary   map[string]time.Time
	closed bool
}

func newArrivals() arrivals {
	return arrivals{
		byOrigin: map[origin][]*arrival{}, byID: map[ledger.ID]*arrival{},
		unsure: map[string]int{}, missed: map[string]uint64{}, wary: map[string]time.Time{},
	}
}

// arrive queues a pod that is being created, and has the ledger decide.
func (g *Gate) arrive(from origin, pod ledger.Object) *arrival {
	all := &g.arrivals
	all.serial++
	token := fmt.Sprint("arrival-", all.serial)
	a := &arrival{origin: from, gated: true, object: ledger.Object{
		ID: ledger.ID{Resource: token, Namespace: pod.ID.Namespace, Name: pod.ID.Name}, Version: ledger.Version{UID: token, Revision: all.serial},
		Cost: pod.Cost, Waiting: true, Expected: true, Priority: pod.Priority, Created: math.MaxInt64,
	}}
	a.timer = time.AfterFunc(arrivalTime, func() { g.update(func() { g.expire(a) }) })
	all.byOrigin[from], all.byID[a.object.ID] = append(all.byOrigin[from], a), a
	g.ledger.Observe(a.object)
	g.decide()
	return a
}

func (g *Gate) hasRoom(a *arrival) bool { return g.ledger.Outstanding(a.room) }

// depart ends an arrival, which may be nil or have ended.
func (g *Gate) depart(a *arrival) {
	all := &g.arrivals
	if a == nil || all.byID[a.object.ID] != a {
		return
	}
	a.timer.Stop()
	delete(all.byID, a.object.ID)
	if all.byOrigin[a.origin] = slices.DeleteFunc(all.byOrigin[a.origin], func(other *arrival) bool { return other == a }); len(all.byOrigin[a.origin]) == 0 {
		delete(all.byOrigin, a.origin)
	}
	g.ledger.Forget(a.object.ID)
	if !a.gated {
		all.ungated--
	}
	if !a.unsure {
		return
	}
	namespace := a.object.ID.Namespace
	if all.unsure[namespace]--; all.unsure[namespace] == 0 {
		delete(all.unsure, namespace)
	}
}

func (g *Gate) expire(a *arrival) {
	if all := &g.arrivals; a.gated && all.byID[a.object.ID] == a {
		all.missed[a.object.ID.Namespace] = all.serial
	}
	g.depart(a)
}

// seen ends the arrival, if there is one, of a gated pod that the watch has shown.
func (g *Gate) seen(from origin) {
	all := &g.arrivals
	a := all.find(from, wasGated)
	if a == nil {
		return
	}
	g.depart(a)
	maps.DeleteFunc(all.missed, func(_ string, serial uint64) bool { return serial < a.object.Version.Revision })
	if !a.unsure {
		return
	}
	// The pod may want room that has gone to a later one.
	for _, later := range all.byID {
		if later.gated && !later.unsure && g.ledger.Adjoin(a.object.ID.Namespace, later.object.ID.Namespace) {
			g.ledger.Cancel(later.room)
		}
	}
}

// beWary has all pods of a namespace gated for at least so long.
func (all *arrivals) beWary(namespace string, least time.Duration) {
	if until := time.Now().Add(least); until.After(all.wary[namespace]) {
		all.wary[namespace] = until
	}
}

// find returns the oldest arrival of an origin that passes the first test which any does, or nil.
func (all *arrivals) find(from origin, tests ...func(*arrival) bool) *arrival {
	for _, test := range tests {
		if i := slices.IndexFunc(all.byOrigin[from], test); i >= 0 {
			return all.byOrigin[from][i]
		}
	}
	return nil
}

func anyArrival(*arrival) bool   { return true }
func wasGated(a *arrival) bool   { return a.gated }
func wasUngated(a *arrival) bool { return !a.gated }

// open reports whether a pod of a namespace may go without the gate, if it has room.
func (g *Gate) open(namespace string) bool {
	all, now := &g.arrivals, time.Now()
	maps.DeleteFunc(all.wary, func(_ string, until time.Time) bool { return now.After(until) })
	if _, wary := all.wary[namespace]; wary || all.closed || now.Before(all.opens) || g.held(namespace) {
		return false
	}
	return !g.adjoinsAny(namespace, maps.Keys(all.unsure)) && !g.adjoinsAny(namespace, maps.Keys(all.missed))
}

func (g *Gate) adjoinsAny(namespace string, others iter.Seq[string]) bool {
	for other := range others {
		if g.ledger.Adjoin(namespace, other) {
			return true
		}
	}
	return false
}
