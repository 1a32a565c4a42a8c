package ledger_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// TestInvariants drives the ledger with random gangs, lifetimes and times. It has no model that says which pod is next, and
// checks what must hold whichever it is.
func TestInvariants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newGangWorld()
		w.SetNamespace("a", true, []string{"x", "y"})
		w.SetNamespace("b", true, []string{"x"})
		for range 3 {
			w.setQuota(t)
			w.setGang(t)
		}
		t.Repeat(map[string]func(*rapid.T){
			"quota": w.setQuota, "gang": w.setGang, "create": w.create, "create more": w.create, "create yet more": w.create,
			"settle": w.settle, "settle more": w.settle, "delete": w.delete, "wait": w.wait, "": w.decide,
		})
		w.checkEmpty(t)
	})
}

func newGangWorld() *gangWorld {
	w := &gangWorld{Ledger: ledger.New(), namespaces: namespaceName, quotas: map[ledger.QuotaID]ledger.Quota{}, gangs: map[gangID]ledger.Gang{}, now: 1}
	w.SetTime(w.now)
	return w
}

// checkEmpty checks that nothing is left once all pods and gangs have gone.
func (w *gangWorld) checkEmpty(t *rapid.T) {
	for _, p := range w.pods {
		w.Forget(p.ID)
	}
	for id := range w.gangs {
		w.DeleteGang(id.namespace, id.name)
	}
	w.Decide()
	if left := w.Leftovers(); len(left) > 0 {
		t.Fatalf("the empty ledger still has %v", left)
	}
}

type gangWorld struct {
	*ledger.Ledger
	namespaces *rapid.Generator[string]
	quotas     map[ledger.QuotaID]ledger.Quota
	gangs      map[gangID]ledger.Gang
	pods       []*gangPod
	now        int64
	revision   uint64
}

type gangID struct{ namespace, name string }

type gangPod struct {
	ledger.Object
	// release is set while the pod's release is in flight.
	release *ledger.Hold
}

func (p *gangPod) holds() bool { return !p.Waiting || p.release != nil }

var (
	gangName, roleName = rapid.SampledFrom([]string{"g", "h"}), rapid.SampledFrom([]string{"", "", "late"})
	gangKeys           = []ledger.Key{"cpu", "gpu"}
)

func drawBothKeys(t *rapid.T, least, most uint64) ledger.Amounts {
	amounts := ledger.Amounts{}
	for _, key := range gangKeys {
		amounts[key] = ledger.Units(rapid.Uint64Range(least, most).Draw(t, string(key)))
	}
	return amounts
}

func (w *gangWorld) setQuota(t *rapid.T) {
	q := ledger.Quota{ID: quotaID.Draw(t, "quota"), Hard: drawBothKeys(t, 3, 8)}
	if rarely.Draw(t, "deleted") {
		delete(w.quotas, q.ID)
		w.DeleteQuota(q.ID)
		return
	}
	q.Order = rapid.SampledFrom([]ledger.Order{ledger.Fair, ledger.Fair, ledger.Fair, ledger.Strict, ledger.BestEffort}).Draw(t, "order")
	q.ReserveAfter = rapid.SampledFrom([]int64{0, 60}).Draw(t, "reserve after")
	if rarely.Draw(t, "scoped") {
		q.Covers = func(s ledger.Scope) bool { return s.Terminating }
	}
	w.quotas[q.ID] = q
	w.SetQuota(q)
}

func (w *gangWorld) setGang(t *rapid.T) {
	id := gangID{w.namespaces.Draw(t, "namespace"), gangName.Draw(t, "gang")}
	cost := ledger.Cost{Scope: ledger.Scope{Pod: true}, Price: ledger.NewPrice(drawBothKeys(t, 0, 2))}
	g := ledger.Gang{
		Roles:    []ledger.Role{{Min: rapid.IntRange(1, 3).Draw(t, "min"), Cost: cost}},
		Together: rarely.Draw(t, "together"), MaySplit: rarely.Draw(t, "sweep"), Replaced: rapid.Bool().Draw(t, "replaced"), KeepFor: 10 * 60,
	}
	if rarely.Draw(t, "later") {
		g.Roles = append(g.Roles, ledger.Role{Name: "late", Min: 1, Later: true, Cost: cost})
	}
	if rarely.Draw(t, "paused") {
		g.Paused = "suspended"
	}
	w.gangs[id] = g
	w.SetGang(id.namespace, id.name, g)
}

