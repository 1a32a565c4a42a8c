// Package convert turns manifests of older versions of resource.k8s.io into v1, with their order and comments, and checks
// them as the API server would.
package convert

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/berth-dev/berth/internal/text/manifest"
	"github.com/berth-dev/berth/internal/text/yamlfile"
	"github.com/berth-dev/berth/internal/text/yamlnode"
)

const (
	groupPrefix = resourceapi.GroupName + "/"
	// schedulingContext is the one kind that has no successor.
	schedulingContext = "PodSchedulingContext"
	// maxErrors is how many objects with mistakes are reported.
	maxErrors = 100
)

var (
	oldVersions = []string{"v1alpha3", "v1beta1", "v1beta2"}
	// converters has what each kind needs beside its new version.
	converters = map[string]func(*object){
		"DeviceClass": (*object).class, "ResourceClaim": (*object).claim, "ResourceClaimTemplate": (*object).template,
		"ResourceSlice": (*object).slice, "DeviceTaintRule": (*object).taintRule,
	}
)

// An object is one that is being converted.
type object struct {
	*conversion
	document      *manifest.Document
	node          *yaml.Node
	kind, version string
}

func (o *object) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s: %s", o.document.At(o.node), manifest.Label(o.node, o.kind)))
}

func (o *object) fail(err error) {
	o.errs = append(o.errs, fmt.Errorf("%s: %w%s", o, err, noBreakSpaceHint(o.node)))
}

// noBreakSpaceHint points to the first value that has a no-break space at either end, where nobody sees it.
func noBreakSpaceHint(root *yaml.Node) (hint string) {
	yamlfile.Walk(root, func(n *yaml.Node) {
		if hint == "" && strings.Trim(n.Value, yamlfile.NoBreakSpace) != n.Value {
			hint = fmt.Sprintf("; take out the no-break space on line %d", n.Line)
		}
	})
	return hint
}

type conversion struct {
	converted []*object
	notes     []string
	errs      []error
	// added counts the slices that have been added to each pool.
	added map[poolID]int
}

// ToV1 turns the objects of older versions of resource.k8s.io into v1, and leaves all others alone.
// The notes say what had no place in v1. An object that would not be valid in v1 is an error, unless
// that depends on a placeholder.
func ToV1(documents []*manifest.Document) (result []*manifest.Document, notes []string, err error) {
	c := &conversion{added: map[poolID]int{}}
	for _, d := range documents {
		result = append(result, d)
		if d.Root() == nil || !mentionsOld(d.Root()) {
			continue
		}
		d.Prepare()
		result = append(result, d.SetObjects(c.convert(d, d.Root(), "", ""))...)
	}
	for _, o := range c.converted {
		if len(c.errs) > maxErrors {
			break
		}
		o.countAdded()
		err := checkConverted(o.node, o.kind)
		if err != nil {
			o.fail(err)
		}
	}
	if len(c.errs) > maxErrors {
		c.errs = append(c.errs[:maxErrors], fmt.Errorf("these are the first %d mistakes", maxErrors))
	}
	return result, c.notes, errors.Join(c.errs...)
}

func mentionsOld(root *yaml.Node) (found bool) {
	yamlfile.Walk(root, func(n *yaml.Node) {
		lower := strings.ToLower(n.Value)
		found = found || strings.HasPrefix(lower, groupPrefix+"v1") && lower != groupPrefix+"v1"
	})
	return found
}

