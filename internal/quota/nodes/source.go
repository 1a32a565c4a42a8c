package nodes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
)

// A Source is a source of prices that adds nothing to a price. It says which quotas on nodes cover a pod, by the labels that the
// pod stays away from. Make one with New.
//
// While a pod waits, that follows the nodes. Its release fixes it, in the pod's receipt, so that a node which changes later
// cannot take the pod past a limit: the pod's binding is then checked. Once the pod has a node, that node's labels count.
type Source struct {
	Nodes *Nodes

	engine  *engine.Engine
	kinds   *kinds
	room    *room
	volumes *volumes
	// namespaces has those under a quota on nodes, and pods has all of their pods.
	namespaces map[string]*namespace
	pods       map[*price.Pod]*podState
	// onNode has those of them that are on each node, and following those that have no node, by the ID of their shape.
	onNode    map[string]map[*price.Pod]struct{}
	following map[string]*followers
	// keyUses counts, for each key, the labels in all those namespaces that have it.
	keyUses map[string]int
	// checked has the namespaces whose bindings reach admission.
	checked []string
}

type podState struct {
	avoids ledger.NodeLabels
	// shape is set for a pod without a node that asks for something which a quota on nodes counts. charged is set if it may land
	// on the nodes of such a quota, and pending if it has been released.
	shape            *ledger.Shape
	charged, pending bool
	node             string
	// bindings has the nodes of its bindings that have been admitted and may yet be stored.
	bindings []string
}

// New adds a Source to a manager. It goes by the price of a pod, so it must come after all other sources.
func New(m *manager.Manager, devices Devices) *Source {
	s := &Source{
		engine: m.Engine, kinds: newKinds(), namespaces: map[string]*namespace{}, pods: map[*price.Pod]*podState{},
		onNode: map[string]map[*price.Pod]struct{}{}, following: map[string]*followers{}, keyUses: map[string]int{},
	}
	s.Nodes, s.volumes = newNodes(m, s), newVolumes(m, s.volumeChanged)
	s.room = &room{kinds: s.kinds, devices: newFreeDevices(m, devices, s), pending: map[pendingPods]int{}}
	m.AddWebhook(contract.PathBind, s.admitBinding)
	m.Engine.AddSource(s)
	m.Engine.AddHandlers(engine.Handlers{
		PodDeleted:       func(tx *engine.Tx, p *price.Pod) { s.set(tx, p, nil) },
		NamespaceChanged: s.namespaceChanged,
		NamespaceDeleted: s.namespaceChanged,
		AddRules:         s.addRules,
		RulesInForce:     s.rulesInForce,
	})
	m.Engine.View(func(tx *engine.Tx) { tx.Ledger.SetNodes(s.room) })
	return s
}

// judge returns what there is to know about a pod now, or nil.
func (s *Source) judge(tx *engine.Tx, p *price.Pod) *podState {
	ns := s.namespaces[p.Namespace]
	if ns == nil {
		return nil
	}
	state, old := &podState{node: p.Node()}, s.pods[p]
	if p.Bound {
		if node := s.Nodes.byName[state.node]; node != nil {
			state.avoids = node.lacks(ns.labels)
		} else if old != nil {
			state.avoids = old.avoids // the node has gone, or the watch does not show it yet
		}
		return state
	}
	if cost := p.Priced(tx.Pods.SumWith(p, s, price.Part{})).Cost; ns.charges(cost, "") {
		state.avoids, state.shape = s.describe(tx, ns, p.Record)
		state.charged, state.pending = ns.charges(cost, state.avoids), !p.Object.Waiting && !p.Ended()
	}
	if old != nil {
		state.bindings = old.bindings
	}
	for _, node := range state.bindings {
		state.avoids = s.lackedBy(node, state.avoids)
	}
	return state
}

// lackedBy returns those of some labels that a node is known not to have.
func (s *Source) lackedBy(name string, labels ledger.NodeLabels) ledger.NodeLabels {
	if node := s.Nodes.byName[name]; node != nil {
		return node.lacks(labels)
	}
	return ""
}