func (w *gangWorld) create(t *rapid.T) {
	name := fmt.Sprint("pod", w.revision)
	p := &gangPod{Object: ledger.Object{
		ID: ledger.ID{Namespace: w.namespaces.Draw(t, "namespace"), Name: name}, Version: ledger.Version{UID: name},
		Waiting: !rarely.Draw(t, "running"), Created: w.now, Controller: rapid.SampledFrom([]string{"", "c"}).Draw(t, "controller"),
	}}
	p.Cost = ledger.Cost{Scope: ledger.Scope{Pod: true, Terminating: rarely.Draw(t, "terminating")}, Price: ledger.NewPrice(drawBothKeys(t, 0, 3))}
	p.Cost.Scope.Preemptible, p.Started = rapid.IntRange(0, 3).Draw(t, "preemptible") < 3, w.now
	p.Cost.Lifetime = rapid.SampledFrom([]ledger.Lifetime{{}, {}, {Ends: w.now + 500}, {Lasts: 100}, {Service: true}, {Child: true}}).Draw(t, "lifetime")
	if rarely.Draw(t, "claim") {
		p.Cost.Claims = []ledger.Claim{{Name: "shared", Price: ledger.Price{{Key: "gpu", Amount: ledger.Units(1)}}}}
	}
	if rarely.Draw(t, "priority") {
		p.Priority = 1
	}
	if rapid.Bool().Draw(t, "member") {
		p.Member = &ledger.Member{Gang: gangName.Draw(t, "gang"), Role: roleName.Draw(t, "role")}
	}
	w.pods = append(w.pods, p)
	w.observe(p)
}

func (w *gangWorld) observe(p *gangPod) {
	w.revision++
	p.Version.Revision, p.release = w.revision, nil
	w.Observe(p.Object)
}

func (w *gangWorld) settle(t *rapid.T) {
	inFlight := slices.DeleteFunc(slices.Clone(w.pods), func(p *gangPod) bool { return p.release == nil })
	if len(inFlight) == 0 {
		t.Skip("no release is in flight")
	}
	p := rapid.SampledFrom(inFlight).Draw(t, "pod")
	if rarely.Draw(t, "cancelled") {
		w.Cancel(*p.release)
		p.release = nil
		return
	}
	w.start(p)
}

func (w *gangWorld) start(p *gangPod) {
	p.Waiting, p.Started = false, w.now
	if lasts := p.Cost.Lifetime.Lasts; lasts > 0 {
		p.Cost.Lifetime.Ends = w.now + lasts
	}
	w.observe(p)
}

func (w *gangWorld) delete(t *rapid.T) {
	if len(w.pods) == 0 {
		t.Skip("there is no pod")
	}
	i := rapid.IntRange(0, len(w.pods)-1).Draw(t, "pod")
	w.Forget(w.pods[i].ID)
	w.pods = slices.Delete(w.pods, i, i+1)
}

func (w *gangWorld) wait(t *rapid.T) {
	w.now += rapid.SampledFrom([]int64{1, 5, 60, 130, 700, 90_000}).Draw(t, "seconds")
	w.SetTime(w.now)
}

func (w *gangWorld) pod(namespace, name string) *gangPod {
	return w.pods[slices.IndexFunc(w.pods, func(p *gangPod) bool { return p.ID == ledger.ID{Namespace: namespace, Name: name} })]
}

