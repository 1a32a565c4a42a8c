// Package preemptible decides which pods can be evicted and will be made again. Only those may borrow room that is guaranteed
// to another team.
//
// The answer can change while a pod waits. It is written into the pod's receipt at the release, and stands from then on. A pod
// that ran before there was any guarantee is judged when the first one comes, and gets its receipt then.
package preemptible

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/gang"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/watch"
)

// A Source is a source of prices that adds nothing to a price. Make one with New.
type Source struct {
	Budgets *Budgets

	engine  *engine.Engine
	tracker *gang.Tracker

	// lending has the gated namespaces under a cluster quota, while there is any guarantee. No pod is judged in the others.
	lending       map[string]bool
	hasGuarantees bool
	// pods has, in those namespaces, the members of gangs and the pods that may be preemptible by what they say.
	pods  map[*price.Pod]*podState
	gangs map[*gang.Gang]*gangState
	// undecided has, by namespace, those for which a disruption budget may yet make a difference.
	undecided price.Index[string]
}

type podState struct {
	// fixed is set once the answer cannot change any more.
	fixed *contract.Preemption
	// obstacle says why the pod is not preemptible, leaving its gang aside. budget is the one that selects it, or nil.
	obstacle string
	budget   *Budget
	gang     *gangState
	// awaitsJob is set for a waiting pod that must not be released before its Job is known, since the answer would then stand.
	awaitsJob bool
}

// New adds a Source to a manager. It must come after the tracker.
func New(m *manager.Manager, tracker *gang.Tracker) *Source {
	s := &Source{
		engine: m.Engine, tracker: tracker, lending: map[string]bool{},
		pods: map[*price.Pod]*podState{}, gangs: map[*gang.Gang]*gangState{}, undecided: price.Index[string]{},
	}
	s.Budgets = &Budgets{byNamespace: map[string][]*Budget{}, changed: func(tx *engine.Tx, namespace string) { reprice(tx, s.undecided[namespace]) }}
	m.AddWatches(watch.Builtin(policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"), &policyv1.PodDisruptionBudget{},
		watch.Handler[*policyv1.PodDisruptionBudget, *Budget]{Read: ReadBudget, Set: s.Budgets.Set, Delete: s.Budgets.Delete}))
	m.Engine.AddSource(s)
	m.Engine.AddHandlers(engine.Handlers{
		PodChanged: s.podChanged,
		PodDeleted: func(tx *engine.Tx, p *price.Pod) {
			for _, member := range s.set(p, nil) {
				tx.Pods.Reprice(member)
			}
		},
		NamespaceChanged: s.namespaceChanged,
		NamespaceDeleted: func(_ *engine.Tx, namespace string) { delete(s.lending, namespace) },
	})
	return s
}

func reprice(tx *engine.Tx, pods map[string]*price.Pod) {
	for _, name := range slices.Sorted(maps.Keys(pods)) {
		if p := pods[name]; p != nil {
			tx.Pods.Reprice(p)
		}
	}
}

func (s *Source) namespaceChanged(tx *engine.Tx, changed string) {
	namespaces := []string{changed}
	if now := tx.Ledger.HasGuarantees(); now != s.hasGuarantees {
		s.hasGuarantees = now
		for namespace := range tx.Quotas.Namespaces() {
			namespaces = append(namespaces, namespace.Name)
		}
		slices.Sort(namespaces)
	}
	for _, namespace := range namespaces {
		// Where a namespace is not gated, an evicted pod's replacement would start at once.
		object := tx.Quotas.Namespace(namespace)
		lends := s.hasGuarantees && object != nil && tx.Settings().Gated(object) && slices.ContainsFunc(tx.Ledger.QuotasIn(namespace), ledger.QuotaID.IsCluster)
		if lends != s.lending[namespace] {
			s.lending[namespace] = lends
			reprice(tx, tx.Pods.In(namespace))
		}
	}
}

