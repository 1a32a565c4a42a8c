// Package nodes follows what the nodes offer and what their pods hold. That serves three ends:
//
//   - No work is evicted for a pod that could not be scheduled anyway: see placement.
//   - A quota with a nodeSelector covers only the pods that may run on its nodes, and a pod that does not fit there is
//     released for other nodes if they have room: see Source.
//   - A claim is priced only for the nodes that its pod may go to: see Nodes.Allowed.
package nodes

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/watch"
)

// A Node is what is kept of a node.
type Node struct {
	// object has only the name, the labels and the taints.
	object *corev1.Node
	// allocatable is by the keys of a pod's price.
	allocatable ledger.Amounts
	// resources leaves out those with no amount: a node lists every size of huge pages that it could have.
	resources []corev1.ResourceName
}

// ReadNode needs no lock.
func ReadNode(full *corev1.Node) *Node {
	n := &Node{
		object:      &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: full.Name, Labels: full.Labels}, Spec: corev1.NodeSpec{Taints: full.Spec.Taints}},
		allocatable: ledger.Amounts{},
	}
	if full.Spec.Unschedulable {
		n.object.Spec.Taints = append(slices.Clip(full.Spec.Taints), corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	names := sets.New[corev1.ResourceName]()
	for _, list := range []corev1.ResourceList{full.Status.Capacity, full.Status.Allocatable} {
		for name, amount := range list {
			if amount.Sign() > 0 {
				names.Insert(name)
			}
		}
	}
	n.resources = sets.List(names)
	for name, amount := range full.Status.Allocatable {
		if name != corev1.ResourcePods {
			name = corev1.DefaultResourceRequestsPrefix + name
		}
		n.allocatable.Raise(ledger.Key(name), charge.Amount(amount))
	}
	return n
}

// hasAnyOf reports whether the node has one of some labels.
func (n *Node) hasAnyOf(labels ledger.NodeLabels) bool { return n.lacks(labels) != labels }

// lacks returns those of some labels that the node does not have.
func (n *Node) lacks(labels ledger.NodeLabels) ledger.NodeLabels {
	return ledger.NewNodeLabels(slices.DeleteFunc(labels.List(), func(label string) bool {
		key, value, _ := strings.Cut(label, "=")
		own, has := n.object.Labels[key]
		return has && own == value
	})...)
}

// takesSamePods reports whether two versions of a node, which may be nil, differ in nothing that the scheduler goes by.
func (n *Node) takesSamePods(other *Node) bool {
	sameTaint := func(a, b corev1.Taint) bool { return a.MatchTaint(&b) && a.Value == b.Value }
	return n != nil && other != nil && maps.Equal(n.object.Labels, other.object.Labels) && maps.Equal(n.allocatable, other.allocatable) &&
		slices.EqualFunc(n.object.Spec.Taints, other.object.Spec.Taints, sameTaint)
}

// requestsOf returns the part of a pod's ordinary price that it takes from its node.
func requestsOf(ordinary ledger.Price) ledger.Price {
	return slices.DeleteFunc(slices.Clone(ordinary), func(c ledger.Charge) bool { return !isOnNode(c.Key) })
}

// isOnNode reports whether a key of a pod's ordinary price is one that the pod takes from its node.
func isOnNode(key ledger.Key) bool {
	return key == ledger.Key(corev1.ResourcePods) || strings.HasPrefix(string(key), corev1.DefaultResourceRequestsPrefix)
}

// Nodes follows the nodes.
type Nodes struct {
	byName map[string]*Node
	// held sums the requests of the pods on each node.
	held map[string]ledger.Amounts
	// counts has how many nodes have each resource, and offered has its keys.
	counts  map[corev1.ResourceName]int
	offered sets.Set[corev1.ResourceName]
	// source is told of every change, and so is changed, the callback set by OnChange.
	source  *Source
	changed func()
}

// newNodes adds the watch of nodes to a manager, and has the ledger ask about placement before it evicts.
func newNodes(m *manager.Manager, source *Source) *Nodes {
	n := &Nodes{byName: map[string]*Node{}, held: map[string]ledger.Amounts{}, counts: map[corev1.ResourceName]int{}, source: source, changed: func() {}}
	m.AddWatches(watch.Builtin(corev1.SchemeGroupVersion.WithResource("nodes"), &corev1.Node{}, watch.Handler[*corev1.Node, *Node]{
		Read: ReadNode, Set: n.Set, Delete: func(tx *engine.Tx, name types.NamespacedName, _ *Node) { n.Set(tx, name, nil) },
	}))
	m.Engine.AddHandlers(engine.Handlers{
		PodChanged: func(tx *engine.Tx, p *price.Pod, old *price.Record) { n.move(tx, old, p.Record) },
		PodDeleted: func(tx *engine.Tx, p *price.Pod) { n.move(tx, p.Record, nil) },
	})
	// The ledger calls this under the lock, and an engine has only the one Tx.
	m.Engine.View(func(tx *engine.Tx) {
		tx.Ledger.SetPlacement(func() ledger.Placement { return newPlacement(n, tx.Pods) })
	})
	return n
}

// Offered returns the resources that some node has. The result may be used without the lock.
func (n *Nodes) Offered(*engine.Tx) sets.Set[corev1.ResourceName] { return n.offered }

// Set takes in a new version of a node, or nil for one that is gone.
func (n *Nodes) Set(tx *engine.Tx, name types.NamespacedName, node *Node) {
	var before, now []corev1.ResourceName
	old := n.byName[name.Name]
	if old != nil {
		before = old.resources
	}
	delete(n.byName, name.Name)
	if node != nil {
		n.byName[name.Name], now = node, node.resources
	}
	if !old.takesSamePods(node) {
		n.source.nodeChanged(tx, name.Name, old, node)
		n.changed()
	}
	if slices.Equal(before, now) {
		return
	}
	for _, resource := range now {
		n.counts[resource]++
	}
	for _, resource := range before {
		n.counts[resource]--
	}
	maps.DeleteFunc(n.counts, func(_ corev1.ResourceName, count int) bool { return count == 0 })
	if offered := sets.KeySet(n.counts); !offered.Equal(n.offered) {
		n.offered = offered
		tx.Quotas.OutdateStatuses(nil)
	}
}

// holdings returns the node on which a version of a pod, which may be nil, holds anything, and its ordinary price.
func holdings(r *price.Record) (node string, held ledger.Price) {
	if r == nil || !r.Bound || r.Finished {
		return "", nil
	}
	return r.Node(), r.Object.Cost.Price
}

// move follows a pod from one version to the next.
func (n *Nodes) move(tx *engine.Tx, old, now *price.Record) {
	from, before := holdings(old)
	to, after := holdings(now)
	if from == to && slices.Equal(before, after) {
		return
	}
	addOn(n.held, to, after)
	for _, charge := range before {
		if rest := n.held[from][charge.Key].Minus(charge.Amount); rest.IsZero() {
			delete(n.held[from], charge.Key)
		} else {
			n.held[from][charge.Key] = rest
		}
	}
	if len(n.held[from]) == 0 {
		delete(n.held, from)
	}
	n.source.heldChanged(tx, from)
	n.source.heldChanged(tx, to)
}

// addOn adds a pod's requests to the sum of a node.
func addOn(sums map[string]ledger.Amounts, node string, price ledger.Price) {
	for _, charge := range price {
		if isOnNode(charge.Key) {
			if sums[node] == nil {
				sums[node] = ledger.Amounts{}
			}
			sums[node].Add(charge.Key, charge.Amount)
		}
	}
}
