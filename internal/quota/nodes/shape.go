package nodes

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// needs is all that decides whether a pod could run on a node. Its JSON form is the ID of a ledger.Shape.
type needs struct {
	Constraints []byte      `json:"constraints,omitempty"`
	Requests    charge.List `json:"requests,omitempty"`
	// Volumes has the node affinity of each of its volumes that has any.
	Volumes []*corev1.NodeSelector `json:"volumes,omitempty"`
	Devices device.Needs           `json:"devices,omitzero"`
	// Tied is set if its nodes also depend on other pods, on allocated devices or on a volume that is yet to come. It is never narrowed.
	Tied bool `json:"tied,omitempty"`
}

func (n needs) id() string {
	text, _ := json.Marshal(n) // all needs have a JSON form
	return string(text)
}

// A shape is what the pods with equal needs could get of each kind of node.
type shape struct {
	needs
	filter  filter
	volumes []*nodeaffinity.LazyErrorNodeSelector
	// claims and extended are the keys of its devices in a nodeState, or empty.
	claims, extended deviceKey
	// scarce names the devices that it asks for. All DRA devices have one name, since classes overlap.
	scarce []ledger.Key

	// counts is as of a version of the kinds.
	counts  map[ledger.NodeLabels]nodeCounts
	version int
}

// nodeCounts sums up some nodes for one shape.
type nodeCounts struct {
	// allowed counts those that its selector, affinity and tolerations allow, and suitable those of them that could take such a
	// pod if they were empty.
	allowed, suitable int
	// room is how many such pods the nodes could take now. It leaves out the uncounted nodes, whose free devices are not known.
	room, uncounted int
	// unjudged counts the nodes of which it is not known whether they have its devices at all. They are not suitable.
	unjudged int
}

func (c nodeCounts) plus(other nodeCounts, sign int) nodeCounts {
	return nodeCounts{
		c.allowed + sign*other.allowed, c.suitable + sign*other.suitable, c.room + sign*other.room, c.uncounted + sign*other.uncounted,
		c.unjudged + sign*other.unjudged,
	}
}

func (s *shape) total() (sum nodeCounts) {
	for _, counts := range s.counts {
		sum = sum.plus(counts, 1)
	}
	return sum
}

// isUnjudged reports whether no node is known to suit the shape, and some may.
func (s *shape) isUnjudged() bool {
	total := s.total()
	return total.suitable == 0 && total.unjudged > 0
}

func newShape(id string) *shape {
	s := &shape{}
	_ = json.Unmarshal([]byte(id), &s.needs) // needs.id has encoded it
	s.filter = filterOf(string(s.Constraints))
	for _, affinity := range s.Volumes {
		s.volumes = append(s.volumes, nodeaffinity.NewLazyErrorNodeSelector(affinity))
	}
	s.claims, s.extended = deviceKeyOf(s.Devices.Claims...), deviceKeyOf(s.Devices.Extended)
	for _, request := range s.Requests {
		if specs.IsDevice(corev1.ResourceName(request.Key)) {
			s.scarce = append(s.scarce, request.Key)
		}
	}
	if s.claims != "" || s.extended != "" {
		s.scarce = append(s.scarce, charge.DeviceDomain)
	}
	return s
}

// competesWith reports whether another shape's pods take what this one's run short of. For a pod with devices, that is those.
func (s *shape) competesWith(other *shape) bool {
	return len(s.scarce) == 0 || slices.ContainsFunc(s.scarce, func(key ledger.Key) bool { return slices.Contains(other.scarce, key) })
}

// count adds a node, which may be nil, if sign is 1, and takes it out if that is -1.
func (s *shape) count(n *nodeState, sign int) {
	if n == nil {
		return
	}
	sum := s.counts[n.kind].plus(s.on(n), sign)
	if s.counts[n.kind] = sum; sum.allowed == 0 {
		delete(s.counts, n.kind)
	}
}

func (s *shape) on(n *nodeState) nodeCounts {
	if !s.filter.Allows(n.object) {
		return nodeCounts{}
	}
	requests, devices := ledger.Price(s.Requests), []deviceKey{s.claims}
	if s.extended != "" {
		// The scheduler allocates DRA devices only for the extended resources that no device plugin offers on the node.
		requests = slices.DeleteFunc(slices.Clone(requests), func(c ledger.Charge) bool { return n.allocatable[c.Key].IsZero() && s.Devices.Backs(c.Key) })
		if len(requests) < len(s.Requests) {
			devices = append(devices, s.extended)
		}
	}
	outOfReach := func(volume *nodeaffinity.LazyErrorNodeSelector) bool {
		matches, _ := volume.Match(n.object) // a term that is not valid selects nothing
		return !matches
	}
	if fitIn(requests, n.allocatable, nil, nil, nil) == 0 || slices.ContainsFunc(s.volumes, outOfReach) {
		return nodeCounts{allowed: 1}
	}
	for _, key := range devices {
		switch has, judged := n.hasDevices[key]; {
		case key == "" || has:
		case judged:
			return nodeCounts{allowed: 1}
		default:
			return nodeCounts{allowed: 1, uncounted: 1, unjudged: 1}
		}
	}
	counts := nodeCounts{allowed: 1, suitable: 1}
	if s.filter.Tolerates(n.object) {
		counts.room = fitIn(requests, n.allocatable, n.held, nil, nil)
	}
	for _, key := range devices {
		switch free, counted := n.devices[key]; {
		case key == "" || counts.room == 0:
		case counted:
			counts.room = min(counts.room, free)
		default:
			counts.room, counts.uncounted = 0, 1
		}
	}
	return counts
}

// suitableKinds returns the Kinds of a ledger.Shape.
func (s *shape) suitableKinds() string {
	var lines strings.Builder
	for _, kind := range slices.Sorted(maps.Keys(s.counts)) {
		if s.counts[kind].suitable > 0 && !s.Tied {
			lines.WriteString(string(kind) + "\n")
		}
	}
	return lines.String()
}

// mayLandOn reports whether the shape's pods are allowed on any present node with a label.
func (s *shape) mayLandOn(label string) bool {
	for kind := range s.counts {
		if kind.Has(label) {
			return true
		}
	}
	return false
}
