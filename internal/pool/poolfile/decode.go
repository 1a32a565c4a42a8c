package poolfile

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	proxyconfig "k8s.io/kube-proxy/config/v1alpha1"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	"github.com/berth-dev/berth/internal/text/quantity"
	"github.com/berth-dev/berth/internal/text/yamlfile"
)

// An embedded is a component's own configuration, which the Pool holds as raw JSON.
type embedded struct {
	fields reflect.Type
	meta   metav1.TypeMeta
}

// embeddeds are by the name of their field, in spec or in a machine group.
var embeddeds = map[string]embedded{
	"kubelet": {
		reflect.TypeFor[kubeletconfig.KubeletConfiguration](),
		metav1.TypeMeta{APIVersion: kubeletconfig.SchemeGroupVersion.String(), Kind: "KubeletConfiguration"},
	},
	"kubeProxy": {
		reflect.TypeFor[proxyconfig.KubeProxyConfiguration](),
		metav1.TypeMeta{APIVersion: proxyconfig.SchemeGroupVersion.String(), Kind: "KubeProxyConfiguration"},
	},
}

// decode fills an object with as much of a document as fits its type, and reports the rest.
func (s *source) decode(root *yaml.Node, object any) {
	data, err := json.Marshal(s.convert(root, reflect.TypeOf(object), "", root.Line))
	if err != nil || json.Unmarshal(data, object) != nil {
		s.reportAt(root.Line, "", "this document cannot be read")
	}
}

// convert returns a node as the JSON value that a Go type takes, or nil. The type decides how a scalar is read,
// not YAML's guess: 1.30 stays "1.30" where text is wanted. Its messages quote no value.
func (s *source) convert(n *yaml.Node, t reflect.Type, field string, line int) any {
	if yamlfile.IsNull(n) {
		return nil
	}
	s.lines[field] = line
	value, err := s.convertValue(n, t, field)
	if err != nil {
		s.lose(line, field, err.Error())
		return nil
	}
	return value
}

func (s *source) lose(line int, field, message string) {
	s.reportAt(line, field, "%s", message)
	s.lost[field] = true
}

func (s *source) convertValue(n *yaml.Node, t reflect.Type, field string) (any, error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if n.Style&yaml.TaggedStyle != 0 && !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!map", "!!seq"}, n.ShortTag()) {
		return nil, errors.New("has a YAML tag; put a value that begins with ! in quotes")
	}
	switch {
	case t == reflect.TypeFor[runtime.RawExtension]():
		return s.convertEmbedded(n, embeddeds[lastName(field)], field)
	case t == reflect.TypeFor[metav1.FieldsV1](): // the API server's notes, in a Secret that was read from one
		return nil, nil
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return convertCustom(n, t)
	case t.Kind() == reflect.Struct:
		return s.convertStruct(n, t, field)
	case t.Kind() == reflect.Map:
		return s.convertMap(n, t, field)
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return s.convertList(n, t, field)
	case n.Kind != yaml.ScalarNode && slices.Contains([]string{"content", "patch", "containerd"}, lastName(field)) && field != "spec.versions.containerd":
		return nil, errors.New("must be text; start the value with | and write it on the lines below")
	case n.Kind != yaml.ScalarNode && strings.HasPrefix(field, "spec.registryCredentials["):
		return nil, errors.New("must be the name of a Secret; put username and password under stringData in a document with kind: Secret")
	case n.Kind == yaml.SequenceNode && flagField.MatchString(field):
		return nil, errors.New(`must be a single value, as on a command line; join a list with commas, as in "a,b"`)
	case n.Kind != yaml.ScalarNode:
		return nil, errors.New("must be a single value; put text with brackets, braces or a colon in quotes")
	default:
		return convertScalar(n.Value, t)
	}
}

var flagField = regexp.MustCompile(`^spec\.kube(APIServer|ControllerManager|Scheduler)\[`)

func (s *source) convertEmbedded(n *yaml.Node, component embedded, field string) (map[string]any, error) {
	object, err := s.convertStruct(n, component.fields, field)
	for key, want := range map[string]string{"apiVersion": component.meta.APIVersion, "kind": component.meta.Kind} {
		if got, given := object[key].(string); given && !strings.EqualFold(got, want) {
			s.report(child(field, key), "must be %s, or left out", want)
		}
		delete(object, key)
	}
	return object, err
}

func (s *source) convertStruct(n *yaml.Node, t reflect.Type, field string) (map[string]any, error) {
	fields := fieldsOf(t)
	if n.Kind != yaml.MappingNode {
		if len(fields) > maxListed {
			return nil, errors.New("must be a mapping of fields")
		}
		return nil, fmt.Errorf("must be a mapping, with fields from %s", strings.Join(namesOf(fields), ", "))
	}
	object := map[string]any{}
	var meant []string
	for _, p := range s.pairs(n, field, strings.ToLower) {
		if known, found := fields[strings.ToLower(p.Key.Value)]; !found {
			meant = append(meant, s.reportUnknown(p, field, fields))
		} else if value := s.convert(p.Value, known.Type, child(field, known.Name), p.Line); value != nil {
			object[known.Name] = value
		}
	}
	for _, name := range meant {
		if name != "" && object[name] == nil {
			s.lost[child(field, name)] = true
		}
	}
	return object, nil
}

