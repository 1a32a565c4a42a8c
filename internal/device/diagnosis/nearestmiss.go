package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/inventory"
	"github.com/berth-dev/berth/internal/quota/charge"
)

// markShortage marks the first step that leaves too few, and describes the devices that it turns away.
func (s *filter) markShortage(allocations *inventory.Allocations) {
	i := slices.IndexFunc(s.Steps, func(step Step) bool { return step.Devices < s.MinDevices() })
	if i < 0 {
		return
	}
	s.Steps[i].TooFew, s.NearestMiss = true, s.describeRejected(i, allocations)
	if p := s.incompletePool; p != nil {
		s.NearestMiss += fmt.Sprintf("; pool %s/%s is not used, as it has %d of its %d slices",
			p.Driver, p.Name, len(p.Current), p.Current[0].Spec.Pool.ResourceSliceCount)
	}
}

func (s *filter) describeRejected(i int, allocations *inventory.Allocations) string {
	var rejected []*device.Device
	for _, d := range s.devices {
		if d.passed == i {
			rejected = append(rejected, d.Device)
		}
	}
	var detail string
	step := s.Steps[i]
	switch step.Name {
	case StepPublished:
		return fmt.Sprintf("%d %s published, you ask %s", step.Devices, pluralize(step.Devices, "is", "are"), s.requested())
	case StepOneNode:
		free := s.Steps[i-1].Devices
		return fmt.Sprintf("%d %s free, but at most %d %s; you ask %s",
			free, pluralize(free, "is", "are"), step.Devices, step.Description, s.requested())
	case StepClass:
		return fmt.Sprintf("%d of the %d published %s %s, you ask %s; the rest are from %s",
			step.Devices, s.Steps[0].Devices, pluralize(step.Devices, "is", "are"), step.Description, s.requested(),
			mostFrequent(countBy(rejected, func(d *device.Device) string { return d.Slice.Spec.Driver })))
	case StepSelector:
		detail = selectorMiss(device.Expression(s.Selectors[i-2]), rejected)
	case StepCapacity:
		detail = capacityMiss(s.Capacity.Requests, rejected)
	case StepUntainted:
		detail = "tainted with " + mostFrequent(countBy(rejected, func(d *device.Device) string { return s.BlockingTaint(d).String() }))
	case StepFree:
		detail = s.describeHolders(allocations)
	}
	match := pluralize(len(rejected), "matches", "match")
	if step.Devices == 0 {
		return fmt.Sprintf("%d %s, %s", len(rejected), match, detail)
	}
	return fmt.Sprintf("%d %s and you ask %s; %d more %s up to here, %s",
		step.Devices, pluralize(step.Devices, "passes", "pass"), s.requested(), len(rejected), match, detail)
}

func (s *filter) requested() string {
	if s.WantsAll() {
		return "all"
	}
	return strconv.Itoa(s.MinDevices())
}

func (s *filter) tooFew() string {
	if s.MinDevices() == 1 {
		return "no device"
	}
	return fmt.Sprintf("fewer than %d devices", s.MinDevices())
}

// reference finds what a selector reads of a device, and the quantity that it compares a capacity with.
var reference = regexp.MustCompile(`device\.(attributes|capacity)\[\??["']([^"']+)["']\](?:\.\??(\w+)|\[\??["'](\w+)["']\])` +
	`(?:\.\w+\(\s*quantity\(["']([^"']+)["']\))?`)

// selectorMiss says what the rejected devices have, of all that a selector reads.
func selectorMiss(expression string, rejected []*device.Device) string {
	var parts []string
	for _, match := range reference.FindAllStringSubmatch(expression, device.MaxExamples) {
		id := cmp.Or(match[3], match[4])
		name := match[2] + "/" + id
		if match[1] == "attributes" {
			parts = append(parts, "with "+id+" "+mostFrequent(countByAttribute(rejected, name)))
		} else if requested, err := charge.Text(match[5]).Parse(); err == nil {
			parts = append(parts, sizeMiss(rejected, name, &requested))
		} else {
			parts = append(parts, sizeMiss(rejected, name, nil))
		}
	}
	if len(parts) == 0 {
		return "such as " + rejected[0].String()
	}
	return strings.Join(slices.Compact(parts), "; ")
}

