package ledger_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/berth-dev/berth/internal/quota/ledger"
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
			namespaces: map[string]modelNamespace{}, pods: map[ledger.ID]*modelPod{}, kept: map[keptName]ledger.Cost{}, largest: map[keptName]ledger.Price{},
		}
		for range 3 {
			m.setNamespace(t)
			m.setQuota(t)
		}
		t.Repeat(map[string]func(*rapid.T){
			"quota": m.setQuota, "unquota": m.deleteQuota, "namespace": m.setNamespace,
			"create": m.create, "create more": m.create, "create yet more": m.create,
			"change": m.change, "reprice": m.reprice, "try": m.try, "delete": m.delete, "reserve": m.reserve,
			"settle": m.settle, "retry": m.retry, "decide": m.decide, "decide again": m.decide,
			"keep": m.keep, "give up": m.giveUp,
			"yields": m.yields,
			"":       m.checkTotals,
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
	refused    []ledger.Hold
	kept       map[keptName]ledger.Cost
	// largest has the most that one room of each owner has had, under a name that leaves out the room.
	largest map[keptName]ledger.Price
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
	ledger.Hold
	cost    ledger.Cost
	release bool
	// draws is set if the write takes room that is kept for its owner.
	draws ledger.Amounts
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
	cost := ledger.Cost{Scope: ledger.Scope{Pod: true, Terminating: rapid.Bool().Draw(t, "terminating")}, Price: ledger.NewPrice(drawAmounts(t, 2))}
	if rarely.Draw(t, "unstated") {
		cost.Unstated = keys[:1]
	}
	cost.Owner = rapid.SampledFrom([]string{"", "web", "db"}).Draw(t, "owner")
	cost.Instance = rapid.SampledFrom([]string{"", "", "vm1", "vm2"}).Draw(t, "group")
	for _, name := range rapid.SampledFrom([][]string{nil, nil, {"c1"}, {"c2"}, {"c1", "c3"}}).Draw(t, "shares") {
		cost.Claims = append(cost.Claims, ledger.Claim{Name: name, Price: ledger.NewPrice(ledger.Amounts{"gpu": ledger.Units(rapid.Uint64Range(1, 2).Draw(t, name))})})
	}
	return cost
}

func drawDoubt(t *rapid.T) string {
	if rarely.Draw(t, "doubt") && rapid.Bool().Draw(t, "really") {
		return "unknown"
	}
	return ""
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
	q := ledger.Quota{ID: quotaID.Draw(t, "id"), Hard: drawAmounts(t, 5), RequireRequests: rarely.Draw(t, "require")}
	if rapid.Bool().Draw(t, "strict") {
		q.Order = ledger.Strict
	}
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
		Urgent: rarely.Draw(t, "urgent"), Unknown: drawDoubt(t), UnknownKeys: rapid.SampledFrom([]ledger.KeyFilter{"", "pu", "gp mem"}).Draw(t, "about"),
	})
}

func (m *model) change(t *rapid.T) {
	object := m.drawPod(t).Object
	if rapid.Bool().Draw(t, "repriced") {
		object.Cost = drawCost(t)
	}
	m.store(object)
}

// reprice reports the same version again, which settles no reservation.
func (m *model) reprice(t *rapid.T) {
	pod := m.drawPod(t)
	pod.Cost, pod.Unknown, pod.Urgent = drawCost(t), drawDoubt(t), rarely.Draw(t, "urgent")
	m.ledger.Observe(pod.Object)
}

