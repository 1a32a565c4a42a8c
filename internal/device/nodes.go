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
	// most is nil for a node that the pod may not run on.
	most map[*sieve]int
}

// tryNodes gives the verdict, and the last step of each funnel.
func (c *Catalog) tryNodes(ctx context.Context, q Question, demands []demand, held *holdings, result *Diagnosis) (aborted bool) {
	s := &survey{Catalog: c, pod: q.Pod, affinity: nodeaffinity.GetRequiredNodeAffinity(q.Pod), needs: result.Claims, demands: demands, held: held}
	s.index()
	nodes := slices.SortedFunc(slices.Values(q.Nodes), byName)
	findings := make([]finding, len(nodes))
	inParallel(ctx, len(nodes), func(i int) { findings[i] = s.try(ctx, nodes[i]) })

	if ctx.Err() != nil {
		result.Message = tooSlow
		return false
	}

	most, groups := map[*sieve]int{}, map[string][]string{}
	result.Verdict, result.Message = DoesNotFit, "no node that the pod may run on has "+s.whole()
	for i, f := range findings {
		for sieve, n := range f.most {
			most[sieve] = max(most[sieve], n)
		}
		if groups[f.reason] = append(groups[f.reason], nodes[i].Name); f.fatal != "" && !aborted {
			aborted, result.Message = true, givesUp+f.fatal
		}
	}
	excluded := slices.ContainsFunc(findings, func(f finding) bool { return f.most == nil })
	for sieve := range s.devices {
		sieve.addLastStep(most[sieve], excluded)
	}
	if suitable := groups[""]; len(suitable) > 0 && !aborted {
		result.Verdict, result.Message, result.SuitableNodes = Fits, fmt.Sprintf("fits on %d of %d nodes", len(suitable), len(nodes)), suitable
	}
	delete(groups, "")
	for _, reason := range slices.Sorted(maps.Keys(groups)) {
		result.UnsuitableNodes = append(result.UnsuitableNodes, NodeGroup{reason, groups[reason]})
	}
	slices.SortStableFunc(result.UnsuitableNodes, func(a, b NodeGroup) int { return len(b.Nodes) - len(a.Nodes) })
	return aborted
}

func (s *survey) index() {
	for _, p := range s.pools {
		for _, slice := range p.all() {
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
	if reason := s.excluded(node); reason != "" {
		return finding{reason: reason}
	}
	f := finding{most: map[*sieve]int{}}
	pools := slices.Compact(slices.SortedFunc(slices.Values(s.near.from(node)), (*pool).compare))
	// The allocator is spared only where it is sure to find nothing and to meet no error.
	sure := !slices.ContainsFunc(pools, func(p *pool) bool { return len(p.stale) > 0 || !p.complete() })
	var short, apart, failing string
	for _, d := range s.demands {
		first := d.sieves[0]
		if has := d.need.fromPlugin(first.Request, node); has > 0 {
			if has < int64(first.need()) {
				f.reason = cmp.Or(f.reason, fmt.Sprintf("%s: its device plugin has only %d", d.label(first), has))
			}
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
	if f.reason != "" {
		return f
	}
	if f.reason = short; short != "" && sure {
		return f
	}
	var published []*resourceapi.ResourceSlice
	for _, p := range pools {
		for _, slice := range p.all() {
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
		f.reason = cmp.Or(short, apart, "it does not have "+s.whole())
	}
	return f
}

// whole names what a node lacks that has enough devices for each request, taken one by one.
func (s *survey) whole() string {
	text := "enough devices that can be had at once"
	if len(s.demands) > 1 {
		text = "devices for all requests at once"
	}
	for _, need := range s.needs {
		if need.Object.Status.Allocation == nil {
			text += spellConstraints(need.Object.Spec.Devices.Constraints)
		}
	}
	return text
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

// fromPlugin returns how much a node's device plugin has for a request. If it has any, no claim is made.
func (n *Need) fromPlugin(request string, node *corev1.Node) int64 {
	if n.Name != ExtendedUse {
		return 0
	}
	return node.Status.Allocatable.Name(corev1.ResourceName(request), "").Value()
}

// unallocated returns the claims that the scheduler would allocate on a node.
func (s *survey) unallocated(node *corev1.Node) (claims []*resourceapi.ResourceClaim) {
	for _, need := range s.needs {
		claim := need.Object
		if need.Name == ExtendedUse && claim.Status.Allocation == nil {
			claim = claim.DeepCopy()
			claim.Spec.Devices.Requests = slices.DeleteFunc(claim.Spec.Devices.Requests, func(r resourceapi.DeviceRequest) bool {
				return need.fromPlugin(r.Name, node) > 0
			})
		}
		if claim.Status.Allocation == nil {
			claims = append(claims, claim)
		}
	}
	return claims
}
