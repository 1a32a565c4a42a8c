package ledger_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/berth-dev/berth/internal/ledger"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "400", "rapid.steps": "80", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// TestAgainstRecount drives the ledger and a naive model, which recounts everything for each
// question, with the same random facts. They must agree on every release, total and denial.
func TestAgainstRecount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{
			ledger: ledger.New(), quotas: map[ledger.QuotaID]ledger.Quota{},
			namespaces: map[string]modelNamespace{}, pods: map[ledger.ID]*modelPod{},
		}
		for range 3 {
			m.setNamespace(t)
			m.setQuota(t)
		}
		t.Repeat(map[string]func(*rapid.T){
			"quota": m.setQuota, "unquota": m.deleteQuota, "namespace": m.setNamespace,
			"create": m.create, "create more": m.create, "create yet more": m.create,
			"change": m.change, "delete": m.delete, "reserve": m.reserve,
			"settle": m.settle, "retry": m.retry, "decide": m.decide, "decide again": m.decide,
			"": m.checkTotals,
		})
		m.decide(t)
	})
}

var (
	keys          = []ledger.Key{"cpu", "gpu", "memory"}
	namespaceName = rapid.SampledFrom([]string{"a", "b"})
	quotaID       = rapid.SampledFrom([]ledger.QuotaID{{Name: "x"}, {Name: "y"}, {Namespace: "a", Name: "x"}, {Namespace: "b", Name: "z"}})
	rarely        = rapid.SampledFrom([]bool{false, false, false, false, false, true})
)

type model struct {
	ledger     *ledger.Ledger
	revision   uint64
	quotas     map[ledger.QuotaID]ledger.Quota
	namespaces map[string]modelNamespace
	pods       map[ledger.ID]*modelPod
	promises   []promise
	refused    []ledger.Reservation
}

type modelNamespace struct {
	gated  bool
	quotas []string
}

type modelPod struct {
	ledger.Object
	arrival uint64
	resting bool
}

type promise struct {
	ledger.Reservation
	cost    ledger.Cost
	release bool
}

func drawAmounts(t *rapid.T, most uint64) ledger.Amounts {
	amounts := ledger.Amounts{}
	for _, key := range keys {
		if rapid.IntRange(0, 2).Draw(t, "has") != 1 {
			amounts[key] = ledger.Units(most - rapid.Uint64Range(0, most).Draw(t, string(key)))
		}
	}
	return amounts
}

func drawCost(t *rapid.T) ledger.Cost {
	cost := ledger.Cost{Scope: ledger.Scope{Terminating: rapid.Bool().Draw(t, "terminating")}, Price: ledger.NewPrice(drawAmounts(t, 2))}
	if rarely.Draw(t, "unstated") {
		cost.Unstated = keys[:1]
	}
	return cost
}

func drawID(t *rapid.T) ledger.ID {
	return ledger.ID{Namespace: namespaceName.Draw(t, "namespace"), Name: fmt.Sprint(rapid.IntRange(0, 15).Draw(t, "name"))}
}

func (m *model) drawPod(t *rapid.T) *modelPod {
	if len(m.pods) == 0 {
		t.Skip()
	}
	return rapid.SampledFrom(m.inOrder()).Draw(t, "pod")
}

func (m *model) setQuota(t *rapid.T) {
	q := ledger.Quota{ID: quotaID.Draw(t, "id"), Hard: drawAmounts(t, 5), Strict: rapid.Bool().Draw(t, "strict"), RequireRequests: rarely.Draw(t, "require")}
	if rarely.Draw(t, "scoped") {
		q.Covers = func(s ledger.Scope) bool { return s.Terminating }
	}
	m.quotas[q.ID] = q
	m.ledger.SetQuota(q)
}

func (m *model) deleteQuota(t *rapid.T) {
	id := quotaID.Draw(t, "id")
	delete(m.quotas, id)
	m.ledger.DeleteQuota(id)
}

func (m *model) setNamespace(t *rapid.T) {
	name := namespaceName.Draw(t, "namespace")
	if rarely.Draw(t, "deleted") {
		delete(m.namespaces, name)
		m.ledger.DeleteNamespace(name)
		return
	}
	ns := modelNamespace{!rarely.Draw(t, "ungated"), rapid.SampledFrom([][]string{{"x"}, {"y", "x"}, nil}).Draw(t, "quotas")}
	m.namespaces[name] = ns
	m.ledger.SetNamespace(name, ns.gated, ns.quotas)
}

