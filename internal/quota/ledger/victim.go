package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// A victim is a running workload that could be evicted.
type victim struct {
	kind    *victimKind
	gang    *gang
	entries []*entry
	// started is when its first pod was released.
	started int64
	// spared is set if its eviction has just failed, and taken once a plan has chosen it.
	spared, taken bool
}

// A victimKind has the victims of one namespace that free the same room, from the youngest to the oldest. They differ
// only in the work that is lost, so a search need look only at the first that it may take.
type victimKind struct {
	ns      *namespace
	frees   map[*limit]Amount
	victims []*victim
}

func compareNamespaces(a, b *namespace) int { return cmp.Compare(a.name, b.name) }

// victimsIn returns the preemptible workloads of a namespace, in a fixed order. A pod that is not preemptible and has joined
// a preemptible gang does not protect that.
func (l *Ledger) victimsIn(ns *namespace) []*victimKind {
	var victims []*victim
	ofGangs := map[*gang]*victim{}
	for e := range ns.preemptible {
		if _, chosen := l.reclaim.evicting[e]; chosen {
			continue
		}
		g := ns.wholeGangOf(e)
		v := ofGangs[g]
		if v == nil {
			v = &victim{gang: g, started: e.object.Started}
			victims = append(victims, v)
		}
		if g != nil {
			ofGangs[g] = v
		}
		_, spared := l.reclaim.spared[e]
		v.entries, v.started, v.spared = append(v.entries, e), min(v.started, e.object.Started), v.spared || spared
	}

	kinds := map[string]*victimKind{}
	for _, v := range victims {
		if v.gang != nil && v.gang.releasing > 0 {
			continue
		}
		slices.SortFunc(v.entries, func(a, b *entry) int { return cmp.Compare(a.id.Name, b.id.Name) })
		key := v.kindKey()
		if kinds[key] == nil {
			kinds[key] = &victimKind{ns: ns, frees: v.frees(ns)}
		}
		v.kind, kinds[key].victims = kinds[key], append(kinds[key].victims, v)
	}
	sorted := make([]*victimKind, 0, len(kinds))
	for _, key := range slices.Sorted(maps.Keys(kinds)) {
		slices.SortFunc(kinds[key].victims, func(a, b *victim) int {
			first, second := a.entries[0], b.entries[0]
			return cmp.Or(cmp.Compare(b.started, a.started), cmp.Compare(second.arrival, first.arrival), cmp.Compare(first.id.Name, second.id.Name))
		})
		sorted = append(sorted, kinds[key])
	}
	return sorted
}

// wholeGangOf returns the gang that must be evicted together with a pod, or nil.
func (ns *namespace) wholeGangOf(e *entry) *gang {
	if member := e.object.Member; member != nil && !ns.gangs[member.Gang].split {
		return ns.gangs[member.Gang]
	}
	return nil
}

// kindKey is equal only for victims that free the same room.
func (v *victim) kindKey() string {
	first := v.entries[0]
	cost := first.held()
	if len(cost.Claims) > 0 || v.gang != nil {
		return "own " + first.id.Name
	}
	key := cost.Price.appendTo(nil)
	if cost.Scope != (Scope{Pod: true, Preemptible: true}) {
		key = fmt.Append(key, cost.Scope)
	}
	return string(key)
}

func (v *victim) frees(ns *namespace) map[*limit]Amount {
	frees := ns.freedBy(v.entries)
	if v.gang != nil {
		v.gang.addKept(frees)
	}
	return frees
}

// addKept adds the room that is kept for a gang, which comes free when the gang is evicted.
func (g *gang) addKept(sums map[*limit]Amount) {
	for _, q := range g.ns.counted {
		addPrice(sums, q, g.ns.owners[GangOwner(g.name)].keptIn(q))
	}
}

// freedBy returns what comes free in each limit when some pods have gone. A claim does only if no other pod has it.
func (ns *namespace) freedBy(entries []*entry) map[*limit]Amount {
	freed, users := map[*limit]Amount{}, map[*claimState]int{}
	for _, e := range entries {
		held := e.held()
		for _, q := range ns.counted {
			// In an instance, the others may cost as much.
			if q.covers(held.Scope) && len(ns.instances[held.Instance]) < 2 {
				addPrice(freed, q, held.Price)
			}
		}
		for _, claim := range held.Claims {
			users[ns.claims[claim.Name]]++
		}
	}
	for s, pods := range users {
		if pods < s.pods() {
			continue
		}
		for _, q := range ns.counted {
			addPrice(freed, q, s.priceIn(q))
		}
	}
	return freed
}

func (v *victim) workload() Workload {
	w := Workload{Namespace: v.kind.ns.name}
	if v.gang != nil {
		w.Gang = v.gang.name
	}
	for _, e := range v.entries {
		w.Pods = append(w.Pods, e.id)
	}
	return w
}
