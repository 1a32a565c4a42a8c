package device

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// A NodeGroup is the nodes that are unsuitable for one reason.
type NodeGroup struct {
	Reason string   `json:"reason"`
	Nodes  []string `json:"nodes"`
}

// A reach finds the things that a node has access to.
type reach[T any] struct {
	named map[string][]T
	// selected has the rest by their selector, which is nil for all nodes.
	selected []selection[T]
}

type selection[T any] struct {
	source   *corev1.NodeSelector
	selector *nodeaffinity.LazyErrorNodeSelector
	items    []T
}

func (r *reach[T]) put(node string, selector *corev1.NodeSelector, item T) {
	if node != "" {
		if r.named == nil {
			r.named = map[string][]T{}
		}
		r.named[node] = append(r.named[node], item)
		return
	}
	if n := len(r.selected); n == 0 || r.selected[n-1].source != selector {
		r.selected = append(r.selected, selection[T]{source: selector})
		if selector != nil {
			r.selected[n].selector = nodeaffinity.NewLazyErrorNodeSelector(selector)
		}
	}
	last := &r.selected[len(r.selected)-1]
	last.items = append(last.items, item)
}

func (r *reach[T]) putDevice(d *device, item T) {
	r.put(d.node(), cmp.Or(d.slice.Spec.NodeSelector, d.NodeSelector), item)
}

func (r *reach[T]) from(node *corev1.Node) []T {
	items := slices.Clip(r.named[node.Name])
	for _, s := range r.selected {
		if s.selector == nil || selects(s.selector, node) {
			items = append(items, s.items...)
		}
	}
	return items
}

func selects(selector *nodeaffinity.LazyErrorNodeSelector, node *corev1.Node) bool {
	matches, _ := selector.Match(node) // one that is not valid selects nothing
	return matches
}

// A survey holds what trying one node after another needs.
type survey struct {
	*Catalog
	pod      *corev1.Pod
	affinity nodeaffinity.RequiredNodeAffinity
	needs    []Need
	demands  []demand
	held     *holdings
	near     reach[*pool]
	devices  map[*sieve]*reach[sifted]
}

// A finding is what came of one node.
type finding struct {
	// reason is empty if the node is suitable.
	reason string
	// fatal is the allocator's error, if it would make the scheduler give up on all nodes.
	fatal string
	most  map[*sieve]int
}

// tryNodes gives the verdict, and the last step of each funnel.
func (c *Catalog) tryNodes(ctx context.Context, q Question, demands []demand, held *holdings, result *Diagnosis) (aborted bool) {
	s := &survey{Catalog: c, pod: q.Pod, affinity: nodeaffinity.GetRequiredNodeAffinity(q.Pod), needs: result.Claims, demands: demands, held: held}
	s.index()
	nodes := slices.SortedFunc(slices.Values(q.Nodes), byName)
	findings := make([]finding, len(nodes))
	inParallel(ctx, len(nodes), func(i int) { findings[i] = s.try(ctx, nodes[i]) })

	most, groups := map[*sieve]int{}, map[string][]string{}
	result.Verdict, result.Message = DoesNotFit, "no node that the pod may run on can meet all its requests together"
	for i, f := range findings {
		for sieve, n := range f.most {
			most[sieve] = max(most[sieve], n)
		}
		if groups[f.reason] = append(groups[f.reason], nodes[i].Name); f.fatal != "" && !aborted {
			aborted, result.Message = true, givesUp+f.fatal
		}
	}
	for sieve := range s.devices {
		sieve.addLastStep(most[sieve])
	}
	if suitable := groups[""]; len(suitable) > 0 && !aborted {
		result.Verdict, result.Message = Fits, fmt.Sprintf("fits on %d of %d nodes", len(suitable), len(nodes))
	}
	result.SuitableNodes = groups[""]
	delete(groups, "")
	for _, reason := range slices.Sorted(maps.Keys(groups)) {
		result.UnsuitableNodes = append(result.UnsuitableNodes, NodeGroup{reason, groups[reason]})
	}
	slices.SortStableFunc(result.UnsuitableNodes, func(a, b NodeGroup) int { return len(b.Nodes) - len(a.Nodes) })
	return aborted
}

