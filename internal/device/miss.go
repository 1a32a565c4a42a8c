package device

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

	"github.com/berth-dev/berth/internal/quota/charge"
)

// findStop marks the first step that leaves too few, and describes the devices that it turns away.
func (s *sieve) findStop(held *holdings) {
	i := slices.IndexFunc(s.Steps, func(step Step) bool { return step.Devices < s.need() })
	if i < 0 {
		return
	}
	s.Steps[i].TooFew, s.NearestMiss = true, s.miss(i, held)
	if p := s.unused; p != nil {
		s.NearestMiss += fmt.Sprintf("; pool %s/%s is not used, as it has %d of its %d slices", p.driver, p.name, len(p.current), p.current[0].Spec.Pool.ResourceSliceCount)
	}
}

func (s *sieve) miss(i int, held *holdings) string {
	var rejected []*device
	for _, d := range s.devices {
		if d.passed == i {
			rejected = append(rejected, d.device)
		}
	}
	var detail string
	step := s.Steps[i]
	switch step.Name {
	case StepPublished:
		return fmt.Sprintf("%d %s published, you ask %s", step.Devices, verb(step.Devices, "is", "are"), s.asked())
	case StepOneNode:
		free := s.Steps[i-1].Devices
		return fmt.Sprintf("%d %s free, but at most %d %s; you ask %s", free, verb(free, "is", "are"), step.Devices, step.Description, s.asked())
	case StepClass:
		return fmt.Sprintf("%d of the %d published %s %s, you ask %s; the rest are from %s", step.Devices, s.Steps[0].Devices, verb(step.Devices, "is", "are"),
			step.Description, s.asked(), top(countBy(rejected, func(d *device) string { return d.slice.Spec.Driver })))
	case StepSelector:
		detail = selectorMiss(expression(s.Selectors[i-2]), rejected)
	case StepCapacity:
		detail = capacityMiss(s.Capacity.Requests, rejected)
	case StepUntainted:
		detail = "tainted with " + top(countBy(rejected, func(d *device) string { return s.blockingTaint(d).String() }))
	case StepFree:
		detail = s.busy(held)
	}
	match := verb(len(rejected), "matches", "match")
	if step.Devices == 0 {
		return fmt.Sprintf("%d %s, %s", len(rejected), match, detail)
	}
	return fmt.Sprintf("%d %s and you ask %s; %d more %s up to here, %s", step.Devices, verb(step.Devices, "passes", "pass"), s.asked(), len(rejected), match, detail)
}

func (s *sieve) asked() string {
	if s.all() {
		return "all"
	}
	return strconv.Itoa(s.need())
}

func (s *sieve) tooFew() string {
	if s.need() == 1 {
		return "no device"
	}
	return fmt.Sprintf("fewer than %d devices", s.need())
}

// reference finds what a selector reads of a device, and the quantity that it compares a capacity with.
var reference = regexp.MustCompile(`device\.(attributes|capacity)\[\??["']([^"']+)["']\](?:\.\??(\w+)|\[\??["'](\w+)["']\])(?:\.\w+\(\s*quantity\(["']([^"']+)["']\))?`)

// selectorMiss says what the rejected devices have, of all that a selector reads.
func selectorMiss(expression string, rejected []*device) string {
	var parts []string
	for _, match := range reference.FindAllStringSubmatch(expression, listed) {
		id := cmp.Or(match[3], match[4])
		name := match[2] + "/" + id
		if match[1] == "attributes" {
			parts = append(parts, "with "+id+" "+top(tally(rejected, name)))
		} else if asked, err := charge.Text(match[5]).Parse(); err == nil {
			parts = append(parts, sizeMiss(rejected, name, &asked))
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
func capacityMiss(requests capacities, rejected []*device) string {
	names := map[string]int{}
	for _, d := range rejected {
		for name := range d.Capacity {
			names[string(name)]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		// Unlike a selector, the allocator does not complete a name with the driver's domain.
		if names[string(name)] == 0 && len(names) > 0 {
			return fmt.Sprintf("none has a capacity spelled %s; they have %s", name, top(names))
		}
		if asked := requests[name]; !slices.ContainsFunc(rejected, func(d *device) bool { return asked.Cmp(d.Capacity[name].Value) <= 0 }) {
			return sizeMiss(rejected, string(name), &asked)
		}
	}
	return "but none has, or lets one claim take, " + spell(requests)
}

func sizeMiss(devices []*device, name string, asked *resource.Quantity) string {
	var sizes []resource.Quantity
	for _, d := range devices {
		if capacity, found := lookUp(d, d.Capacity, name); found {
			sizes = append(sizes, capacity.Value)
		}
	}
	id := identifier(resourceapi.QualifiedName(name))
	if len(sizes) == 0 {
		return "none has a capacity " + id
	}
	compare := func(a, b resource.Quantity) int { return a.Cmp(b) }
	switch smallest, largest := slices.MinFunc(sizes, compare), slices.MaxFunc(sizes, compare); {
	case asked != nil && largest.Cmp(*asked) < 0:
		return fmt.Sprintf("the largest has %s, you ask %s (%s)", &largest, asked, id)
	case asked != nil && smallest.Cmp(*asked) > 0:
		return fmt.Sprintf("the smallest has %s, you ask %s (%s)", &smallest, asked, id)
	default:
		return "with " + id + " " + top(countBy(sizes, func(q resource.Quantity) string { return q.String() }))
	}
}

// busy says what has taken the devices that match and are not free.
func (s *sieve) busy(held *holdings) string {
	var (
		holders []string
		roomy   string
		most    resource.Quantity
	)
	for _, d := range s.devices {
		if d.passed != s.usable-1 {
			continue
		}
		for _, by := range held.holders[d.device] {
			holders = append(holders, by.claim.Namespace)
		}
		for _, name := range slices.Sorted(maps.Keys(d.consumed)) {
			if left, asked := held.remaining(d.device, name), d.consumed[name]; left.Cmp(asked) < 0 && (roomy == "" || left.Cmp(most) > 0) {
				most, roomy = left, fmt.Sprintf("; the most that one has left is %s, you take %s (%s)", &left, &asked, identifier(name))
			}
		}
	}
	if len(holders) == 0 {
		return "but they overlap partitions that are in use"
	}
	return "held by claims in " + top(countBy(holders, func(namespace string) string { return namespace })) + roomy
}

// lookUp finds an attribute or a capacity, whose name may leave out the domain of the device's driver.
func lookUp[V any](d *device, all map[resourceapi.QualifiedName]V, name string) (V, bool) {
	value, found := all[resourceapi.QualifiedName(name)]
	if short, own := strings.CutPrefix(name, d.slice.Spec.Driver+"/"); own && !found {
		value, found = all[resourceapi.QualifiedName(short)]
	}
	return value, found
}

// tally counts the devices that have each value of an attribute.
func tally(devices []*device, name string) map[string]int {
	counts := map[string]int{}
	for _, d := range devices {
		if attribute, found := lookUp(d, d.Attributes, name); found {
			counts[AttributeText(attribute)]++
		}
	}
	return counts
}