// maxListed is the most fields that a message lists.
const maxListed = 16

// reportUnknown returns the field that was probably meant, if there is one.
func (s *source) reportUnknown(p yamlfile.Pair, field string, fields map[string]reflect.StructField) string {
	if s.problems.full() {
		return ""
	}
	message := fmt.Sprintf("unknown field %q", p.Key.Value)
	if s.secret {
		message = "unknown field"
	}
	names := namesOf(fields)
	near := nearest(p.Key.Value, names)
	if near != "" {
		message += "; did you mean " + near + "?"
	} else if len(names) <= maxListed {
		message += "; the fields here are " + strings.Join(names, ", ")
	}
	s.reportAt(p.Line, field, "%s", message)
	return near
}

func (s *source) convertMap(n *yaml.Node, t reflect.Type, field string) (map[string]any, error) {
	if n.Kind != yaml.MappingNode {
		return nil, errors.New("must be a mapping, with lines such as key: value")
	}
	object := map[string]any{}
	for _, p := range s.pairs(n, field, yamlfile.Exactly) {
		at := entry(field, p.Key.Value)
		if s.secret && !slices.Contains(secretKeys, p.Key.Value) {
			at = entry(field, "...")
		}
		s.lines[at] = p.Line
		if yamlfile.IsNull(p.Value) && t.Elem().Kind() == reflect.Bool {
			s.lose(p.Line, at, "must be true or false")
		} else if yamlfile.IsNull(p.Value) && p.Value.Value == "" && n.Style&yaml.FlowStyle != 0 {
			// {a: b,c} has the keys a and c.
			s.lose(p.Line, at, `has no value; between braces, put a value with a comma in quotes, and write "" for an empty one`)
		}
		object[p.Key.Value] = s.convert(p.Value, t.Elem(), at, p.Line)
	}
	return object, nil
}

func (s *source) convertList(n *yaml.Node, t reflect.Type, field string) ([]any, error) {
	if n.Kind != yaml.SequenceNode {
		return nil, errors.New("must be a list, as in [a, b]")
	}
	list := make([]any, len(n.Content))
	for i, element := range n.Content {
		if yamlfile.IsNull(element) {
			s.lose(element.Line, item(field, i), "is empty")
		}
		list[i] = s.convert(yamlfile.Follow(element), t.Elem(), item(field, i), element.Line)
	}
	return list, nil
}

// convertCustom is for types that read their own JSON, such as durations and quantities.
func convertCustom(n *yaml.Node, t reflect.Type) (any, error) {
	isQuantity := strings.Contains(t.Name(), "Quantity")
	if n.Kind == yaml.ScalarNode && (!isQuantity || quantity.CheckSize(n.Value) == nil) {
		for _, value := range []any{n.Value, json.Number(n.Value)} {
			if data, err := json.Marshal(value); err == nil && n.Value != "" && json.Unmarshal(data, reflect.New(t).Interface()) == nil {
				return value, nil
			}
		}
	}
	switch {
	case strings.Contains(t.Name(), "Duration"):
		return nil, errors.New("must be a duration with a unit, such as 90s or 4m")
	case isQuantity:
		return nil, errors.New("must be a quantity, such as 500Mi")
	default:
		return nil, errors.New("must be a time, such as 2030-01-31T12:00:00Z")
	}
}

var leadingZero = regexp.MustCompile(`^[-+]?0\d`)

func convertScalar(text string, t reflect.Type) (any, error) {
	zero := reflect.Zero(t)
	switch {
	case t.Kind() == reflect.String:
		return text, nil
	case t.Kind() == reflect.Slice:
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		if err != nil {
			return nil, errors.New("is not base64; plain text goes under stringData")
		}
		return data, nil
	case t.Kind() == reflect.Bool:
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			return true, nil
		case "false", "no", "off":
			return false, nil
		}
		return nil, errors.New("must be true or false")
	case leadingZero.MatchString(text):
		return nil, errors.New("begins with 0, so it may be octal or decimal; leave the 0 out")
	case zero.CanFloat():
		number, err := strconv.ParseFloat(text, t.Bits())
		if err != nil || math.IsInf(number, 0) || math.IsNaN(number) {
			return nil, errors.New("must be a number")
		}
		return number, nil
	}
	number, err := strconv.ParseInt(text, 10, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return nil, errors.New("must be a whole number")
	case err != nil, zero.CanInt() && zero.OverflowInt(number), zero.CanUint() && (number < 0 || zero.OverflowUint(uint64(number))):
		return nil, errors.New("is out of range")
	}
	return number, nil
}

var fieldCache sync.Map

// fieldsOf returns a struct's fields by their JSON names in lower case. Name is the JSON name.
func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	if cached, found := fieldCache.Load(t); found {
		return cached.(map[string]reflect.StructField)
	}
	fields := map[string]reflect.StructField{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous {
			maps.Copy(fields, fieldsOf(field.Type))
		} else if name != "" && name != "-" {
			fields[strings.ToLower(name)] = reflect.StructField{Name: name, Type: field.Type}
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

func namesOf(fields map[string]reflect.StructField) (names []string) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		names = append(names, fields[key].Name)
	}
	return names
}
