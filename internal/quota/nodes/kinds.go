package nodes

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/lru"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// keptShapes is how many shapes are remembered beside those that pods have.
const keptShapes = 4096

// A nodeState is a node at one moment. It never changes.
type nodeState struct {
	*Node
	// kind has its labels with the keys that quotas select by.
	kind ledger.NodeLabels
	held ledger.Amounts
	// devices has how many more times the node's devices could serve some requests, as far as that has been counted.
	devices map[deviceKey]int
	// hasDevices says whether they could if none were allocated. It stands until they are counted again.
	hasDevices map[deviceKey]bool
}

// kinds sorts the nodes by the labels that quotas select by, and keeps each shape's sums over the nodes of each kind.
//
// A shape is brought up to date only when it is asked about, from a log of the latest changes. So neither a change nor a
// question takes longer on a larger cluster.
type kinds struct {
	// keys is in order. While it is empty, nothing else is kept.
	keys  []string
	nodes map[string]*nodeState
	// sizes counts the nodes of each kind.
	sizes map[ledger.NodeLabels]int
	// log has the changes that lead up to version.
	log     []nodeChange
	version int
	shapes  *lru.Cache
}

// A nodeChange has nil for a node that does not exist.
type nodeChange struct{ before, after *nodeState }

func newKinds() *kinds {
	return &kinds{nodes: map[string]*nodeState{}, sizes: map[ledger.NodeLabels]int{}, shapes: lru.New(keptShapes)}
}

// reset starts again with other keys, and with no nodes.
func (k *kinds) reset(keys []string) {
	clear(k.nodes)
	clear(k.sizes)
	k.keys, k.log = keys, nil
	k.version++
}

func (k *kinds) kindOf(node *Node) ledger.NodeLabels {
	var labels []string
	for _, key := range k.keys {
		if value, has := node.object.Labels[key]; has {
			labels = append(labels, key+"="+value)
		}
	}
	return ledger.NewNodeLabels(labels...)
}

// set replaces the state of a node, and is given nil for one that is gone.
func (k *kinds) set(name string, now *nodeState) {
	old := k.nodes[name]
	if old != nil {
		delete(k.nodes, name)
		if k.sizes[old.kind]--; k.sizes[old.kind] == 0 {
			delete(k.sizes, old.kind)
		}
	}
	if now != nil {
		k.nodes[name] = now
		k.sizes[now.kind]++
	}
	// A shape that is further behind than there are nodes is quicker to count again.
	if keep := len(k.nodes); len(k.log) > 2*keep {
		k.log = slices.Clone(k.log[len(k.log)-keep:])
	}
	k.log = append(k.log, nodeChange{old, now})
	k.version++
}

// change sets the state of a node that exists to a changed copy.
func (k *kinds) change(name string, change func(*nodeState)) {
	if old := k.nodes[name]; old != nil {
		now := *old
		change(&now)
		k.set(name, &now)
	}
}

// shape returns the shape with an ID, up to date.
func (k *kinds) shape(id string) *shape {
	known, found := k.shapes.Get(id)
	if !found {
		known = newShape(id)
		k.shapes.Add(id, known)
	}
	return k.update(known.(*shape))
}

func (k *kinds) update(s *shape) *shape {
	if behind := k.version - s.version; s.counts == nil || behind > len(k.log) {
		s.counts = map[ledger.NodeLabels]nodeCounts{}
		for _, n := range k.nodes {
			s.count(n, 1)
		}
	} else {
		for _, change := range k.log[len(k.log)-behind:] {
			s.count(change.before, -1)
			s.count(change.after, 1)
		}
	}
	s.version = k.version
	return s
}

// exists reports whether any node has a label.
func (k *kinds) exists(label string) bool {
	for kind := range maps.Keys(k.sizes) {
		if kind.Has(label) {
			return true
		}
	}
	return false
}

// avoidedBy returns those of some labels that a pod without a node stays away from. While no node has a label, an autoscaler
// may add one that the pod tolerates, so only its selector and affinity count.
func (k *kinds) avoidedBy(s *shape, labels ledger.NodeLabels) ledger.NodeLabels {
	return ledger.NewNodeLabels(slices.DeleteFunc(labels.List(), func(label string) bool {
		return !s.filter.excludes(label) && (!k.exists(label) || s.mayLandOn(label))
	})...)
}

func keyOf(label string) string {
	key, _, _ := strings.Cut(label, "=")
	return key
}
