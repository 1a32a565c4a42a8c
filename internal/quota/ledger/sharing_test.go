package ledger_test

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// TestSharing drives the ledger with teams under cluster quotas that nest and overlap, with guarantees that need not add up.
func TestSharing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &sharedWorld{gangWorld: newGangWorld(), clusterQuotas: map[string][]string{}}
		w.namespaces = rapid.SampledFrom(teams)
		for _, name := range teams {
			w.clusterQuotas[name] = []string{"all", map[bool]string{true: "left", false: "right"}[name < "c"]}
			w.SetNamespace(name, true, w.clusterQuotas[name])
		}
		w.put(ledger.Quota{ID: ledger.QuotaID{Name: "all"}, Hard: drawBothKeys(t, 6, 12), Order: ledger.Fair, ReserveAfter: 60, MinimumRun: 60})
		for range 5 {
			w.setSharedQuota(t)
		}
		w.setGang(t)
		reports := guaranteeReports{}
		t.Repeat(map[string]func(*rapid.T){
			"quota": w.setSharedQuota, "namespace": w.moveNamespace, "gang": w.setGang,
			"create": w.create, "create more": w.create, "create yet more": w.create, "create still more": w.create,
			"settle": w.settle, "settle all": w.settleAll, "delete": w.delete, "wait": w.wait,
			"": func(t *rapid.T) { w.decideAndEvict(t); reports.check(t, w) },
		})
		w.checkEmpty(t)
	})
}

var (
	teams        = []string{"a", "b", "c", "d"}
	sharedQuotas = []ledger.QuotaID{
		{Name: "all"}, {Name: "left"}, {Name: "right"}, {Name: "other"},
		{Namespace: "a", Name: "q"}, {Namespace: "b", Name: "q"}, {Namespace: "c", Name: "q"}, {Namespace: "a", Name: "second"},
	}
)

type sharedWorld struct {
	*gangWorld
	clusterQuotas map[string][]string
}

func (w *sharedWorld) put(q ledger.Quota) {
	q.IsDevice = isGPU
	w.quotas[q.ID] = q
	w.SetQuota(q)
}

func (w *sharedWorld) setSharedQuota(t *rapid.T) {
	q := ledger.Quota{ID: rapid.SampledFrom(sharedQuotas).Draw(t, "quota"), Hard: drawBothKeys(t, 4, 12), Guaranteed: ledger.Amounts{}, MinimumRun: 60}
	if rarely.Draw(t, "deleted") {
		delete(w.quotas, q.ID)
		w.DeleteQuota(q.ID)
		return
	}
	for key, amount := range drawBothKeys(t, 0, 4) {
		if !amount.IsZero() {
			q.Guaranteed[key] = amount
		}
	}
	q.Order = rapid.SampledFrom([]ledger.Order{ledger.Fair, ledger.Fair, ledger.Fair, ledger.Fair, ledger.Strict, ledger.BestEffort}).Draw(t, "order")
	q.ReserveAfter = rapid.SampledFrom([]int64{0, 60}).Draw(t, "reserve after")
	q.Weight = rapid.SampledFrom([]float64{0, 0.5, 3}).Draw(t, "weight")
	w.put(q)
}

func (w *sharedWorld) moveNamespace(t *rapid.T) {
	name := w.namespaces.Draw(t, "namespace")
	quota := rapid.SampledFrom([]string{"all", "left", "right", "other"}).Draw(t, "cluster quota")
	if i := slices.Index(w.clusterQuotas[name], quota); i >= 0 {
		w.clusterQuotas[name] = slices.Delete(w.clusterQuotas[name], i, i+1)
	} else {
		w.clusterQuotas[name] = append(w.clusterQuotas[name], quota)
	}
	w.SetNamespace(name, true, w.clusterQuotas[name])
}

func (w *sharedWorld) settleAll(*rapid.T) {
	for _, p := range w.pods {
		if p.release != nil {
			w.start(p)
		}
	}
}