// try reprices a pod only if what that adds fits.
func (m *model) try(t *rapid.T) {
	pod, before, keptBefore := m.drawPod(t), map[ledger.QuotaID]ledger.Amounts{}, map[ledger.QuotaID]ledger.Amounts{}
	for id, q := range m.quotas {
		before[id] = ledger.Amounts{}
		keptBefore[id] = ledger.Amounts{}
		for key := range q.Hard {
			before[id][key], keptBefore[id][key] = m.used(q, key), m.allKept(q, key)
		}
	}
	old, fits := pod.Cost, true
	pod.Cost = drawCost(t)
	for id, q := range m.quotas {
		for key, hard := range q.Hard {
			used := m.used(q, key)
			taken := used.Plus(m.allKept(q, key))
			takesKept := taken.Exceeds(before[id][key].Plus(keptBefore[id][key])) && taken.Exceeds(hard)
			if used.Exceeds(before[id][key]) && (used.Exceeds(hard) || takesKept || m.inDoubt(q, ledger.ID{})) {
				fits = false
			}
		}
	}
	if _, reason := m.ledger.Try(pod.ID.Namespace, func() { m.ledger.Observe(pod.Object) }); fits != (reason == nil) {
		t.Fatalf("recount says fits=%t, ledger says %+v", fits, reason)
	}
	if !fits {
		pod.Cost = old
		m.ledger.Observe(pod.Object)
	}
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
	group := cost.Instance
	if slices.Contains(m.ids(), id) {
		group = m.group(id)
	}
	fits, party, draws := true, append(m.fellows(id, group), id), m.draws(id, base, cost)
	for _, q := range m.matching(id.Namespace, cost) {
		asks, unstated := m.asks(q, id.Namespace, cost, party)
		whole, _ := m.asks(q, id.Namespace, cost, m.fellows(id, group))
		for key := range whole {
			fits = fits && (base.Revision > 0 || !m.used(q, key).Exceeds(q.Hard[key]))
		}
		fits = fits && !unstated && !m.short(q, asks, m.keptFor(q, id, cost, draws)) && (len(asks) == 0 || !m.inDoubt(q, id))
	}
	r, reason := m.ledger.TakeRoom(id, base, cost)
	if fits != (reason == nil) {
		t.Fatalf("recount says fits=%t, ledger says %+v", fits, reason)
	}
	if fits {
		m.promises = append(m.promises, promise{r, cost, false, draws})
	}
}