// store writes a new version of a pod, which may replace another of its name.
func (m *model) store(object ledger.Object) {
	m.revision++
	object.Version.Revision = m.revision
	pod := m.pods[object.ID]
	if pod == nil || pod.Version.UID != object.Version.UID {
		m.dropPromises(pod)
		pod = &modelPod{arrival: m.revision}
		m.pods[object.ID] = pod
	}
	pod.Object, pod.resting = object, false
	m.dropPromises(pod)
	m.ledger.Observe(object)
}

func (m *model) dropPromises(pod *modelPod) {
	m.promises = slices.DeleteFunc(m.promises, func(p promise) bool { return pod != nil && p.Base.UID == pod.Version.UID })
}

func (m *model) newUID() string {
	m.revision++
	return fmt.Sprint("uid", m.revision)
}

func (m *model) create(t *rapid.T) {
	m.store(ledger.Object{
		ID: drawID(t), Version: ledger.Version{UID: m.newUID()}, Cost: drawCost(t), Waiting: !rarely.Draw(t, "running"),
		Priority: rapid.Int32Range(0, 1).Draw(t, "priority"), Created: rapid.Int64Range(0, 2).Draw(t, "created"),
	})
}

func (m *model) change(t *rapid.T) {
	object := m.drawPod(t).Object
	if rapid.Bool().Draw(t, "repriced") {
		object.Cost = drawCost(t)
	}
	m.store(object)
}

func (m *model) delete(t *rapid.T) {
	pod := m.drawPod(t)
	m.dropPromises(pod)
	delete(m.pods, pod.ID)
	m.ledger.Forget(pod.ID)
}

func (m *model) reserve(t *rapid.T) {
	id, cost := drawID(t), drawCost(t)
	base := ledger.Version{UID: m.newUID()}
	if pod := m.pods[id]; pod != nil && !rarely.Draw(t, "same name") {
		base = pod.Version
	}
	fits := true
	for _, q := range m.matching(id.Namespace, cost) {
		holds := false
		for _, key := range keys {
			held := m.charge(q, id, key)
			holds = holds || !held.IsZero()
			if hard, limited := q.Hard[key]; limited && cost.Price.Of(key).Minus(held).Exceeds(hard.Minus(m.used(q, key))) {
				fits = false
			}
		}
		fits = fits && (holds || !leavesOut(q, cost))
	}
	r, reason := m.ledger.Reserve(id, base, cost)
	if fits != (reason == nil) {
		t.Fatalf("recount says fits=%t, ledger says %+v", fits, reason)
	}
	if fits {
		m.promises = append(m.promises, promise{r, cost, false})
	}
}

func (m *model) settle(t *rapid.T) {
	if len(m.promises) == 0 {
		t.Skip()
	}
	i := rapid.IntRange(0, len(m.promises)-1).Draw(t, "promise")
	p := m.promises[i]
	if !m.ledger.Outstanding(p.Reservation) {
		t.Fatalf("%+v was dropped", p)
	}
	m.promises = slices.Delete(m.promises, i, i+1)
	switch outcome := rapid.IntRange(0, 3).Draw(t, "outcome"); {
	case outcome < 2:
		m.store(ledger.Object{ID: p.ID, Version: p.Base, Cost: p.cost})
	case outcome == 2 && p.release:
		m.pods[p.ID].resting = true
		m.refused = append(m.refused, p.Reservation)
		m.ledger.Refuse(p.Reservation, "no")
	default:
		m.ledger.Cancel(p.Reservation)
	}
}

func (m *model) retry(*rapid.T) {
	for _, r := range m.refused {
		if pod := m.pods[r.ID]; pod != nil && pod.Version == r.Base {
			pod.resting = false
		}
		m.ledger.Retry(r)
	}
	m.refused = nil
}

