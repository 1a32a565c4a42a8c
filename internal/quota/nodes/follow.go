package nodes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
)

// This file has a Source's pods priced again when the nodes change.

// followers is the pods of one shape.
type followers struct {
	shape *shape
	pods  map[*price.Pod]struct{}
	// reach is what their prices were last worked out from.
	reach string
}

// shape returns the shape with an ID, up to date.
func (s *Source) shape(id string) *shape {
	if f := s.following[id]; f != nil {
		return s.kinds.update(f.shape)
	}
	return s.kinds.shape(id)
}

// reachOf returns a text that changes when the kinds of node do that a shape may land on, or that are suitable for it.
func reachOf(s *shape) string {
	return fmt.Sprint(slices.Sorted(maps.Keys(s.counts)), s.suitableKinds(), s.isUnjudged())
}

// set replaces what is known about a pod, and may be given nil.
func (s *Source) set(tx *engine.Tx, p *price.Pod, now *podState) {
	if old := s.pods[p]; old != nil {
		delete(s.pods, p)
		if delete(s.onNode[old.node], p); len(s.onNode[old.node]) == 0 {
			delete(s.onNode, old.node)
		}
		if old.shape != nil {
			f := s.following[old.shape.ID]
			if delete(f.pods, p); len(f.pods) == 0 {
				delete(s.following, old.shape.ID)
			}
		}
		if old.pending {
			s.room.Releasing(*old.shape, ledger.Narrowing{}, -1)
		}
		if old.pending && (now == nil || !now.pending) {
			tx.Ledger.NodesChanged()
		}
	}
	if now == nil {
		return
	}
	s.pods[p] = now
	if now.node != "" {
		if s.onNode[now.node] == nil {
			s.onNode[now.node] = map[*price.Pod]struct{}{}
		}
		s.onNode[now.node][p] = struct{}{}
	}
	if now.shape != nil {
		if id := now.shape.ID; s.following[id] == nil {
			own := s.shape(id)
			s.following[id] = &followers{shape: own, pods: map[*price.Pod]struct{}{}, reach: reachOf(own)}
		}
		s.following[now.shape.ID].pods[p] = struct{}{}
	}
	if now.pending {
		s.room.Releasing(*now.shape, ledger.Narrowing{}, 1)
	}
}

func (s *Source) stateOf(node *Node) *nodeState {
	if node == nil {
		return nil
	}
	state := &nodeState{Node: node, kind: s.kinds.kindOf(node), held: maps.Clone(s.Nodes.held[node.object.Name])}
	if old := s.kinds.nodes[node.object.Name]; old != nil {
		state.hasDevices = old.hasDevices
	}
	return state
}

// heldChanged is called when the pods on a node hold something else than before.
func (s *Source) heldChanged(tx *engine.Tx, name string) {
	if s.kinds.nodes[name] != nil {
		s.kinds.change(name, func(n *nodeState) { n.held = maps.Clone(s.Nodes.held[name]) })
		tx.Ledger.NodesChanged()
	}
}

// nodeChanged is called when a node may take other pods than before. Either version may be nil.
func (s *Source) nodeChanged(tx *engine.Tx, name string, old, now *Node) {
	if len(s.kinds.keys) == 0 {
		return
	}
	before := slices.Sorted(maps.Keys(s.kinds.sizes))
	s.room.devices.forget(tx, name)
	s.kinds.set(name, s.stateOf(now))
	tx.Ledger.NodesChanged()

	var pods []*price.Pod
	if now != nil && (old == nil || s.kinds.kindOf(old) != s.kinds.kindOf(now)) {
		pods = slices.Collect(maps.Keys(s.onNode[name]))
	}
	sameKinds := slices.Equal(before, slices.Sorted(maps.Keys(s.kinds.sizes)))
	if !sameKinds {
		tx.Quotas.OutdateStatuses(nil) // they warn of a label that no node has
	}
	s.wantDevices()
	reprice(tx, append(pods, s.outdated(!sameKinds)...))
}

// outdated returns the pods whose shape reaches other kinds of node than when it was last called, or all pods with a shape.
func (s *Source) outdated(all bool) (pods []*price.Pod) {
	for _, f := range s.following {
		if reach := reachOf(s.kinds.update(f.shape)); reach != f.reach || all {
			f.reach, pods = reach, slices.AppendSeq(pods, maps.Keys(f.pods))
		}
	}
	return pods
}

// wantDevices has the devices of all those shapes counted again, on the nodes that have changed.
func (s *Source) wantDevices() {
	for _, f := range s.following {
		s.room.devices.want(f.shape)
	}
}

// volumeChanged is called when the volume of a claim is within reach of other nodes than before.
func (s *Source) volumeChanged(tx *engine.Tx, claim types.NamespacedName) {
	if s.namespaces[claim.Namespace] == nil {
		return
	}
	var pods []*price.Pod
	for _, p := range tx.Pods.In(claim.Namespace) {
		if t := price.Detail[ties](p.Record); t != nil && slices.Contains(t.claims, claim.Name) {
			pods = append(pods, p)
		}
	}
	reprice(tx, pods)
}

// reprice goes in a fixed order.
func reprice(tx *engine.Tx, pods []*price.Pod) {
	slices.SortFunc(pods, func(a, b *price.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, p := range pods {
		tx.Pods.Reprice(p)
	}
}