func (m *model) settle(t *rapid.T) {
	if len(m.promises) == 0 {
		t.Skip()
	}
	i := rapid.IntRange(0, len(m.promises)-1).Draw(t, "promise")
	p := m.promises[i]
	if !m.ledger.Holds(p.Hold) {
		t.Fatalf("%+v was dropped", p)
	}
	m.promises = slices.Delete(m.promises, i, i+1)
	switch outcome := rapid.IntRange(0, 3).Draw(t, "outcome"); {
	case outcome < 2:
		m.store(ledger.Object{ID: p.ID, Version: p.Base, Cost: p.cost})
	case outcome == 2 && p.release:
		m.pods[p.ID].resting = true
		m.refused = append(m.refused, p.Hold)
		m.ledger.Refuse(p.Hold, "no")
	default:
		m.ledger.Cancel(p.Hold)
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

// next returns the first pod that may go, and those before it that are stopped.
func (m *model) next() (_ *modelPod, passed []*modelPod) {
	for _, pod := range m.inOrder() {
		ns, known := m.namespaces[pod.ID.Namespace]
		releasing := slices.ContainsFunc(m.promises, func(p promise) bool { return p.release && p.ID == pod.ID })
		if !pod.Waiting || pod.resting || releasing || !known || ns.gated && m.hopeless(pod) {
			continue
		}
		if !ns.gated || !m.stopped(pod, passed) {
			return pod, passed
		}
		passed = append(passed, pod)
	}
	return nil, passed
}

func (m *model) decide(t *rapid.T) {
	got := m.ledger.Decide()
	pod, passed := m.next()
	for ; pod != nil; pod, passed = m.next() {
		if len(got) == 0 || got[0].ID != pod.ID || got[0].Base != pod.Version {
			t.Fatalf("recount releases %v next, ledger %v", pod.ID, got)
		}
		m.promises = append(m.promises, promise{got[0], pod.Cost, true, m.draws(pod.ID, pod.Version, pod.Cost)})
		got = got[1:]
	}
	if len(got) > 0 {
		t.Fatalf("ledger also releases %v", got)
	}
	for _, pod := range passed {
		if !slices.ContainsFunc(m.ledger.Waiters(pod.ID.Namespace), func(w ledger.Waiter) bool {
			return w.Name == pod.ID.Name && (len(w.Reason.Decisive()) > 0 || w.Reason.Unknown.Why != "")
		}) {
			t.Fatalf("%v waits without a reason", pod.ID)
		}
	}
}

func (m *model) inOrder() []*modelPod {
	place := func(p *modelPod) ledger.Place {
		return ledger.Place{Urgent: p.Urgent || m.goesFirst(p), Priority: p.Priority, Created: p.Created, Arrival: p.arrival}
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

// asks returns what a cost adds to what some objects hold of a quota, and whether it lacks required requests.
func (m *model) asks(q ledger.Quota, namespace string, cost ledger.Cost, party []ledger.ID) (asks ledger.Amounts, unstated bool) {
	asks, holds := ledger.Amounts{}, false
	for _, key := range keys {
		held := m.charge(q, party, key)
		holds = holds || !held.IsZero()
		growth := cost.Price.Of(key).Minus(held)
		for _, share := range cost.Claims {
			growth = growth.Plus(share.Price.Of(key).Minus(m.shared(q, key)[ledger.ID{Namespace: namespace, Name: share.Name}]))
		}
		if _, limited := q.Hard[key]; limited && !growth.IsZero() {
			asks[key] = growth
		}
	}
	_, limited := q.Hard[keys[0]]
	return asks, q.RequireRequests && limited && len(cost.Unstated) > 0 && !holds
}

func (m *model) podAsks(q ledger.Quota, pod *modelPod) (ledger.Amounts, bool) {
	return m.asks(q, pod.ID.Namespace, pod.Cost, m.fellows(pod.ID, pod.Cost.Instance))
}

func (m *model) hopeless(pod *modelPod) bool {
	return slices.ContainsFunc(m.matching(pod.ID.Namespace, pod.Cost), func(q ledger.Quota) bool {
		asks, unstated := m.podAsks(q, pod)
		for key, ask := range asks {
			if ask.Exceeds(q.Hard[key]) {
				return true
			}
		}
		for key := range q.Hard {
			about := func(word string) bool { return strings.Contains(string(key), word) }
			if pod.Unknown != "" && slices.ContainsFunc(strings.Split(string(pod.UnknownKeys), " "), about) {
				return true
			}
		}
		return unstated
	})
}

// inLine returns what a pod asks of a quota, if that quota's strict order binds it.
func (m *model) inLine(q ledger.Quota, pod *modelPod) ledger.Amounts {
	asks, _ := m.podAsks(q, pod)
	for key := range asks {
		whole := pod.Cost.Price
		for _, share := range pod.Cost.Claims {
			whole = whole.Plus(share.Price)
		}
		if whole.Of(key).Exceeds(q.Hard[key]) {
			return nil
		}
	}
	if q.Order != ledger.Strict || !m.applies(q, pod.ID.Namespace, pod.Cost) {
		return nil
	}
	for key, kept := range m.keptForPod(q, pod) {
		asks[key] = asks[key].Minus(kept)
		if asks[key].IsZero() {
			delete(asks, key)
		}
	}
	return asks
}

func (m *model) stopped(pod *modelPod, earlier []*modelPod) bool {
	for _, q := range m.matching(pod.ID.Namespace, pod.Cost) {
		if asks, _ := m.podAsks(q, pod); m.short(q, asks, m.keptForPod(q, pod)) || len(asks) > 0 && m.inDoubt(q, pod.ID) {
			return true
		}
		for key := range m.inLine(q, pod) {
			for _, other := range earlier {
				if asks := m.inLine(q, other); !asks[key].IsZero() && m.short(q, asks, nil) {
					return true
				}
			}
		}
	}
	return false
}

func (m *model) inDoubt(q ledger.Quota, except ledger.ID) bool {
	for id, pod := range m.pods {
		if id != except && !pod.Waiting && pod.Unknown != "" && m.applies(q, id.Namespace, pod.Cost) {
			return true
		}
	}
	return false
}

// short reports whether some asks do not fit, given the kept room that they may use.
func (m *model) short(q ledger.Quota, asks, kept ledger.Amounts) bool {
	for key, ask := range asks {
		unused := q.Hard[key].Minus(m.used(q, key))
		if ask.Exceeds(unused) || ask.Exceeds(unused.Minus(m.allKept(q, key)).Plus(kept[key])) {
			return true
		}
	}
	return false
}

// ids returns every name that is observed or reserved.
func (m *model) ids() []ledger.ID {
	ids := slices.Collect(maps.Keys(m.pods))
	for _, p := range m.promises {
		if !slices.Contains(ids, p.ID) {
			ids = append(ids, p.ID)
		}
	}
	return ids
}

func (m *model) group(id ledger.ID) string {
	if pod := m.pods[id]; pod != nil {
		return pod.Cost.Instance
	}
	return m.promises[slices.IndexFunc(m.promises, func(p promise) bool { return p.ID == id })].cost.Instance
}

func (m *model) fellows(id ledger.ID, group string) []ledger.ID {
	return slices.DeleteFunc(m.ids(), func(other ledger.ID) bool {
		return group == "" || other == id || other.Namespace != id.Namespace || m.group(other) != group
	})
}

// holds returns the costs that an object holds, or may come to hold, in a quota.
func (m *model) holds(q ledger.Quota, id ledger.ID) (costs []ledger.Cost) {
	if pod := m.pods[id]; pod != nil && !pod.Waiting {
		costs = append(costs, pod.Cost)
	}
	for _, p := range m.promises {
		if p.ID == id {
			costs = append(costs, p.cost)
		}
	}
	return slices.DeleteFunc(costs, func(cost ledger.Cost) bool { return !m.applies(q, id.Namespace, cost) })
}

func (m *model) charge(q ledger.Quota, party []ledger.ID, key ledger.Key) (most ledger.Amount) {
	for _, id := range party {
		for _, cost := range m.holds(q, id) {
			if cost.Price.Of(key).Exceeds(most) {
				most = cost.Price.Of(key)
			}
		}
	}
	return most
}

// shared returns what a quota charges for each share.
func (m *model) shared(q ledger.Quota, key ledger.Key) map[ledger.ID]ledger.Amount {
	most := map[ledger.ID]ledger.Amount{}
	for _, id := range m.ids() {
		for _, cost := range m.holds(q, id) {
			for _, share := range cost.Claims {
				if name := (ledger.ID{Namespace: id.Namespace, Name: share.Name}); share.Price.Of(key).Exceeds(most[name]) {
					most[name] = share.Price.Of(key)
				}
			}
		}
	}
	return most
}

func (m *model) used(q ledger.Quota, key ledger.Key) (sum ledger.Amount) {
	parties := map[ledger.ID][]ledger.ID{}
	for _, id := range m.ids() {
		party := id
		if group := m.group(id); group != "" {
			party.Name = group
		}
		parties[party] = append(parties[party], id)
	}
	for _, party := range parties {
		sum = sum.Plus(m.charge(q, party, key))
	}
	for _, amount := range m.shared(q, key) {
		sum = sum.Plus(amount)
	}
	return sum
}

func (m *model) checkTotals(t *rapid.T) {
	for id, q := range m.quotas {
		a, _ := m.ledger.UsedIn(id, "a")
		b, _ := m.ledger.UsedIn(id, "b")
		if got, want := m.ledger.Usage(id).Unknown != nil, m.inDoubt(q, ledger.ID{}); got != want {
			t.Fatalf("%v: ledger is in doubt: %t, recount: %t", id, got, want)
		}
		for key := range q.Hard {
			used, kept := m.used(q, key), m.allKept(q, key)
			got, want, members := m.ledger.Usage(id).Used[key], used.Plus(kept.AtMost(q.Hard[key].Minus(used))), a[key].Plus(b[key])
			// Where the limit cuts the kept room short, each member shows its own as far as the limit allows.
			if got != want || want.Exceeds(members) || members.Exceeds(used.Plus(kept)) {
				t.Fatalf("%v %s: ledger has %s (%s + %s), recount %s", id, key, got, a[key], b[key], want)
			}
		}
	}
}