func (s *survey) index() {
	for _, p := range s.pools {
		for _, slice := range slices.Concat(p.current, p.stale) {
			if spec := slice.Spec; spec.PerDeviceNodeSelection == nil {
				s.near.put(ptr.Deref(spec.NodeName, ""), spec.NodeSelector, p)
				continue
			}
			for i := range slice.devices {
				s.near.putDevice(&slice.devices[i], p)
			}
		}
	}
	s.devices = map[*sieve]*reach[sifted]{}
	for _, d := range s.demands {
		for _, sieve := range d.sieves {
			s.devices[sieve] = &reach[sifted]{}
			for _, device := range sieve.devices {
				s.devices[sieve].putDevice(device.device, device)
			}
		}
	}
}

func (s *survey) try(ctx context.Context, node *corev1.Node) finding {
	f := finding{most: map[*sieve]int{}}
	pools := slices.Compact(slices.SortedFunc(slices.Values(s.near.from(node)), (*pool).compare))
	// The allocator is spared only where it is sure to find nothing and to meet no error.
	sure := !slices.ContainsFunc(pools, func(p *pool) bool { return len(p.stale) > 0 || !p.complete() })
	var short, apart, failing string
	for _, d := range s.demands {
		if d.need.byPlugin(d.sieves[0].Request, node) {
			continue
		}
		var (
			step             *Step
			enough, together bool
		)
		for _, sieve := range d.sieves {
			devices := s.devices[sieve].from(node)
			if sure = sure && !sieve.all(); failing == "" && slices.ContainsFunc(devices, func(d sifted) bool { return d.fatal }) {
				sure, failing = false, d.label(sieve)+": it has a device on which the request cannot be evaluated"
			}
			step, f.most[sieve] = sieve.shortfall(devices), sieve.together(devices)
			enough, together = enough || step == nil, together || f.most[sieve] >= sieve.need()
		}
		switch last := d.sieves[len(d.sieves)-1]; {
		case !enough:
			short = cmp.Or(short, d.label(last)+": it has "+last.tooFew()+" "+step.Description)
		case !together && last.all():
			apart = cmp.Or(apart, d.label(last)+": not all that match can be had")
		case !together:
			apart = cmp.Or(apart, d.label(last)+": too few of its devices meet the constraints")
		}
	}
	if f.reason = s.excluded(node); f.reason != "" {
		return f
	}
	if f.reason = short; short != "" && sure {
		return f
	}
	var published []*resourceapi.ResourceSlice
	for _, p := range pools {
		for _, slice := range slices.Concat(p.current, p.stale) {
			published = append(published, slice.ResourceSlice)
		}
	}
	claims := s.unallocated(node)
	switch results, err := allocate(ctx, s.byName, s.held.state, published, node, claims); {
	case errors.Is(err, structured.ErrFailedAllocationOnNode):
		f.reason = Brief(err.Error())
	case err != nil:
		f.fatal = Brief(err.Error())
		f.reason = cmp.Or(failing, f.fatal)
	case len(results) == len(claims):
		f.reason = ""
	default:
		f.reason = cmp.Or(short, apart, "its devices meet each request alone, but not all together")
	}
	return f
}

// excluded says why the scheduler would not look at a node's devices at all.
func (s *survey) excluded(node *corev1.Node) string {
	if matches, _ := s.affinity.Match(node); !matches {
		return "the pod's node selector or affinity rules it out"
	}
	if taint, found := schedulinghelper.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, s.pod.Spec.Tolerations,
		func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }, true); found {
		return "the pod does not tolerate its taint " + taint.ToString()
	}
	for _, need := range s.needs {
		if a := need.Object.Status.Allocation; a != nil && a.NodeSelector != nil && !selects(nodeaffinity.NewLazyErrorNodeSelector(a.NodeSelector), node) {
			return Label(need.Name) + " has its devices elsewhere"
		}
	}
	return ""
}

// byPlugin reports whether a device plugin serves a request on a node, in which case no claim is made for it.
func (n *Need) byPlugin(request string, node *corev1.Node) bool {
	return n.Name == ExtendedUse && !node.Status.Allocatable.Name(corev1.ResourceName(request), "").IsZero()
}

// unallocated returns the claims that the scheduler would allocate on a node.
func (s *survey) unallocated(node *corev1.Node) (claims []*resourceapi.ResourceClaim) {
	for _, need := range s.needs {
		claim := need.Object
		if need.Name == ExtendedUse && claim.Status.Allocation == nil {
			claim = claim.DeepCopy()
			claim.Spec.Devices.Requests = slices.DeleteFunc(claim.Spec.Devices.Requests, func(r resourceapi.DeviceRequest) bool {
				return need.byPlugin(r.Name, node)
			})
		}
		if claim.Status.Allocation == nil {
			claims = append(claims, claim)
		}
	}
	return claims
}
