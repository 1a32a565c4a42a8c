package manifest

import (
	"fmt"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/berth-dev/berth/internal/text/yamlfile"
)

const insteadOfController = "only the scheduler allocates now, so have the driver publish its devices in ResourceSlices, " +
	"with binding conditions if they are slow to attach"

// flat reports whether an object's version has no "exactly" in requests, and "basic" in devices.
func (o *object) flat() bool { return o.version != "v1beta2" }

func (o *object) class() {
	o.drop("have the driver name the nodes in its ResourceSlices, or give the pods a node affinity", "spec", "suitableNodes")
}

func (o *object) template() { o.claimSpec("spec", "spec") }

func (o *object) claim() {
	o.claimSpec("spec")
	o.drop("the scheduler frees a claim when its last pod ends", "status", "deallocationRequested")
	o.drop(insteadOfController, "status", "allocation", "controller")

	// Kubernetes 1.31 had admin access in the request alone. Without it in the result, the device would count as taken.
	adminAccess := map[string]*yaml.Node{}
	for _, request := range items(o.node, "spec", "devices", "requests") {
		adminAccess[value(request, "name")] = get(request, "exactly", "adminAccess")
	}
	for _, result := range items(o.node, "status", "allocation", "devices", "results") {
		admin := adminAccess[value(result, "request")]
		// Each result gets a copy, so the value must be short, as true or a placeholder is.
		if !isZero(admin) && len(admin.Content) == 0 && len(admin.Value)+len(admin.Tag) <= maxName && result.Kind == yaml.MappingNode && index(result, "adminAccess") < 0 {
			result.Content = append(result.Content, yamlfile.String("adminAccess"), clone(admin))
		}
	}
}

// taintRule refuses the two selectors that Kubernetes 1.35 took out. Without one, a rule would taint more devices, and
// might evict their pods.
func (o *object) taintRule() {
	selector := get(o.node, "spec", "deviceSelector")
	for _, key := range []string{"deviceClassName", "selectors"} {
		dropZero(selector, key)
		removed := cut(selector, key)
		if removed != nil {
			o.fail(fmt.Errorf("spec.deviceSelector.%s has no successor, and without it the rule would taint more devices; "+
				"select them by driver, pool and device instead", key))
		}
	}
}

var exactFields = []string{"deviceClassName", "selectors", "allocationMode", "count", "adminAccess", "tolerations", "capacity", "derivedAttributes"}

func (o *object) claimSpec(path ...string) {
	o.drop(insteadOfController, append(slices.Clone(path), "controller")...)
	for _, request := range items(get(o.node, path...), "devices", "requests") {
		if !o.flat() || request.Kind != yaml.MappingNode {
			continue
		}
		// Programs wrote the empty fields of the form that a request does not have.
		if dropZero(request, "firstAvailable"); index(request, "firstAvailable") >= 0 {
			dropZero(request, exactFields...)
		}
		var kept []*yaml.Node
		exactly := mapping()
		for pair := range slices.Chunk(request.Content, 2) {
			if !slices.Contains(exactFields, pair[0].Value) {
				kept = append(kept, pair...)
			} else if exactly.Content = append(exactly.Content, pair...); len(exactly.Content) == len(pair) {
				kept = append(kept, yamlfile.String("exactly"), exactly)
			}
		}
		request.Content = kept
	}
}

func (o *object) slice() {
	if !o.flat() {
		return
	}
	spec := get(o.node, "spec")
	dropZero(spec, "nodeName", "allNodes")
	for _, device := range items(spec, "devices") {
		dropZero(device, "basic")
		if at, basic := index(device, "basic"), get(device, "basic"); basic != nil && basic.Kind == yaml.MappingNode {
			key, first := device.Content[at], basic.Content[0]
			first.HeadComment = joinComments(key.HeadComment, key.LineComment, basic.HeadComment, basic.LineComment, first.HeadComment)
			device.Content = slices.Replace(device.Content, at, at+2, basic.Content...)
		}
		if capacity := get(device, "capacity"); capacity != nil && o.version == "v1alpha3" {
			for i := 1; capacity.Kind == yaml.MappingNode && i < len(capacity.Content); i += 2 {
				if quantity := capacity.Content[i]; quantity.Kind == yaml.ScalarNode {
					capacity.Content[i] = mapping(yamlfile.String("value"), quantity)
				}
			}
		}
	}
}

type poolID struct{ driver, name, generation string }

func (o *object) pool() poolID {
	return poolID{value(o.node, "spec", "driver"), value(o.node, "spec", "pool", "name"), value(o.node, "spec", "pool", "generation")}
}

// splitCounters moves the shared counters of a slice that has devices too into a new slice, which it
// returns. Kubernetes 1.35 and later refuse a slice with both.
func (o *object) splitCounters() *yaml.Node {
	spec := get(o.node, "spec")
	if o.kind != "ResourceSlice" || len(items(spec, "sharedCounters")) == 0 || len(items(spec, "devices")) == 0 {
		return nil
	}
	pair := cut(spec, "sharedCounters")
	counters := clone(o.node)
	cut(get(counters, "metadata"), "uid")
	cut(get(counters, "metadata"), "resourceVersion")
	if name := get(counters, "metadata", "name"); !isZero(name) && name.ShortTag() == yamlfile.StringTag {
		name.Value += "-counters"
	}
	spec = get(counters, "spec")
	cut(spec, "devices")
	spec.Content = append(spec.Content, pair...)
	o.added[o.pool()]++
	o.converted = append(o.converted, &object{o.conversion, o.document, counters, o.kind, o.version})
	o.note("spec.sharedCounters moved to a slice of its own, as one slice may no longer have devices too; " +
		"convert all slices of the pool together, so that they agree on its resourceSliceCount")
	return counters
}

// countAdded tells a slice about those that were added to its pool.
func (o *object) countAdded() {
	added, count := o.added[o.pool()], get(o.node, "spec", "pool", "resourceSliceCount")
	if added == 0 || count == nil {
		return
	}
	n, err := strconv.Atoi(count.Value)
	if err == nil {
		count.Value = strconv.Itoa(n + added)
	} else if placeholder.MatchString(count.Value) {
		o.note(fmt.Sprintf("spec.pool.resourceSliceCount is a placeholder; raise its value by %d, for the slices that were added", added))
	}
}
