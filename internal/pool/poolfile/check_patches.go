package poolfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	strictjson "sigs.k8s.io/json"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// maxPatchBytes bounds all patches together, and the other limits those of one target. Each merge takes time in the
// square of a list's length.
const (
	maxPatchBytes     = 64 << 10
	maxPatchDocuments = 20
	maxPatchValues    = 2000
)

// A draft stands for what kubeadm will generate for a target. It has the target's type, and only its container.
type draft struct {
	goType reflect.Type
	json   []byte
	// unsure is set once a JSON patch has been passed over, which may have added containers.
	unsure bool
	// documents counts the patches so far, of which one text may have several, and values what is in them.
	documents, values int
}

func newDraft(target berth.PatchTarget) *draft {
	const pod = `{"spec": {"containers": [{"name": %q, "image": "kubeadm's"}]}}`
	switch target {
	case berth.PatchKubelet:
		return &draft{goType: reflect.TypeFor[kubeletconfig.KubeletConfiguration](), json: []byte("{}")}
	case berth.PatchCoreDNS:
		return &draft{goType: reflect.TypeFor[appsv1.Deployment](), json: fmt.Appendf(nil, `{"spec": {"template": `+pod+`}}`, "coredns")}
	default:
		return &draft{goType: reflect.TypeFor[corev1.Pod](), json: fmt.Appendf(nil, pod, target)}
	}
}

func (l *loader) checkPatches() {
	drafts, size := map[berth.PatchTarget]*draft{}, 0
	for i, patch := range l.Pool.Spec.Kubeadm.Patches {
		field := item("spec.kubeadm.patches", i)
		switch size += len(patch.Patch); {
		case size > maxPatchBytes:
			l.report(field+".patch", "with this one, the patches have more than %d KiB", maxPatchBytes>>10)
			return
		case !slices.Contains(patchTargets, patch.Target):
			l.report(field+".target", "must be %s%s", oneOf(asStrings(patchTargets)), suggest(string(patch.Target), asStrings(patchTargets)))
		case !slices.Contains(patchTypes, patch.Type):
			l.checkChoice(field+".type", string(patch.Type), asStrings(patchTypes)...)
		default:
			if drafts[patch.Target] == nil {
				drafts[patch.Target] = newDraft(patch.Target)
			}
			if err := l.tryPatch(drafts[patch.Target], patch); err != nil {
				l.report(field+".patch", "%v", err)
			}
		}
	}
}

// hugeExponent matches a value that would take very long to read as a quantity.
var hugeExponent = regexp.MustCompile(`"[-+]?[\d.]*[eE][-+]?\d{3,}\s*"|"\s+[-+]?[\d.]*[eE][-+]?\d{3,}`)