// capacityMiss names the first capacity that is too small in all the rejected devices.
func capacityMiss(requests device.Capacities, rejected []*device.Device) string {
	names := map[string]int{}
	for _, d := range rejected {
		for name := range d.Capacity {
			names[string(name)]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		// Unlike a selector, the allocator does not complete a name with the driver's domain.
		if names[string(name)] == 0 && len(names) > 0 {
			return fmt.Sprintf("none has a capacity spelled %s; they have %s", name, mostFrequent(names))
		}
		requested := requests[name]
		if !slices.ContainsFunc(rejected, func(d *device.Device) bool { return requested.Cmp(d.Capacity[name].Value) <= 0 }) {
			return sizeMiss(rejected, string(name), &requested)
		}
	}
	return "but none has, or lets one claim take, " + formatCapacities(requests)
}

func sizeMiss(devices []*device.Device, name string, requested *resource.Quantity) string {
	var sizes []resource.Quantity
	for _, d := range devices {
		if capacity, found := lookUp(d, d.Capacity, name); found {
			sizes = append(sizes, capacity.Value)
		}
	}
	id := device.ShortName(resourceapi.QualifiedName(name))
	if len(sizes) == 0 {
		return "none has a capacity " + id
	}
	compare := func(a, b resource.Quantity) int { return a.Cmp(b) }
	switch smallest, largest := slices.MinFunc(sizes, compare), slices.MaxFunc(sizes, compare); {
	case requested != nil && largest.Cmp(*requested) < 0:
		return fmt.Sprintf("the largest has %s, you ask %s (%s)", &largest, requested, id)
	case requested != nil && smallest.Cmp(*requested) > 0:
		return fmt.Sprintf("the smallest has %s, you ask %s (%s)", &smallest, requested, id)
	default:
		return "with " + id + " " + mostFrequent(countBy(sizes, func(in resource.Quantity) string { return in.String() }))
	}
}

// describeHolders says what has taken the devices that match and are not free.
func (s *filter) describeHolders(allocations *inventory.Allocations) string {
	var (
		holders          []string
		held, overlapped int
		roomy            string
		most             resource.Quantity
	)
	for _, d := range s.devices {
		if d.passed != s.usable-1 {
			continue
		}
		if !allocations.IsHeld(d.Device) {
			overlapped++
			continue
		}
		held++
		for _, by := range allocations.Of(d.Device) {
			holders = append(holders, by.Claim.Namespace)
		}
		for _, name := range slices.Sorted(maps.Keys(d.consumed)) {
			left, requested := allocations.Remaining(d.Device, name), d.consumed[name]
			if left.Cmp(requested) < 0 && (roomy == "" || left.Cmp(most) > 0) {
				most = left
				roomy = fmt.Sprintf("; the most that one has left is %s, you take %s (%s)", &left, &requested, device.ShortName(name))
			}
		}
	}
	if held == 0 {
		return "but they overlap partitions that are in use"
	}
	text := "held by claims in " + mostFrequent(countBy(holders, func(namespace string) string { return namespace }))
	if overlapped > 0 {
		text = fmt.Sprintf("%d %s, and %d %s partitions that are in use", held, text, overlapped, pluralize(overlapped, "overlaps", "overlap"))
	}
	return text + roomy
}

// lookUp finds an attribute or a capacity, whose name may leave out the domain of the device's driver.
func lookUp[V any](d *device.Device, all map[resourceapi.QualifiedName]V, name string) (V, bool) {
	value, found := all[resourceapi.QualifiedName(name)]
	if short, own := strings.CutPrefix(name, d.Slice.Spec.Driver+"/"); own && !found {
		value, found = all[resourceapi.QualifiedName(short)]
	}
	return value, found
}

// countByAttribute counts the devices that have each value of an attribute.
func countByAttribute(devices []*device.Device, name string) map[string]int {
	counts := map[string]int{}
	for _, d := range devices {
		if attribute, found := lookUp(d, d.Attributes, name); found {
			counts[device.AttributeText(attribute)]++
		}
	}
	return counts
}