// describe returns the labels that a pod without a node stays away from, and its shape.
func (s *Source) describe(tx *engine.Tx, ns *namespace, r *price.Record) (ledger.NodeLabels, *ledger.Shape) {
	n := needs{Constraints: []byte(constraintsIn(r)), Requests: charge.List(requestsOf(r.Object.Cost.Price))}
	n.Devices, n.Tied = s.room.devices.Needs(tx, r)
	if t := price.Detail[ties](r); t != nil {
		var allBound bool
		n.Volumes, allBound = s.volumes.affinitiesOf(r.Namespace, t.claims)
		n.Tied = n.Tied || t.toPods || !allBound
	}
	id := n.id()
	own := s.shape(id)
	if own.total().unjudged > 0 {
		s.room.devices.want(own)
	}
	described := &ledger.Shape{ID: id, Kinds: own.suitableKinds(), Pods: 1}
	switch {
	case r.IsMigrationTarget():
		// It cannot wait, and a full quota on other nodes must not stop a drain. Its binding is checked.
		return ns.labels, described
	case r.Receipt != nil && r.Receipt.Nodes != nil:
		ruledOut := slices.DeleteFunc(ns.labels.List(), func(label string) bool { return !own.filter.excludes(label) })
		return r.Receipt.Nodes.Avoids.Union(ledger.NewNodeLabels(ruledOut...)), described
	}
	return s.kinds.avoidedBy(own, ns.labels), described
}

// PlaceFuturePod returns the cost of a pod that does not exist yet, with where it could run.
func (s *Source) PlaceFuturePod(tx *engine.Tx, r *price.Record, cost ledger.Cost) ledger.Cost {
	if ns := s.namespaces[r.Namespace]; ns != nil && ns.charges(cost, "") {
		if cost.Scope.Avoids, cost.Shape = s.describe(tx, ns, r); !ns.charges(cost, cost.Scope.Avoids) {
			cost.Shape = nil
		}
	}
	return cost
}

// Read implements engine.PriceSource.
func (*Source) Read(pod *corev1.Pod, r *price.Record) {
	if !r.Bound {
		price.AddDetail(r, constraintsOf(pod))
		price.AddDetail(r, tiesOf(pod))
	}
}

// MayRaisePrice implements engine.PriceSource. A pod that has no gate cannot change where it may run.
func (*Source) MayRaisePrice(*price.Record) bool { return false }

// Applies implements engine.PriceSource. A pod is narrowed, and gets its receipt, with the removal of the gate.
func (s *Source) Applies(_ *engine.Tx, r *price.Record) bool {
	ns := s.namespaces[r.Namespace]
	return ns != nil && ns.charges(r.Object.Cost, "")
}

// Refresh implements engine.PriceSource.
func (s *Source) Refresh(tx *engine.Tx, pods []*price.Pod) []*price.Pod {
	for _, p := range pods {
		s.set(tx, p, s.judge(tx, p))
	}
	return pods
}

// Part implements engine.PriceSource.
func (s *Source) Part(_ *engine.Tx, p *price.Pod) (part price.Part) {
	state := s.pods[p]
	if state == nil {
		return part
	}
	part.Avoids = state.avoids
	if p.Receipt != nil && p.Receipt.Nodes != nil {
		part.GangNarrowing = p.Receipt.Nodes.Gang
	}
	if state.shape == nil || !p.Object.Waiting {
		return part
	}
	if state.charged {
		part.Shape = state.shape
	}
	if ns := s.namespaces[p.Namespace]; ns != nil && !ns.checksBindings {
		part.Unknown = "the API server does not send the bindings of its namespace to Berth yet"
	} else if s.following[state.shape.ID].shape.isUnjudged() {
		part.Unknown = "its selectors have not been tried on the devices of each node yet"
	}
	return part
}

// AddToReceipt implements engine.PriceSource.
func (s *Source) AddToReceipt(tx *engine.Tx, p *price.Pod, receipt *contract.Receipt) {
	if p.Receipt != nil {
		receipt.Nodes = p.Receipt.Nodes
	}
	if state := s.pods[p]; state != nil && state.shape != nil && p.Object.Waiting {
		release := tx.Ledger.Release(p.Object.ID)
		receipt.Nodes = &contract.Nodes{Avoids: release.Cost().Scope.Avoids}
		if narrowing, withGang := release.Narrowing(); withGang && narrowing != (ledger.Narrowing{}) {
			receipt.Nodes.Gang = &narrowing
		}
	}
}

// PriceDraft implements engine.PriceSource. A change to a stored pod leaves its nodes as they are.
func (s *Source) PriceDraft(_ context.Context, d *price.Draft) (part price.Part, _ error) {
	s.engine.View(func(tx *engine.Tx) {
		ns, stored := s.namespaces[d.Namespace], tx.Pods.Get(d.Object.ID)
		switch {
		case ns == nil:
		case d.Bound && s.Nodes.byName[d.Node()] != nil:
			part.Avoids = s.lackedBy(d.Node(), ns.labels)
		case stored != nil && stored.Object.Version.UID == d.Object.Version.UID && stored.Charged() && !stored.Object.Waiting && s.pods[stored] != nil:
			part.Avoids = s.pods[stored].avoids
		case !d.Bound:
			part.Avoids, _ = s.describe(tx, ns, d.Record)
		}
	})
	return part, nil
}
