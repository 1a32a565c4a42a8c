package replica

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-dev/berth/internal/charge"
	"github.com/berth-dev/berth/internal/ledger"
)

// RecordAnnotation has a namespace's Record, on its AAQJobQueueConfig.
const RecordAnnotation = "berth.dev/replicas"

const (
	// maxRecordBytes leaves room for other annotations within the 256 KiB that an object may have.
	maxRecordBytes = 200 << 10
	// restoredTime is how long a new leader keeps the room of a pod that went while nobody led. After a crash
	// that may have been almost a minute ago.
	restoredTime = time.Minute
)

// A Record says which room the services of a namespace hold or have kept. Pods that go while no leader
// watches leave no trace, so this is how the next leader knows what to keep. Every later release of Berth
// reads it, so fields may be added but not changed.
type Record []Replicas

// Replicas is some pods of one service that cost the same.
type Replicas struct {
	Owner string `json:"owner"`
	Count int    `json:"count"`
	// Price is that of each, devices included, in the keys that some quota limits.
	Price charge.List     `json:"price"`
	Scope charge.PodScope `json:"scope,omitzero"`
	// KeptUntil is set if the pods are gone.
	KeptUntil time.Time `json:"keptUntil,omitzero"`
}

func compareReplicas(a, b Replicas) int {
	return cmp.Or(cmp.Compare(a.Owner, b.Owner), a.KeptUntil.Compare(b.KeptUntil), a.Scope.Compare(b.Scope),
		slices.CompareFunc(a.Price, b.Price, func(a, b ledger.Charge) int { return cmp.Or(cmp.Compare(a.Key, b.Key), a.Amount.Compare(b.Amount)) }))
}

// Text returns the value of the annotation, or nothing for an empty record. The last services of a record
// that is too long are left out.
func (r Record) Text() string {
	for ; len(r) > 0; r = r[:len(r)*9/10] {
		text, _ := json.Marshal(r) // every record has a JSON form
		if len(text) <= maxRecordBytes {
			return string(text)
		}
	}
	return ""
}

// ParseRecord undoes Text.
func ParseRecord(text string) (r Record, err error) {
	if text != "" {
		err = json.Unmarshal([]byte(text), &r)
	}
	return r, err
}

// TakeChanges returns the namespaces whose Record may have changed since the last call.
func (k *Keeper) TakeChanges() map[string]struct{} {
	changed := k.changed
	k.changed = map[string]struct{}{}
	return changed
}

// Record returns the record of a namespace, in a fixed order.
func (k *Keeper) Record(namespace string) (record Record) {
	limited := k.limitedKeys(namespace)
	for _, s := range k.services[namespace] {
		record = append(record, s.record(limited)...)
	}
	slices.SortFunc(record, compareReplicas)
	return record
}

func (k *Keeper) limitedKeys(namespace string) []ledger.Key {
	return k.ledger.Limits(namespace, func(ledger.Key) bool { return true })
}

// record returns a service's part of a Record. The keys must be sorted.
func (s *service) record(limited []ledger.Key) (record Record) {
	add := func(cost ledger.Cost, until time.Time) {
		one := Replicas{Owner: s.owner, Count: 1, Scope: charge.PodScopeOf(cost.Scope), KeptUntil: until.UTC().Truncate(time.Second)}
		for _, part := range cost.Total() {
			if _, found := slices.BinarySearch(limited, part.Key); found {
				one.Price = append(one.Price, part)
			}
		}
		if i, found := slices.BinarySearchFunc(record, one, compareReplicas); found {
			record[i].Count++
		} else if len(one.Price) > 0 {
			record = slices.Insert(record, i, one)
		}
	}
	for _, p := range s.pods {
		if p.stage == Serving {
			add(p.cost, time.Time{})
		}
	}
	for _, r := range s.rooms {
		add(r.cost, r.until)
	}
	return record
}

// Restore keeps room for the replicas that the last leader recorded and that no longer serve. Call it once
// every pod and service has been reported, before the ledger's first decision.
func (k *Keeper) Restore(namespace string, record Record, now time.Time) {
	byOwner, limited := map[string]Record{}, k.limitedKeys(namespace)
	for _, replicas := range record {
		byOwner[replicas.Owner] = append(byOwner[replicas.Owner], replicas)
	}
	for owner, recorded := range byOwner {
		s := k.service(namespace, owner)
		k.restore(s, recorded.without(s.record(limited)), now)
		k.prune(s)
	}
	k.changed[namespace] = struct{}{}
}

// without takes as many pods out of a service's record as another has: the same ones where it can, and else the first.
func (r Record) without(present Record) Record {
	r, present = slices.Clone(r), slices.Clone(present)
	for _, mustMatch := range []bool{true, false} {
		for i := range present {
			for j := range r {
				if !mustMatch || compareReplicas(present[i], r[j]) == 0 {
					both := min(present[i].Count, r[j].Count)
					present[i].Count, r[j].Count = present[i].Count-both, r[j].Count-both
				}
			}
		}
	}
	return r
}

func (k *Keeper) restore(s *service, missing Record, now time.Time) {
	var leaving []*pod
	for _, name := range slices.Sorted(maps.Keys(s.pods)) {
		if p := s.pods[name]; p.room == nil && (p.stage == Terminating || p.stage == Overdue && KindOf(s.owner).waitsForDeletion()) {
			leaving = append(leaving, p)
		}
	}
	for _, replicas := range missing {
		if !replicas.KeptUntil.IsZero() && now.After(replicas.KeptUntil) {
			continue
		}
		for range min(replicas.Count, k.needed(s)-len(s.rooms)) {
			r := &room{
				name: fmt.Sprint("restored-", len(s.rooms)), until: replicas.KeptUntil,
				cost: ledger.Cost{Scope: replicas.Scope.Scope(), Price: ledger.Price(replicas.Price)},
			}
			switch {
			case !r.until.IsZero():
			case len(leaving) == 0:
				r.until = now.Add(restoredTime)
			case leaving[0].stage == Terminating:
				r.pod, r.cost, leaving = leaving[0], leaving[0].cost, leaving[1:]
			default:
				r.pod, leaving = leaving[0], leaving[1:]
			}
			k.addRoom(s, r)
			k.keep(s, r)
		}
	}
}