// podChanged fixes the answer for a running pod that changes its label or its owner before it has a receipt.
func (s *Source) podChanged(tx *engine.Tx, p *price.Pod, old *price.Record) {
	if old == nil || !s.lending[p.Namespace] || old.Object.Waiting || !old.Charged() || obstacle(old) == obstacle(p.Record) {
		return
	}
	state := podState{obstacle: obstacle(old)}
	if known := s.pods[p]; known != nil {
		state = *known
	}
	state.fixed = new(state.answer(old))
	for _, member := range s.set(p, &state) {
		tx.Pods.Reprice(member)
	}
}

// judge returns what there is to know about a pod now, or nil.
func (s *Source) judge(tx *engine.Tx, p *price.Pod) *podState {
	if !s.lending[p.Namespace] || !p.Charged() || p.Finished {
		return nil
	}
	state := podState{fixed: recorded(p.Record)}
	if old := s.pods[p]; old != nil {
		state.fixed = cmp.Or(state.fixed, old.fixed)
	}
	g := s.tracker.GangOf(tx, p)
	if state.fixed == nil {
		state.obstacle, state.budget = s.obstacleOf(tx, p.Record)
	}
	if g == nil && state.fixed == nil && obstacle(p.Record) != "" {
		return nil
	}
	state.awaitsJob = p.Object.Waiting && obstacle(p.Record) == "" && !optedIn(p.Record) && s.tracker.AwaitJob(tx, p)
	if state.fixed == nil && state.obstacle == "" {
		state.obstacle = s.obstacleOfLaterMembers(tx, p)
	}
	if g != nil {
		state.gang = s.gangs[g]
		if state.gang == nil {
			state.gang = &gangState{gang: g, members: map[*price.Pod]struct{}{}, budgets: map[*Budget]int{}}
		}
	}
	return new(state)
}

func recorded(r *price.Record) *contract.Preemption {
	if r.Receipt == nil {
		return nil
	}
	return r.Receipt.Preemption
}

// obstacleOf says why a pod is not preemptible on its own. If it is, it also returns the budget that selects it, or nil.
func (s *Source) obstacleOf(tx *engine.Tx, r *price.Record) (string, *Budget) {
	if why := obstacle(r); why != "" {
		return why, nil
	}
	if !optedIn(r) {
		if why := s.tracker.OwnersObstacle(tx, r); why != "" {
			return why, nil
		}
	}
	switch budgets := s.Budgets.over(r); {
	case len(budgets) == 0:
		return "", nil
	case len(budgets) > 1:
		return "more than one PodDisruptionBudget selects it, and Kubernetes evicts no such pod", nil
	case !budgets[0].allowsAny(s.tracker.Parallelism(tx, r)):
		return "PodDisruptionBudget " + budgets[0].name + " allows no eviction", nil
	default:
		return "", budgets[0]
	}
}

func (s *Source) obstacleOfLaterMembers(tx *engine.Tx, p *price.Pod) string {
	for _, later := range s.tracker.LaterMembers(tx, p) {
		if templateForbids(later) || !optedIn(later) && s.tracker.OwnersObstacle(tx, p.Record) != "" {
			return "a pod that joins its gang later is not preemptible"
		}
	}
	return ""
}

// set replaces what is known about a pod, and may be given nil. It returns the other pods whose answer this changes.
func (s *Source) set(p *price.Pod, now *podState) (others []*price.Pod) {
	old := s.pods[p]
	if old == nil && now == nil {
		return nil
	}
	var gangs []*gangState
	delete(s.pods, p)
	s.undecided.Remove(p.Namespace, p)
	if old != nil && old.gang != nil {
		old.gang.count(old, -1)
		delete(old.gang.members, p)
		gangs = append(gangs, old.gang)
	}
	if now != nil {
		s.pods[p] = now
		if now.fixed == nil && p.Object.Waiting {
			s.undecided.Add(p.Namespace, p)
		}
	}
	if now != nil && now.gang != nil {
		now.gang.count(now, 1)
		now.gang.members[p], s.gangs[now.gang.gang] = struct{}{}, now.gang
		gangs = append(gangs, now.gang)
	}
	for _, g := range gangs {
		others = append(others, s.followGang(g, p)...)
	}
	return others
}