func (w *sharedWorld) members(id ledger.QuotaID) []string {
	return slices.DeleteFunc(slices.Clone(teams), func(name string) bool { return !slices.Contains(w.QuotasIn(name), id) })
}

// inside reports whether a quota's guarantee holds in another quota.
func (w *sharedWorld) inside(inner, outer ledger.QuotaID) bool {
	few, many := w.members(inner), w.members(outer)
	return outer.IsCluster() && len(few) > 0 && (!inner.IsCluster() || len(few) < len(many)) &&
		!slices.ContainsFunc(few, func(name string) bool { return !slices.Contains(many, name) })
}

// committed returns what pods that cannot be evicted hold of a limit, and what guarantees inside it leave unused.
func (w *sharedWorld) committed(id ledger.QuotaID, key ledger.Key) ledger.Amount {
	q := w.quotas[id]
	q.Covers = func(scope ledger.Scope) bool { return !scope.Preemptible }
	sum := w.recount(q)[key]
	for inner, nested := range w.quotas {
		if _, limited := q.Hard[key]; limited && w.inside(inner, id) {
			sum = sum.Plus(nested.Guaranteed[key].Minus(w.committed(inner, key)))
		}
	}
	return sum
}

func (w *sharedWorld) decideAndEvict(t *rapid.T) {
	type limit struct {
		id  ledger.QuotaID
		key ledger.Key
	}
	before := map[limit]ledger.Amount{}
	for id := range w.quotas {
		for _, key := range gangKeys {
			before[limit{id, key}] = w.committed(id, key)
		}
	}
	// The recount knows nothing of the room that is kept for a gang.
	keeps := slices.ContainsFunc(slices.Collect(maps.Keys(w.gangs)), func(id gangID) bool { return w.Gang(id.namespace, id.name).Admitted })
	w.decide(t)
	for m, was := range before {
		if now := w.committed(m.id, m.key); !keeps && now.Exceeds(was) && now.Exceeds(w.quotas[m.id].Hard[m.key]) {
			t.Fatalf("pods that cannot be evicted have taken guaranteed room: %v has gone from %s to %s", m, was, now)
		}
	}
	if faults := w.Disorder(); len(faults) > 0 {
		t.Fatal(faults)
	}
	for _, eviction := range w.TakeEvictions() {
		w.checkEviction(t, eviction)
		if rarely.Draw(t, "refused") {
			w.CancelEviction(eviction, eviction.Victims[0].Pods[0])
			continue
		}
		for _, victim := range eviction.Victims {
			for _, id := range victim.Pods {
				p := w.pod(id.Namespace, id.Name)
				p.GoneBy, p.Member = w.now+30, nil
				w.observe(p)
			}
		}
	}
}

func (w *sharedWorld) checkEviction(t *rapid.T, eviction ledger.Eviction) {
	if !w.inside(eviction.Guarantee, eviction.Quota) || len(eviction.Victims) == 0 {
		t.Fatalf("%+v restores no guarantee", eviction)
	}
	for _, victim := range eviction.Victims {
		oldest := w.now
		for _, id := range victim.Pods {
			p := w.pod(id.Namespace, id.Name)
			if p.Waiting || !p.Cost.Scope.Preemptible || p.GoneBy != 0 {
				t.Fatalf("%s is evicted: %+v", id.Name, p.Object)
			}
			oldest = min(oldest, p.Started)
		}
		if w.now-oldest < 60 {
			t.Fatalf("%v is evicted after %d seconds", victim, w.now-oldest)
		}
		for _, p := range w.pods {
			isMember := p.ID.Namespace == victim.Namespace && p.Member != nil && p.Member.Gang == victim.Gang
			if isMember && p.holds() && len(p.Cost.Total()) > 0 && p.Cost.Scope.Preemptible && !slices.Contains(victim.Pods, p.ID) {
				t.Fatalf("%v is evicted without its member %s", victim, p.ID.Name)
			}
		}
	}
}
