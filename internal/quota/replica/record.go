package replica

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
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
	Service string `json:"service"`
	Count   int    `json:"count"`
	// Names has the ordinal of each, for a StatefulSet, or its node, for a DaemonSet.
	Names []string `json:"names,omitempty"`
	// Price is that of each, devices included, in the keys that some quota limits.
	Price charge.List     `json:"price"`
	Scope charge.PodScope `json:"scope,omitzero"`
	// KeptUntil is set if the pods are gone.
	KeptUntil time.Time `json:"keptUntil,omitzero"`
}

// compareReplicas returns zero for pods that belong in one item.
func compareReplicas(a, b Replicas) int {
	return cmp.Or(cmp.Compare(a.Service, b.Service), a.KeptUntil.Compare(b.KeptUntil), a.Scope.Compare(b.Scope),
		slices.CompareFunc(a.Price, b.Price, func(a, b ledger.Charge) int { return cmp.Or(cmp.Compare(a.Key, b.Key), a.Amount.Compare(b.Amount)) }))
}

// Text returns the value of the annotation, or nothing for an empty record. If that would be too long, the
// items that take the most room are left out.
func (r Record) Text() string {
	for len(r) > 0 {
		text, _ := json.Marshal(r) // every record has a JSON form
		if len(text) <= maxRecordBytes {
			return string(text)
		}
		r = slices.SortedStableFunc(slices.Values(r), func(a, b Replicas) int { return cmp.Compare(len(a.Names), len(b.Names)) })
		r = r[:len(r)*9/10]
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

func (k *Keeper) touch(namespace string) {
	k.changed[namespace] = struct{}{}
	delete(k.records, namespace)
}

// A cachedRecord is a namespace's record for the keys that were limited then.
type cachedRecord struct {
	limited []ledger.Key
	record  Record
}

// Record returns the record of a namespace, in a fixed order. The caller must not change it.
func (k *Keeper) Record(namespace string) Record {
	limited := k.limitedKeys(namespace)
	if cached, found := k.records[namespace]; found && slices.Equal(cached.limited, limited) {
		return cached.record
	}
	var all, record Record
	for _, o := range k.owners[namespace] {
		all = append(all, o.record(limited)...)
	}
	slices.SortFunc(all, func(a, b Replicas) int { return cmp.Or(compareReplicas(a, b), slices.Compare(a.Names, b.Names)) })
	for _, item := range all {
		record = record.with(item)
	}
	if len(record) > 0 {
		k.records[namespace] = cachedRecord{limited, record}
	}
	return record
}

// Count returns how many replicas of a service the record has.
func (r Record) Count(service string) (count int) {
	for _, replicas := range r {
		if replicas.Service == service {
			count += replicas.Count
		}
	}
	return count
}

// with adds pods to a sorted record.
func (r Record) with(more Replicas) Record {
	i, found := slices.BinarySearchFunc(r, more, compareReplicas)
	if !found {
		return slices.Insert(r, i, more)
	}
	r[i].Count, r[i].Names = r[i].Count+more.Count, append(r[i].Names, more.Names...)
	return r
}

func (k *Keeper) limitedKeys(namespace string) []ledger.Key {
	return k.ledger.Limits(namespace, func(ledger.Key) bool { return true })
}

// record returns an owner's part of a Record. The keys must be sorted.
func (o *owner) record(limited []ledger.Key) (record Record) {
	service, replica := o.service()
	add := func(cost ledger.Cost, until time.Time) {
		one := Replicas{Service: service.name, Count: 1, Scope: charge.PodScopeOf(cost.Scope), KeptUntil: until.UTC().Truncate(time.Second)}
		if replica != "" {
			one.Names = []string{replica}
		}
		for _, part := range cost.Total() {
			if _, found := slices.BinarySearch(limited, part.Key); found {
				one.Price = append(one.Price, part)
			}
		}
		if len(one.Price) > 0 {
			record = record.with(one)
		}
	}
	for _, p := range o.pods {
		if p.stage == Serving {
			add(p.cost, time.Time{})
		}
	}
	for _, r := range o.rooms {
		add(r.cost, r.until)
	}
	return record
}

// Restore keeps room for the replicas that the last leader recorded and that no longer serve. Call it once
// every pod and service has been reported, before the ledger's first decision.
func (k *Keeper) Restore(namespace string, record Record, now time.Time) {
	byOwner, limited := map[string]Record{}, k.limitedKeys(namespace)
	for _, item := range record {
		if len(item.Names) == 0 {
			byOwner[item.Service] = append(byOwner[item.Service], item)
		}
		for _, name := range item.Names {
			one, ownerName := item, item.Service+"/"+name
			one.Count = 1
			byOwner[ownerName] = append(byOwner[ownerName], one)
		}
	}
	for name, recorded := range byOwner {
		o := k.owner(namespace, name)
		k.restore(o, recorded.without(o.record(limited)), now)
		k.prune(o)
	}
	k.touch(namespace)
}

// without takes as many pods out of an owner's record as another has: the same ones where it can, and else the first.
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

func (k *Keeper) restore(o *owner, missing Record, now time.Time) {
	leaving := slices.DeleteFunc(slices.Clone(o.pods), func(p *pod) bool {
		return p.room != nil || p.stage != Terminating && (p.stage != Overdue || !KindOf(o.name).waitsForDeletion())
	})
	for _, replicas := range missing {
		if !replicas.KeptUntil.IsZero() && now.After(replicas.KeptUntil) {
			continue
		}
		for range min(replicas.Count, k.needed(o)-len(o.rooms)) {
			r := &room{
				name: fmt.Sprint("restored-", len(o.rooms)), until: replicas.KeptUntil,
				cost: ledger.Cost{Scope: replicas.Scope.Scope(), Price: ledger.Price(replicas.Price)},
			}
			switch {
			case r.until.After(now.Add(keepTime)):
				r.until = now.Add(keepTime) // the last leader's clock was ahead
			case !r.until.IsZero():
			case len(leaving) == 0:
				r.until = now.Add(restoredTime)
			case leaving[0].stage == Terminating:
				r.pod, r.cost, leaving = leaving[0], leaving[0].cost, leaving[1:]
			default:
				r.pod, leaving = leaving[0], leaving[1:]
			}
			k.addRoom(o, r)
			k.keep(o, r)
		}
	}
}