// recount returns what the pods hold of a quota.
func (w *gangWorld) recount(q ledger.Quota) ledger.Amounts {
	used, claimed := ledger.Amounts{}, map[string]bool{}
	for _, p := range w.pods {
		if !p.holds() || !slices.Contains(w.QuotasIn(p.ID.Namespace), q.ID) || q.Covers != nil && !q.Covers(p.Cost.Scope) {
			continue
		}
		for _, charge := range p.Cost.Price {
			used.Add(charge.Key, charge.Amount)
		}
		if len(p.Cost.Claims) > 0 && !claimed[p.ID.Namespace] {
			claimed[p.ID.Namespace] = true
			used.Add("gpu", ledger.Units(1))
		}
	}
	return used
}

// holders counts the members of a gang's first role that hold room.
func (w *gangWorld) holders(id gangID) (n int) {
	for _, p := range w.pods {
		if p.holds() && p.ID.Namespace == id.namespace && p.Member != nil && *p.Member == (ledger.Member{Gang: id.name}) {
			n++
		}
	}
	return n
}

func (w *gangWorld) decide(t *rapid.T) {
	used, holders := map[ledger.QuotaID]ledger.Amounts{}, map[gangID]int{}
	for id, q := range w.quotas {
		used[id] = w.recount(q)
	}
	for id := range w.gangs {
		if !w.Gang(id.namespace, id.name).Admitted {
			holders[id] = w.holders(id)
		}
	}
	for _, release := range w.Decide() {
		w.pod(release.ID.Namespace, release.ID.Name).release = &release
	}

	for id, q := range w.quotas {
		now := w.recount(q)
		for _, key := range gangKeys {
			if held := w.Held(id, key); held != now[key] {
				t.Fatalf("the ledger has %s of %s in %v, and the recount %s", held, key, id, now[key])
			}
			if now[key].Exceeds(used[id][key]) && now[key].Exceeds(q.Hard[key]) {
				t.Fatalf("%s of %v has grown to %s, past its limit of %s", key, id, now[key], q.Hard[key])
			}
		}
	}
	for id := range holders {
		g, now := w.gangs[id], w.holders(id)
		if now > holders[id] && w.Limited(id.namespace) && (g.Paused != "" || now < g.Roles[0].Min && !w.Gang(id.namespace, id.name).Split) {
			t.Fatalf("gang %v has gone from %d to %d members: %+v", id, holders[id], now, g)
		}
	}
	if pods := w.Overlooked(); len(pods) > 0 {
		t.Fatalf("%v could go, and wait", pods)
	}
	w.checkWaiters(t)
}

// checkWaiters checks that every pod that waits has a reason, and that reservations hold back only whom they may.
func (w *gangWorld) checkWaiters(t *rapid.T) {
	waiters := slices.Concat(w.Waiters("a"), w.Waiters("b"), w.Waiters("c"), w.Waiters("d"))
	named := func(name string) ledger.Waiter {
		i := slices.IndexFunc(waiters, func(waiter ledger.Waiter) bool { return waiter.Name == name })
		if i < 0 {
			t.Fatalf("%s is not among the waiting pods", name)
		}
		return waiters[i]
	}
	for _, p := range w.pods {
		if p.holds() {
			continue
		}
		waiter := named(p.ID.Name)
		if waiter.Reason.Kind != ledger.Reserved || waiter.Gang != "" {
			continue
		}
		if lifetime := p.Cost.Lifetime; lifetime.Service || lifetime.Child {
			t.Fatalf("a reservation holds back %s, whose lifetime is %+v", p.ID.Name, lifetime)
		}
		// A waiter's place says neither whose turn it is, nor that kept room makes it urgent. Only a gang has kept room here.
		sameTeam := waiter.Reason.Ahead.Namespace == p.ID.Namespace
		if holder := named(waiter.Reason.Ahead.Name); sameTeam && holder.Gang == "" && waiter.Place.Compare(holder.Place) < 0 {
			t.Fatalf("the reservation of %s holds back %s, which is earlier", holder.Name, p.ID.Name)
		}
	}
}