// convert returns what stands in the place of an object: itself, nothing, or itself and one more.
func (c *conversion) convert(d *manifest.Document, n *yaml.Node, listVersion, listKind string) []*yaml.Node {
	apiVersion, kind := manifest.TypeOf(n, listVersion, listKind)
	version, inGroup := strings.CutPrefix(apiVersion, groupPrefix)
	o, single := &object{c, d, n, kind, version}, strings.TrimSuffix(kind, "List")
	if inGroup && (placeholder.MatchString(version) || placeholder.MatchString(kind)) {
		o.note("left as it is, since its type is a placeholder")
		return []*yaml.Node{n}
	}
	if problem := misspelling(n, apiVersion, kind); problem != "" {
		c.errs = append(c.errs, fmt.Errorf("%s: %s%s", d.At(n), problem, noBreakSpaceHint(n)))
		return []*yaml.Node{n}
	}
	switch old := inGroup && slices.Contains(oldVersions, version); {
	case inGroup && single == schedulingContext:
		o.note("left out, as only the scheduler allocates now and it needs no such object; "+
			"delete it, and use \"berth why POD\" to see suitable and unsuitable nodes", n)
		return nil
	case inGroup && (version == "v1alpha1" || version == "v1alpha2" || !old && version != "v1" && converters[single] != nil):
		o.fail(fmt.Errorf("%s cannot be converted; only %s can", apiVersion, strings.Join(oldVersions, ", ")))
	case single != kind:
		if list := yamlnode.Get(n, "items"); list != nil && list.Kind == yaml.SequenceNode {
			var converted []*yaml.Node
			for _, item := range list.Content {
				converted = append(converted, c.convert(d, item, apiVersion, kind)...)
			}
			list.Content = converted
		}
		if old && converters[single] != nil {
			o.setVersion()
		}
	case old && converters[kind] != nil:
		o.setVersion()
		if pair := yamlnode.Cut(yamlnode.Get(n, "metadata"), "managedFields"); pair != nil {
			o.note("metadata.managedFields left out, as it names the fields of the old version; the API server writes it anew")
		}
		converters[kind](o)
		c.converted = append(c.converted, o)
		if counters := o.splitCounters(); counters != nil {
			return []*yaml.Node{n, counters}
		}
	case old:
		o.note("left in " + apiVersion +
			", as only DeviceClass, DeviceTaintRule, ResourceClaim, ResourceClaimTemplate and ResourceSlice are converted")
	default:
		c.noteNested(d, n)
	}
	return []*yaml.Node{n}
}

// noteNested reports the old objects that stand inside something that is neither an object of DRA nor a List.
func (c *conversion) noteNested(d *manifest.Document, root *yaml.Node) {
	yamlfile.Walk(root, func(n *yaml.Node) {
		apiVersion, kind := manifest.TypeOf(n, "", "")
		version, inGroup := strings.CutPrefix(apiVersion, groupPrefix)
		if inGroup && version != "v1" && n != root && yamlnode.Index(n, "spec") >= 0 {
			nested := &object{c, d, n, kind, version}
			nested.note("left in " + apiVersion + ", as it is neither a document nor an item of a List; convert it by itself")
		}
	})
}

// misspelling finds what would let an object pass unconverted, only for the API server to refuse it.
func misspelling(n *yaml.Node, apiVersion, kind string) string {
	for pair := range slices.Chunk(n.Content, 2) {
		if n.Kind == yaml.MappingNode && strings.EqualFold(pair[0].Value, "apiVersion") &&
			strings.HasPrefix(strings.ToLower(pair[1].Value), groupPrefix) {
			if right := strings.ToLower(pair[1].Value); apiVersion != right {
				return fmt.Sprintf("write %q as %q", pair[0].Value+": "+pair[1].Value, "apiVersion: "+right)
			}
			if kind == "" {
				return `the object has no "kind"`
			}
		}
	}
	for known := range converters {
		for _, right := range []string{known, known + "List"} {
			if strings.HasPrefix(apiVersion, groupPrefix) && strings.EqualFold(strings.TrimSpace(kind), right) && kind != right {
				return fmt.Sprintf("write the kind %q as %q", kind, right)
			}
		}
	}
	return ""
}

func (o *object) setVersion() {
	o.document.MarkChanged()
	if version := yamlnode.Get(o.node, "apiVersion"); version != nil {
		version.Value = groupPrefix + "v1"
	}
}

// note reports something to the user. What was removed for it stays at the head of the document, as a comment.
func (o *object) note(message string, removed ...*yaml.Node) {
	o.notes = append(o.notes, fmt.Sprintf("%s: %s", o, message))
	for _, n := range removed {
		was, _ := yaml.Marshal(yamlnode.Clone(n)) // it has been read as YAML
		o.document.KeepAsComment("Not in resource.k8s.io/v1:\n" + strings.TrimSpace(string(was)))
	}
}

// drop removes a field that has no successor, and says what to do instead unless it was empty.
func (o *object) drop(instead string, path ...string) {
	parent, key := yamlnode.Get(o.node, path[:len(path)-1]...), path[len(path)-1]
	dropZero(parent, key)
	if yamlnode.Index(parent, key) >= 0 {
		o.note(strings.Join(path, ".")+" left out, as it has no successor; "+instead, yamlnode.Mapping(yamlnode.Cut(parent, key)...))
	}
}

func dropZero(n *yaml.Node, keys ...string) {
	for _, key := range keys {
		if yamlnode.IsZero(yamlnode.Get(n, key)) {
			yamlnode.Cut(n, key)
		}
	}
}
