package ledger_test

import (
	"maps"
	"slices"

	"pgregory.net/rapid"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// The part of the naive model that knows of kept room and of writes in flight.

type keptName struct{ namespace, owner, name string }

var owners = []string{"web", "db"}

func drawKeptName(t *rapid.T) keptName {
	return keptName{namespaceName.Draw(t, "namespace"), rapid.SampledFrom(owners).Draw(t, "owner"), rapid.SampledFrom([]string{"1", "2"}).Draw(t, "room")}
}

func (m *model) keep(t *rapid.T) {
	name, cost := drawKeptName(t), drawCost(t)
	// The replicas of one service agree on the claims that they share.
	for other, kept := range m.kept {
		if other.namespace == name.namespace && other.owner == name.owner && len(kept.Claims) > 0 {
			cost.Scope, cost.Claims = kept.Scope, kept.Claims
		}
	}
	owner := keptName{namespace: name.namespace, owner: name.owner}
	m.kept[name], m.largest[owner] = cost, m.largest[owner].Max(cost.Total())
	m.ledger.Keep(name.namespace, name.owner, name.name, cost)
}

func (m *model) giveUp(t *rapid.T) {
	name := drawKeptName(t)
	delete(m.kept, name)
	if len(m.roomsOf(name.namespace, name.owner)) == 0 {
		delete(m.largest, keptName{namespace: name.namespace, owner: name.owner})
	}
	m.ledger.GiveUp(name.namespace, name.owner, name.name)
}

func (m *model) roomsOf(namespace, owner string) (costs []ledger.Cost) {
	for name, cost := range m.kept {
		if name.namespace == namespace && name.owner == owner {
			costs = append(costs, cost)
		}
	}
	return costs
}

func (m *model) replacements(namespace, owner string) []promise {
	return slices.DeleteFunc(slices.Clone(m.promises), func(p promise) bool {
		return p.draws == nil || p.ID.Namespace != namespace || p.cost.Owner != owner
	})
}

// draws returns what a write would take out of its owner's kept room, or nil if it may not use that.
func (m *model) draws(id ledger.ID, base ledger.Version, cost ledger.Cost) ledger.Amounts {
	pod := m.pods[id]
	if base.Revision > 0 && (pod == nil || !pod.Waiting) || slices.ContainsFunc(m.promises, func(p promise) bool { return p.ID == id && p.draws != nil }) {
		return nil
	}
	return m.wouldDraw(id.Namespace, cost)
}

func (m *model) wouldDraw(namespace string, cost ledger.Cost) ledger.Amounts {
	rooms := m.roomsOf(namespace, cost.Owner)
	if len(rooms) <= len(m.replacements(namespace, cost.Owner)) {
		return nil
	}
	cost.Claims = slices.DeleteFunc(slices.Clone(cost.Claims), func(share ledger.Claim) bool {
		return slices.ContainsFunc(rooms, func(room ledger.Cost) bool {
			return slices.ContainsFunc(room.Claims, func(kept ledger.Claim) bool { return kept.Name == share.Name })
		})
	})
	draws := ledger.Amounts{}
	for _, key := range keys {
		draws[key] = cost.Total().Of(key)
	}
	return draws
}

func (m *model) keptBy(q ledger.Quota, namespace, owner string, key ledger.Key) (sum ledger.Amount) {
	shares := map[string]ledger.Amount{}
	for _, room := range m.roomsOf(namespace, owner) {
		if m.applies(q, namespace, room) {
			sum = sum.Plus(room.Price.Of(key))
			for _, share := range room.Claims {
				shares[share.Name] = share.Price.Of(key).Minus(m.shared(q, key)[ledger.ID{Namespace: namespace, Name: share.Name}])
			}
		}
	}
	for _, amount := range shares {
		sum = sum.Plus(amount)
	}
	for _, p := range m.replacements(namespace, owner) {
		if m.applies(q, namespace, p.cost) {
			sum = sum.Minus(p.draws[key])
		}
	}
	return sum
}

func (m *model) allKept(q ledger.Quota, key ledger.Key) (sum ledger.Amount) {
	for _, namespace := range []string{"a", "b"} {
		for _, owner := range owners {
			sum = sum.Plus(m.keptBy(q, namespace, owner, key))
		}
	}
	return sum
}

// keptFor returns the kept room that a write may use, given what draws says of it.
func (m *model) keptFor(q ledger.Quota, id ledger.ID, cost ledger.Cost, draws ledger.Amounts) ledger.Amounts {
	kept := ledger.Amounts{}
	for key := range draws {
		kept[key] = m.keptBy(q, id.Namespace, cost.Owner, key)
	}
	return kept
}

func (m *model) keptForPod(q ledger.Quota, pod *modelPod) ledger.Amounts {
	return m.keptFor(q, pod.ID, pod.Cost, m.wouldDraw(pod.ID.Namespace, pod.Cost))
}

// goesFirst reports whether a pod asks at most twice what is kept for it, or what one room has had.
func (m *model) goesFirst(pod *modelPod) bool {
	if !pod.Waiting || !m.namespaces[pod.ID.Namespace].gated || m.wouldDraw(pod.ID.Namespace, pod.Cost) == nil {
		return false
	}
	return !slices.ContainsFunc(m.matching(pod.ID.Namespace, pod.Cost), func(q ledger.Quota) bool {
		asks, _ := m.podAsks(q, pod)
		kept := m.keptForPod(q, pod)
		return slices.ContainsFunc(keys, func(key ledger.Key) bool {
			old := m.largest[keptName{namespace: pod.ID.Namespace, owner: pod.Cost.Owner}].Of(key)
			return asks[key].Exceeds(kept[key].Plus(kept[key])) && asks[key].Exceeds(old.Plus(old))
		})
	})
}

// yields checks that no write yields without cause: some pod must wait, and some write be in flight.
func (m *model) yields(t *rapid.T) {
	id, cost := drawID(t), drawCost(t)
	waits := slices.ContainsFunc(slices.Collect(maps.Values(m.pods)), func(pod *modelPod) bool { return pod.Waiting })
	inFlight := slices.ContainsFunc(m.promises, func(p promise) bool { return !p.release })
	if m.ledger.Yields(id, ledger.Version{UID: "new"}, cost) != nil && (!waits || !inFlight) {
		t.Fatalf("%v yields, though a pod waits: %t, and a write is in flight: %t", id, waits, inFlight)
	}
}
