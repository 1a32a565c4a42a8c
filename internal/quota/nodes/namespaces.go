package nodes

import (
	"maps"
	"slices"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
)

// A namespace has what the quotas on nodes count in it.
type namespace struct {
	labels ledger.NodeLabels
	keys   map[ledger.NodeLabels][]ledger.Key
	// checksBindings is set once its bindings are known to reach admission. No pod that those quotas charge is released before.
	checksBindings bool
}

// charges reports whether a cost counts in any quota on nodes, apart from those with some labels.
func (ns *namespace) charges(cost ledger.Cost, avoids ledger.NodeLabels) bool {
	total := cost.Total()
	counts := func(key ledger.Key) bool { return !total.Of(key).IsZero() || slices.Contains(cost.Unstated, key) }
	for label, keys := range ns.keys {
		if !avoids.Overlaps(label) && slices.ContainsFunc(keys, counts) {
			return true
		}
	}
	return false
}

func (s *Source) namespaceChanged(tx *engine.Tx, name string) {
	keys, old := tx.Ledger.KeysByNodes(name), s.namespaces[name]
	switch {
	case old == nil && keys == nil, old != nil && maps.EqualFunc(old.keys, keys, slices.Equal):
		return
	case keys == nil:
		delete(s.namespaces, name)
	default:
		ns := &namespace{keys: keys}
		for label := range keys {
			ns.labels = ns.labels.Union(label)
		}
		// A new leader finds the rules of the last one.
		ns.checksBindings = tx.Phase() == engine.Syncing || old != nil && old.checksBindings || slices.Contains(s.checked, name)
		s.namespaces[name] = ns
	}
	if old == nil || keys == nil {
		tx.RulesChanged()
	}
	pods := slices.Collect(maps.Values(tx.Pods.In(name)))
	if s.followKeys(tx, old, s.namespaces[name]) {
		pods = append(pods, s.outdated(true)...)
	}
	reprice(tx, pods)
}

// followKeys sorts the nodes anew if the quotas select by other keys after a change to a namespace, and reports whether they do.
func (s *Source) followKeys(tx *engine.Tx, old, now *namespace) bool {
	for ns, delta := range map[*namespace]int{old: -1, now: 1} {
		if ns == nil {
			continue
		}
		for _, label := range ns.labels.List() {
			s.keyUses[keyOf(label)] += delta
		}
	}
	maps.DeleteFunc(s.keyUses, func(_ string, uses int) bool { return uses == 0 })
	keys := slices.Sorted(maps.Keys(s.keyUses))
	if slices.Equal(keys, s.kinds.keys) {
		return false
	}
	s.room.devices.forget(tx, "")
	if s.kinds.reset(keys); len(keys) > 0 {
		for name, node := range s.Nodes.byName {
			s.kinds.set(name, s.stateOf(node))
		}
	}
	return true
}

func (s *Source) addRules(_ *engine.Tx, rules *contract.Rules) {
	rules.Bindings = slices.AppendSeq(rules.Bindings, maps.Keys(s.namespaces))
}

func (s *Source) rulesInForce(tx *engine.Tx, rules contract.Rules) {
	s.checked = rules.Bindings
	var pods []*price.Pod
	for _, name := range rules.Bindings {
		if ns := s.namespaces[name]; ns != nil && !ns.checksBindings {
			ns.checksBindings, pods = true, slices.AppendSeq(pods, maps.Values(tx.Pods.In(name)))
		}
	}
	reprice(tx, pods)
}

// Labels returns the labels that some node has, among those with a key that a quota selects by.
func (s *Source) Labels(*engine.Tx) ledger.NodeLabels {
	var labels []string
	for kind := range s.kinds.sizes {
		labels = append(labels, kind.List()...)
	}
	return ledger.NewNodeLabels(labels...)
}

// HasLabel reports whether any node has a label, with whichever key.
func (s *Source) HasLabel(_ *engine.Tx, label ledger.NodeLabels) bool {
	for _, node := range s.Nodes.byName {
		if node.hasAnyOf(label) {
			return true
		}
	}
	return false
}