func (l *loader) tryPatch(d *draft, patch berth.KubeadmPatch) error {
	documents, err := l.objects.JSON([]byte(patch.Patch))
	if err != nil {
		return fmt.Errorf("in this text, %w", err)
	}
	if len(documents) == 0 {
		return errors.New("is needed: the patch, as text in YAML or JSON")
	}
	d.documents += len(documents)
	if d.documents > maxPatchDocuments {
		return fmt.Errorf("with this one, %s has more than %d patches", patch.Target, maxPatchDocuments)
	}
	for _, document := range documents {
		d.values += countValues(document)
		switch isList := document[0] == '['; {
		case d.values > maxPatchValues:
			err = fmt.Errorf("with this one, the patches of %s have more than %d keys and values", patch.Target, maxPatchValues)
		case hugeExponent.Match(document):
			err = errors.New("has a number whose exponent has more than two digits")
		case patch.Type == berth.PatchJSON && isList:
			d.unsure, err = true, checkOperations(document, d.goType)
		case patch.Type == berth.PatchJSON:
			err = errors.New("a patch of type json must be a list of operations, as in [{op: add, path: /metadata/labels/team, value: a}]")
		case isList:
			err = errors.New("is a list, so it needs type: json")
		case document[0] != '{':
			err = errors.New("must be a mapping of the fields to change, as text in YAML or JSON; it is not the name of a file")
		default:
			err = d.merge(patch.Type, document)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// countValues counts the keys and single values of valid JSON, and each mapping and list as one more.
func countValues(document []byte) (count int) {
	for tokens := json.NewDecoder(bytes.NewReader(document)); ; {
		token, err := tokens.Token()
		if err != nil {
			return count
		}
		if token != json.Delim('}') && token != json.Delim(']') {
			count++
		}
	}
}

// merge applies a patch with the libraries that kubeadm uses, and checks the result.
func (d *draft) merge(kind berth.PatchType, patch []byte) (err error) {
	var patched []byte
	object := reflect.New(d.goType).Interface()
	if kind == berth.PatchMerge {
		patched, err = jsonpatch.MergePatch(d.json, patch)
	} else {
		patched, err = mergeStrategically(d.json, patch, object)
	}
	if err != nil {
		return fmt.Errorf("cannot be applied to a %s: %w", d.goType.Name(), err)
	}
	if err := decodeStrictly(withoutDirectives(patched), object); err != nil {
		return fmt.Errorf("does not fit a %s: %w", d.goType.Name(), err)
	}
	for _, container := range containersOf(object) {
		switch {
		case container.Image != "":
		case kind == berth.PatchMerge:
			return fmt.Errorf("leaves the container %q without an image, since type merge replaces whole lists; use type strategic", container.Name)
		case !d.unsure:
			return fmt.Errorf("adds a container %q without an image; to change kubeadm's container, give its name, which is the target's or coredns", container.Name)
		}
	}
	d.json = patched
	return nil
}

// mergeStrategically turns into an error the panics that the library has for lists of the wrong shape.
func mergeStrategically(original, patch []byte, object any) (patched []byte, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("one of its lists has items of the wrong kind")
		}
	}()
	return strategicpatch.StrategicMergePatch(original, patch, object)
}

// withoutDirectives takes out the keys such as $patch, which a merge leaves in where the draft lacks what they refer to.
func withoutDirectives(data []byte) []byte {
	var items []json.RawMessage
	var fields map[string]json.RawMessage
	switch {
	case data[0] == '[' && json.Unmarshal(data, &items) == nil:
		for i := range items {
			items[i] = withoutDirectives(items[i])
		}
		data, _ = json.Marshal(items) // each item is valid JSON
	case data[0] == '{' && json.Unmarshal(data, &fields) == nil:
		for name, value := range fields {
			fields[name] = withoutDirectives(value)
			if strings.HasPrefix(name, "$") {
				delete(fields, name)
			}
		}
		data, _ = json.Marshal(fields) // each value is valid JSON
	}
	return data
}

// decodeStrictly also refuses unknown fields, which kubeadm would drop without a word.
func decodeStrictly(data []byte, into any) error {
	unknown, err := strictjson.UnmarshalStrict(data, into)
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	if len(unknown) > 0 {
		return unknown[0]
	}
	return nil
}

func containersOf(object any) []corev1.Container {
	switch object := object.(type) {
	case *corev1.Pod:
		return object.Spec.Containers
	case *appsv1.Deployment:
		return object.Spec.Template.Spec.Containers
	}
	return nil
}

// checkOperations checks a JSON patch against a type. Whether a path exists is known only once kubeadm has run.
func checkOperations(patch []byte, target reflect.Type) error {
	var operations []struct {
		Op    string          `json:"op"`
		Path  *string         `json:"path"`
		From  *string         `json:"from"`
		Value json.RawMessage `json:"value"`
	}
	if err := decodeStrictly(patch, &operations); err != nil {
		return errors.New("must be a list of operations, each with op, path and perhaps value or from")
	}
	for i, operation := range operations {
		if err := checkOperation(target, operation.Op, operation.Path, operation.From, operation.Value); err != nil {
			return fmt.Errorf("operation %d: %w", i+1, err)
		}
	}
	return nil
}

func checkOperation(target reflect.Type, op string, path, from *string, value json.RawMessage) error {
	if path == nil {
		return errors.New("path is needed")
	}
	valueType, err := typeAt(target, *path)
	if err != nil {
		return err
	}
	switch op {
	case "remove":
	case "add", "replace", "test":
		if value == nil {
			return fmt.Errorf("%s needs a value", op)
		}
		if err := decodeStrictly(value, reflect.New(valueType).Interface()); err != nil {
			return fmt.Errorf("the value does not fit %s: %w", *path, err)
		}
	case "move", "copy":
		if from == nil {
			return fmt.Errorf("%s needs from", op)
		}
		_, err = typeAt(target, *from)
	default:
		return errors.New("op must be add, remove, replace, move, copy or test")
	}
	return err
}

// typeAt follows a JSON pointer through a type.
func typeAt(t reflect.Type, pointer string) (reflect.Type, error) {
	steps := strings.Split(pointer, "/")
	if steps[0] != "" {
		return nil, fmt.Errorf("the path %q must begin with /", pointer)
	}
	for _, step := range steps[1:] {
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		_, notIndex := strconv.Atoi(step)
		switch {
		case t.Kind() == reflect.Map, t.Kind() == reflect.Slice && (notIndex == nil || step == "-"):
			t = t.Elem()
		case t.Kind() == reflect.Slice:
			return nil, fmt.Errorf("in the path %q, %q must be a position in the list, or - for its end", pointer, step)
		case t.Kind() != reflect.Struct:
			return nil, fmt.Errorf("the path %q goes on after a single value; write ~1 for a / in a key", pointer)
		case fieldsOf(t)[strings.ToLower(step)].Name != step || step == "":
			return nil, fmt.Errorf("the path %q has the unknown field %q%s", pointer, step, suggest(step, namesOf(fieldsOf(t))))
		default:
			t = fieldsOf(t)[strings.ToLower(step)].Type
		}
	}
	return t, nil
}