// followGang returns, in order, the members other than the given one that must be priced again after a change to a gang.
func (s *Source) followGang(g *gangState, changed *price.Pod) (others []*price.Pod) {
	if len(g.members) == 0 {
		delete(s.gangs, g.gang)
	}
	before := g.told
	if g.told = g.obstacle(); (before == "") == (g.told == "") {
		return nil
	}
	for member := range g.members {
		if member != changed && s.pods[member].fixed == nil {
			others = append(others, member)
		}
	}
	slices.SortFunc(others, func(a, b *price.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return others
}

func (state *podState) whyNot() string {
	switch {
	case state.fixed != nil && state.fixed.Preemptible:
		return ""
	case state.fixed != nil:
		return "it was not preemptible when it was released"
	case state.obstacle != "" || state.gang == nil:
		return state.obstacle
	}
	return state.gang.told
}

// answer returns what the receipt of a pod should say.
func (state *podState) answer(r *price.Record) contract.Preemption {
	switch {
	case state.fixed != nil:
		return *state.fixed
	case state.whyNot() != "":
		return contract.Preemption{}
	case r.Object.Waiting:
		return contract.Preemption{Preemptible: true, Since: time.Now().Unix()}
	}
	return contract.Preemption{Preemptible: true, Since: statedBy(r).started}
}

// WhyNot says why a stored pod is not preemptible, or nothing if it is.
func (s *Source) WhyNot(_ *engine.Tx, p *price.Pod) string {
	if state := s.pods[p]; state != nil {
		return state.whyNot()
	}
	return cmp.Or(obstacle(p.Record), "no guarantee applies in its namespace")
}

// Read implements engine.PriceSource.
func (*Source) Read(pod *corev1.Pod, r *price.Record) { read(pod, r) }

// MayRaisePrice implements engine.PriceSource.
func (*Source) MayRaisePrice(*price.Record) bool { return false }

// Applies implements engine.PriceSource. A pod gets its receipt with the removal of the gate.
func (s *Source) Applies(_ *engine.Tx, r *price.Record) bool {
	return s.lending[r.Namespace] && obstacle(r) == ""
}

// Refresh implements engine.PriceSource.
func (s *Source) Refresh(tx *engine.Tx, pods []*price.Pod) []*price.Pod {
	for _, p := range pods {
		pods = append(pods, s.set(p, s.judge(tx, p))...)
	}
	return pods
}

// Part implements engine.PriceSource.
func (s *Source) Part(_ *engine.Tx, p *price.Pod) price.Part {
	state := s.pods[p]
	switch {
	case state != nil && state.awaitsJob:
		return price.Part{Unknown: state.obstacle}
	case state == nil || state.whyNot() != "":
		return price.Part{}
	case p.Object.Waiting:
		return price.Part{Preemptible: true}
	}
	return price.Part{Preemptible: true, Started: state.answer(p.Record).Since}
}

// AddToReceipt implements engine.PriceSource.
func (s *Source) AddToReceipt(_ *engine.Tx, p *price.Pod, receipt *contract.Receipt) {
	receipt.Preemption = recorded(p.Record)
	if state := s.pods[p]; state != nil && (state.fixed != nil || obstacle(p.Record) == "") {
		receipt.Preemption = new(state.answer(p.Record))
	}
}

// PriceDraft implements engine.PriceSource. A change to a stored pod leaves the answer as it is.
func (s *Source) PriceDraft(_ context.Context, d *price.Draft) (part price.Part, _ error) {
	if recorded(d.Record) == nil && obstacle(d.Record) != "" {
		return part, nil
	}
	s.engine.View(func(tx *engine.Tx) {
		if p := tx.Pods.Get(d.Object.ID); p != nil && p.Object.Version.UID == d.Object.Version.UID {
			part.Preemptible = s.Part(tx, p).Preemptible
		} else if s.lending[d.Namespace] {
			why, _ := s.obstacleOf(tx, d.Record)
			part.Preemptible = why == ""
		}
	})
	return part, nil
}