func (m *model) decide(t *rapid.T) {
	got := m.ledger.Decide()
	var passed []*modelPod
	for _, pod := range m.inOrder() {
		ns, known := m.namespaces[pod.ID.Namespace]
		releasing := slices.ContainsFunc(m.promises, func(p promise) bool { return p.release && p.ID == pod.ID })
		if !pod.Waiting || pod.resting || releasing || !known || ns.gated && m.hopeless(pod) {
			continue
		}
		if ns.gated && m.stopped(pod, passed) {
			passed = append(passed, pod)
			continue
		}
		if len(got) == 0 || got[0].ID != pod.ID || got[0].Base != pod.Version {
			t.Fatalf("recount releases %v next, ledger %v", pod.ID, got)
		}
		m.promises = append(m.promises, promise{got[0], pod.Cost, true})
		got = got[1:]
	}
	if len(got) > 0 {
		t.Fatalf("ledger also releases %v", got)
	}
	for _, pod := range passed {
		if !slices.ContainsFunc(m.ledger.Waiters(pod.ID.Namespace), func(w ledger.Waiter) bool {
			return w.Name == pod.ID.Name && len(w.Reason.Decisive()) > 0
		}) {
			t.Fatalf("%v waits without a reason", pod.ID)
		}
	}
}

func (m *model) inOrder() []*modelPod {
	place := func(p *modelPod) ledger.Place {
		return ledger.Place{Priority: p.Priority, Created: p.Created, Arrival: p.arrival}
	}
	return slices.SortedFunc(maps.Values(m.pods), func(a, b *modelPod) int { return place(a).Compare(place(b)) })
}

func (m *model) applies(q ledger.Quota, namespace string, cost ledger.Cost) bool {
	member := q.ID.Namespace == namespace || q.ID.IsCluster() && slices.Contains(m.namespaces[namespace].quotas, q.ID.Name)
	return member && (q.Covers == nil || q.Covers(cost.Scope))
}

func (m *model) matching(namespace string, cost ledger.Cost) []ledger.Quota {
	return slices.DeleteFunc(slices.Collect(maps.Values(m.quotas)), func(q ledger.Quota) bool { return !m.applies(q, namespace, cost) })
}

func leavesOut(q ledger.Quota, cost ledger.Cost) bool {
	_, limited := q.Hard[keys[0]]
	return q.RequireRequests && limited && len(cost.Unstated) > 0
}

func (m *model) hopeless(pod *modelPod) bool {
	return slices.ContainsFunc(m.matching(pod.ID.Namespace, pod.Cost), func(q ledger.Quota) bool {
		for key, hard := range q.Hard {
			if pod.Cost.Price.Of(key).Exceeds(hard) {
				return true
			}
		}
		return leavesOut(q, pod.Cost)
	})
}

func (m *model) stopped(pod *modelPod, earlier []*modelPod) bool {
	for _, q := range m.matching(pod.ID.Namespace, pod.Cost) {
		if m.short(q, pod) {
			return true
		}
		for _, other := range earlier {
			for key := range q.Hard {
				competes := !pod.Cost.Price.Of(key).IsZero() && !other.Cost.Price.Of(key).IsZero()
				if q.Strict && competes && m.applies(q, other.ID.Namespace, other.Cost) && m.short(q, other) {
					return true
				}
			}
		}
	}
	return false
}

func (m *model) short(q ledger.Quota, pod *modelPod) bool {
	for key, hard := range q.Hard {
		if pod.Cost.Price.Of(key).Exceeds(hard.Minus(m.used(q, key))) {
			return true
		}
	}
	return false
}

func (m *model) charge(q ledger.Quota, id ledger.ID, key ledger.Key) (most ledger.Amount) {
	consider := func(cost ledger.Cost) {
		if m.applies(q, id.Namespace, cost) && cost.Price.Of(key).Exceeds(most) {
			most = cost.Price.Of(key)
		}
	}
	if pod := m.pods[id]; pod != nil && !pod.Waiting {
		consider(pod.Cost)
	}
	for _, p := range m.promises {
		if p.ID == id {
			consider(p.cost)
		}
	}
	return most
}

func (m *model) used(q ledger.Quota, key ledger.Key) (sum ledger.Amount) {
	ids := map[ledger.ID]bool{}
	for id := range m.pods {
		ids[id] = true
	}
	for _, p := range m.promises {
		ids[p.ID] = true
	}
	for id := range ids {
		sum = sum.Plus(m.charge(q, id, key))
	}
	return sum
}

func (m *model) checkTotals(t *rapid.T) {
	for id, q := range m.quotas {
		a, _ := m.ledger.UsedIn(id, "a")
		b, _ := m.ledger.UsedIn(id, "b")
		for key := range q.Hard {
			if got, want := m.ledger.Usage(id).Used[key], m.used(q, key); got != want || a[key].Plus(b[key]) != want {
				t.Fatalf("%v %s: ledger has %s (%s + %s), recount %s", id, key, got, a[key], b[key], want)
			}
		}
	}
}
