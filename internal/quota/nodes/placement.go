package nodes

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
)

// A placement implements ledger.Placement. It looks at allocatable resources, node selectors, required node affinity and
// taints. The scheduler knows more, such as affinity between pods, volumes and DRA devices.
type placement struct {
	nodes *Nodes
	pods  *engine.Pods
	// shapes has those of the waiting pods that have been asked about. batches has each workload's, by its first pod.
	shapes  map[shapeKey]*freeNodes
	batches map[ledger.ID][]batch
}

// freeNodes has the nodes for the pods that ask the same of a node.
type freeNodes struct {
	requests ledger.Price
	// kindExists is set if some node is selected and has each of the resources. If none has, an autoscaler may make one.
	kindExists bool
	// allowed has the nodes that could take such a pod if they were empty, and withRoom those that can now.
	allowed  map[string]bool
	withRoom []string
}

type shapeKey struct {
	constraints, requests string
	avoids                ledger.NodeLabels
}

// A batch is some pods of one shape.
type batch struct {
	*freeNodes
	pods int
}

func newPlacement(n *Nodes, pods *engine.Pods) *placement {
	return &placement{nodes: n, pods: pods, shapes: map[shapeKey]*freeNodes{}, batches: map[ledger.ID][]batch{}}
}

func (p *placement) nodesFor(r *price.Record, avoids ledger.NodeLabels) *freeNodes {
	requests := requestsOf(r.Object.Cost.Price)
	key := shapeKey{constraintsIn(r), fmt.Sprint(requests), avoids}
	if p.shapes[key] != nil {
		return p.shapes[key]
	}
	s, filter := &freeNodes{requests: requests, allowed: map[string]bool{}}, filterOf(key.constraints)
	for name, node := range p.nodes.byName {
		if !filter.Selects(node.object) || node.hasAnyOf(avoids) || slices.ContainsFunc(requests, func(c ledger.Charge) bool { return node.allocatable[c.Key].IsZero() }) {
			continue
		}
		s.kindExists = true
		if filter.Tolerates(node.object) && fitIn(requests, node.allocatable, nil, nil, nil) > 0 {
			s.allowed[name] = true
			if fitIn(requests, node.allocatable, p.nodes.held[name], nil, nil) > 0 {
				s.withRoom = append(s.withRoom, name)
			}
		}
	}
	p.shapes[key] = s
	return s
}

// fitIn returns how many pods with some requests fit on a node, given what its pods hold, what some of those free, and what new ones take.
func fitIn(requests ledger.Price, allocatable, held, freed, taken ledger.Amounts) int {
	fit := float64(math.MaxInt32)
	for _, c := range requests {
		free := allocatable[c.Key].Plus(freed[c.Key]).Minus(held[c.Key].Plus(taken[c.Key]))
		fit = min(fit, math.Floor(free.ShareOf(c.Amount)+1e-9))
	}
	return int(fit)
}

// batchesOf returns a workload's pods by shape, those with the fewest nodes to choose from first.
func (p *placement) batchesOf(w ledger.Workload) []batch {
	if len(w.Pods) == 0 {
		return nil
	}
	if known, found := p.batches[w.Pods[0]]; found {
		return known
	}
	var batches []batch
	for _, id := range w.Pods {
		pod := p.pods.Get(id)
		if pod == nil {
			continue
		}
		s := p.nodesFor(pod.Record, w.Avoids)
		if i := slices.IndexFunc(batches, func(b batch) bool { return b.freeNodes == s }); i >= 0 {
			batches[i].pods++
		} else {
			batches = append(batches, batch{s, 1})
		}
	}
	slices.SortStableFunc(batches, func(a, b batch) int {
		return cmp.Or(cmp.Compare(len(a.allowed), len(b.allowed)), cmp.Compare(len(a.withRoom), len(b.withRoom)))
	})
	p.batches[w.Pods[0]] = batches
	return batches
}

// Unplaced implements ledger.Placement.
func (p *placement) Unplaced(workloads []ledger.Workload, gone []ledger.ID) (unplaced int) {
	freed, taken := map[string]ledger.Amounts{}, map[string]ledger.Amounts{}
	for _, id := range gone {
		if pod := p.pods.Get(id); pod != nil {
			node, held := holdings(pod.Record)
			addOn(freed, node, held)
		}
	}
	for _, w := range workloads {
		unplaced = 0
		for _, b := range p.batchesOf(w) {
			if b.kindExists {
				unplaced += p.place(b, freed, taken)
			}
		}
	}
	return unplaced
}

// place fills the nodes with the least room first, so that the others stay for larger pods. It returns how many pods are left.
func (p *placement) place(b batch, freed, taken map[string]ledger.Amounts) (left int) {
	fit := map[string]int{}
	for _, name := range slices.AppendSeq(slices.Clip(b.withRoom), maps.Keys(freed)) {
		if b.allowed[name] {
			fit[name] = fitIn(b.requests, p.nodes.byName[name].allocatable, p.nodes.held[name], freed[name], taken[name])
		}
	}
	left = b.pods
	for _, name := range slices.SortedFunc(maps.Keys(fit), func(a, b string) int { return cmp.Or(cmp.Compare(fit[a], fit[b]), cmp.Compare(a, b)) }) {
		placed := min(fit[name], left)
		addOn(taken, name, b.requests.Times(placed))
		left -= placed
	}
	return left
}

// UsefulNode implements ledger.Placement.
func (p *placement) UsefulNode(id ledger.ID, w ledger.Workload) string {
	pod := p.pods.Get(id)
	if pod == nil || !slices.ContainsFunc(p.batchesOf(w), func(b batch) bool { return b.allowed[pod.Node()] }) {
		return ""
	}
	return pod.Node()
}
