package diagnosis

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

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/inventory"
)

// A NodeGroup is the nodes that are unsuitable for one reason.
type NodeGroup struct {
	Reason string   `json:"reason"`
	Nodes  []string `json:"nodes"`
}

// A nodeSearch tries the pod on one node after another.
type nodeSearch struct {
	*device.Catalog
	pod         *corev1.Pod
	affinity    nodeaffinity.RequiredNodeAffinity
	claims      []Claim
	pending     []pendingRequest
	allocations *inventory.Allocations
	poolsByNode nodeIndex[*device.Pool]
	devices     map[*filter]*nodeIndex[filteredDevice]
}

// A nodeResult is what came of one node.
type nodeResult struct {
	// reason is empty if the node is suitable.
	reason string
	// fatal is the allocator's error, if it would make the scheduler give up on all nodes.
	fatal string
	// most is nil for a node that the pod may not run on.
	most map[*filter]int
}

// tryNodes gives the verdict, and the last step of each filter.
func tryNodes(ctx context.Context, c *device.Catalog, in Input, pending []pendingRequest, allocations *inventory.Allocations,
	result *Result,
) (aborted bool) {
	s := &nodeSearch{
		Catalog: c, pod: in.Pod, affinity: nodeaffinity.GetRequiredNodeAffinity(in.Pod),
		claims: result.Claims, pending: pending, allocations: allocations,
	}
	s.index()
	nodes := slices.SortedFunc(slices.Values(in.Nodes), func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	results := make([]nodeResult, len(nodes))
	inParallel(ctx, len(nodes), func(i int) { results[i] = s.try(ctx, nodes[i]) })

	if ctx.Err() != nil {
		result.Message = tooSlow
		return false
	}

	most, nodesByReason := map[*filter]int{}, map[string][]string{}
	result.Verdict, result.Message = DoesNotFit, "no node that the pod may run on has "+s.describeAllRequests()
	for i, f := range results {
		for filter, n := range f.most {
			most[filter] = max(most[filter], n)
		}
		nodesByReason[f.reason] = append(nodesByReason[f.reason], nodes[i].Name)
		if f.fatal != "" && !aborted {
			aborted, result.Message = true, schedulerGivesUp+f.fatal
		}
	}
	excluded := slices.ContainsFunc(results, func(f nodeResult) bool { return f.most == nil })
	for filter := range s.devices {
		filter.addLastStep(most[filter], excluded)
	}
	if suitable := nodesByReason[""]; len(suitable) > 0 && !aborted {
		result.Verdict, result.SuitableNodes = Fits, suitable
		result.Message = fmt.Sprintf("fits on %d of %d nodes", len(suitable), len(nodes))
	}
	delete(nodesByReason, "")
	for _, reason := range slices.Sorted(maps.Keys(nodesByReason)) {
		result.UnsuitableNodes = append(result.UnsuitableNodes, NodeGroup{reason, nodesByReason[reason]})
	}
	slices.SortStableFunc(result.UnsuitableNodes, func(a, b NodeGroup) int { return len(b.Nodes) - len(a.Nodes) })
	return aborted
}

func (s *nodeSearch) index() {
	for _, p := range s.Pools() {
		for _, slice := range p.Slices() {
			if spec := slice.Spec; spec.PerDeviceNodeSelection == nil {
				s.poolsByNode.put(ptr.Deref(spec.NodeName, ""), spec.NodeSelector, p)
				continue
			}
			for i := range slice.Devices {
				s.poolsByNode.putDevice(&slice.Devices[i], p)
			}
		}
	}
	s.devices = map[*filter]*nodeIndex[filteredDevice]{}
	for _, d := range s.pending {
		for _, filter := range d.filters {
			s.devices[filter] = &nodeIndex[filteredDevice]{}
			for _, filtered := range filter.devices {
				s.devices[filter].putDevice(filtered.Device, filtered)
			}
		}
	}
}

func (s *nodeSearch) try(ctx context.Context, node *corev1.Node) nodeResult {
	if reason := s.excluded(node); reason != "" {
		return nodeResult{reason: reason}
	}
	f := nodeResult{most: map[*filter]int{}}
	pools := slices.Compact(slices.SortedFunc(slices.Values(s.poolsByNode.from(node)), (*device.Pool).Compare))
	// The allocator is skipped only where it is sure to find nothing and to meet no error.
	canSkipAllocator := !slices.ContainsFunc(pools, func(p *device.Pool) bool { return len(p.Stale) > 0 || !p.Complete() })
	var tooFew, constrained, failing string
	for _, d := range s.pending {
		first := d.filters[0]
		if has := d.claim.fromPlugin(first.Name, node); has > 0 {
			if has < int64(first.MinDevices()) {
				f.reason = cmp.Or(f.reason, fmt.Sprintf("%s: its device plugin has only %d", d.label(first), has))
			}
			continue
		}
		var (
			step             *Step
			enough, together bool
		)
		for _, filter := range d.filters {
			devices := s.devices[filter].from(node)
			canSkipAllocator = canSkipAllocator && !filter.WantsAll()
			if failing == "" && slices.ContainsFunc(devices, func(d filteredDevice) bool { return d.fatal }) {
				canSkipAllocator, failing = false, d.label(filter)+": it has a device on which the request cannot be evaluated"
			}
			step, f.most[filter] = filter.firstShortStep(devices), filter.mostOnOneNode(devices)
			enough, together = enough || step == nil, together || f.most[filter] >= filter.MinDevices()
		}
		switch last := d.filters[len(d.filters)-1]; {
		case !enough:
			tooFew = cmp.Or(tooFew, d.label(last)+": it has "+last.tooFew()+" "+step.Description)
		case !together && last.WantsAll():
			constrained = cmp.Or(constrained, d.label(last)+": not all that match can be had")
		case !together:
			constrained = cmp.Or(constrained, d.label(last)+": too few of its devices meet the constraints")
		}
	}
	if f.reason != "" {
		return f
	}
	f.reason = tooFew
	if tooFew != "" && canSkipAllocator {
		return f
	}
	var published []*resourceapi.ResourceSlice
	for _, p := range pools {
		for _, slice := range p.Slices() {
			published = append(published, slice.ResourceSlice)
		}
	}
	claims := s.unallocated(node)
	switch results, err := s.Allocate(ctx, s.allocations.State(), published, node, claims); {
	case errors.Is(err, structured.ErrFailedAllocationOnNode):
		f.reason = device.Brief(err.Error())
	case err != nil:
		f.fatal = device.Brief(err.Error())
		f.reason = cmp.Or(failing, f.fatal)
	case len(results) == len(claims):
		f.reason = ""
	default:
		f.reason = cmp.Or(tooFew, constrained, "it does not have "+s.describeAllRequests())
	}
	return f
}

// describeAllRequests names what a node lacks that has enough devices for each request, taken one by one.
func (s *nodeSearch) describeAllRequests() string {
	text := "enough devices that can be had at once"
	if len(s.pending) > 1 {
		text = "devices for all requests at once"
	}
	for _, claim := range s.claims {
		if claim.Object.Status.Allocation == nil {
			text += formatConstraints(claim.Object.Spec.Devices.Constraints)
		}
	}
	return text
}

// excluded says why the scheduler would not look at a node's devices at all.
func (s *nodeSearch) excluded(node *corev1.Node) string {
	if matches, _ := s.affinity.Match(node); !matches {
		return "the pod's node selector or affinity rules it out"
	}
	if taint, found := schedulinghelper.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, s.pod.Spec.Tolerations,
		func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }, true); found {
		return "the pod does not tolerate its taint " + taint.ToString()
	}
	for _, claim := range s.claims {
		a := claim.Object.Status.Allocation
		if a != nil && a.NodeSelector != nil && !selects(nodeaffinity.NewLazyErrorNodeSelector(a.NodeSelector), node) {
			return device.Label(claim.Name) + " has its devices elsewhere"
		}
	}
	return ""
}

// fromPlugin returns how much a node's device plugin has for a request. If it has any, no claim is made.
func (n *Claim) fromPlugin(request string, node *corev1.Node) int64 {
	if n.Name != device.ExtendedUse {
		return 0
	}
	return node.Status.Allocatable.Name(corev1.ResourceName(request), "").Value()
}

// unallocated returns the claims that the scheduler would allocate on a node.
func (s *nodeSearch) unallocated(node *corev1.Node) (claims []*resourceapi.ResourceClaim) {
	for _, claim := range s.claims {
		object := claim.Object
		if claim.Name == device.ExtendedUse && object.Status.Allocation == nil {
			object = object.DeepCopy()
			object.Spec.Devices.Requests = slices.DeleteFunc(object.Spec.Devices.Requests, func(r resourceapi.DeviceRequest) bool {
				return claim.fromPlugin(r.Name, node) > 0
			})
		}
		if object.Status.Allocation == nil {
			claims = append(claims, object)
		}
	}
	return claims
}
