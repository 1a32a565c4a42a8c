package convert

import (
	"fmt"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/berth-dev/berth/internal/text/manifest"
	"github.com/berth-dev/berth/internal/text/yamlfile"
	"github.com/berth-dev/berth/internal/text/yamlnode"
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
	for _, request := range yamlnode.Items(o.node, "spec", "devices", "requests") {
		adminAccess[yamlnode.Value(request, "name")] = yamlnode.Get(request, "exactly", "adminAccess")
	}
	for _, result := range yamlnode.Items(o.node, "status", "allocation", "devices", "results") {
		admin := adminAccess[yamlnode.Value(result, "request")]
		// Each result gets a copy, so the value must be short, as true or a placeholder is.
		short := !yamlnode.IsZero(admin) && len(admin.Content) == 0 && len(admin.Value)+len(admin.Tag) <= manifest.MaxName
		if short && result.Kind == yaml.MappingNode && yamlnode.Index(result, "adminAccess") < 0 {
			result.Content = append(result.Content, yamlfile.String("adminAccess"), yamlnode.Clone(admin))
		}
	}
}

// taintRule refuses the two selectors that Kubernetes 1.35 took out. Without one, a rule would taint more devices, and
// might evict their pods.
func (o *object) taintRule() {
	selector := yamlnode.Get(o.node, "spec", "deviceSelector")
	for _, key := range []string{"deviceClassName", "selectors"} {
		dropZero(selector, key)
		removed := yamlnode.Cut(selector, key)
		if removed != nil {
			o.fail(fmt.Errorf("spec.deviceSelector.%s has no successor, and without it the rule would taint more devices; "+
				"select them by driver, pool and device instead", key))
		}
	}
}

var exactFields = []string{
	"deviceClassName", "selectors", "allocationMode", "count", "adminAccess", "tolerations", "capacity", "derivedAttributes",
}

func (o *object) claimSpec(path ...string) {
	o.drop(insteadOfController, append(slices.Clone(path), "controller")...)
	for _, request := range yamlnode.Items(yamlnode.Get(o.node, path...), "devices", "requests") {
		if !o.flat() || request.Kind != yaml.MappingNode {
			continue
		}
		// Programs wrote the empty fields of the form that a request does not have.
		dropZero(request, "firstAvailable")
		if yamlnode.Index(request, "firstAvailable") >= 0 {
			dropZero(request, exactFields...)
		}
		var kept []*yaml.Node
		exactly := yamlnode.Mapping()
		for pair := range slices.Chunk(request.Content, 2) {
			if !slices.Contains(exactFields, pair[0].Value) {
				kept = append(kept, pair...)
				continue
			}
			if len(exactly.Content) == 0 {
				kept = append(kept, yamlfile.String("exactly"), exactly) // in the place of the first field that moves into it
			}
			exactly.Content = append(exactly.Content, pair...)
		}
		request.Content = kept
	}
}

func (o *object) slice() {
	if !o.flat() {
		return
	}
	spec := yamlnode.Get(o.node, "spec")
	dropZero(spec, "nodeName", "allNodes")
	for _, device := range yamlnode.Items(spec, "devices") {
		dropZero(device, "basic")
		if at, basic := yamlnode.Index(device, "basic"), yamlnode.Get(device, "basic"); basic != nil && basic.Kind == yaml.MappingNode {
			key, first := device.Content[at], basic.Content[0]
			first.HeadComment = yamlnode.JoinComments(
				key.HeadComment, key.LineComment, basic.HeadComment, basic.LineComment, first.HeadComment)
			device.Content = slices.Replace(device.Content, at, at+2, basic.Content...)
		}
		if capacity := yamlnode.Get(device, "capacity"); capacity != nil && o.version == "v1alpha3" {
			for i := 1; capacity.Kind == yaml.MappingNode && i < len(capacity.Content); i += 2 {
				if quantity := capacity.Content[i]; quantity.Kind == yaml.ScalarNode {
					capacity.Content[i] = yamlnode.Mapping(yamlfile.String("value"), quantity)
				}
			}
		}
	}
}

type poolID struct{ driver, name, generation string }

func (o *object) pool() poolID {
	spec := yamlnode.Get(o.node, "spec")
	return poolID{yamlnode.Value(spec, "driver"), yamlnode.Value(spec, "pool", "name"), yamlnode.Value(spec, "pool", "generation")}
}

// splitCounters moves the shared counters of a slice that has devices too into a new slice, which it
// returns. Kubernetes 1.35 and later refuse a slice with both.
func (o *object) splitCounters() *yaml.Node {
	spec := yamlnode.Get(o.node, "spec")
	if o.kind != "ResourceSlice" || len(yamlnode.Items(spec, "sharedCounters")) == 0 || len(yamlnode.Items(spec, "devices")) == 0 {
		return nil
	}
	pair := yamlnode.Cut(spec, "sharedCounters")
	counters := yamlnode.Clone(o.node)
	yamlnode.Cut(yamlnode.Get(counters, "metadata"), "uid")
	yamlnode.Cut(yamlnode.Get(counters, "metadata"), "resourceVersion")
	if name := yamlnode.Get(counters, "metadata", "name"); !yamlnode.IsZero(name) && name.ShortTag() == yamlfile.StringTag {
		name.Value += "-counters"
	}
	spec = yamlnode.Get(counters, "spec")
	yamlnode.Cut(spec, "devices")
	spec.Content = append(spec.Content, pair...)
	o.added[o.pool()]++
	o.converted = append(o.converted, &object{o.conversion, o.document, counters, o.kind, o.version})
	o.note("spec.sharedCounters moved to a slice of its own, as one slice may no longer have devices too; " +
		"convert all slices of the pool together, so that they agree on its resourceSliceCount")
	return counters
}

// countAdded tells a slice about those that were added to its pool.
func (o *object) countAdded() {
	added, count := o.added[o.pool()], yamlnode.Get(o.node, "spec", "pool", "resourceSliceCount")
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
