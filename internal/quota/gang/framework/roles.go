package framework

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-dev/berth/internal/text/quantity"
)

// reader makes a Kind.Read of a function that takes the few fields it needs as a struct.
func reader[T any](read func(*T) Spec) func(*unstructured.Unstructured) (Spec, error) {
	return func(object *unstructured.Unstructured) (Spec, error) {
		var fields T
		err := checkQuantities(object.Object, false)
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &fields)
		}
		if err != nil {
			return Spec{}, fmt.Errorf("read %s %s/%s: %w", object.GetKind(), object.GetNamespace(), object.GetName(), err)
		}
		return read(&fields), nil
	}
}

// quantityFields has the fields of a pod template that are a quantity, or a map of them.
var quantityFields = []string{"requests", "limits", "overhead", "sizeLimit", "divisor"}

// checkQuantities refuses a value with a quantity that Kubernetes' parser would work on for ever. To the API server, a
// quantity in a custom resource is only a string.
func checkQuantities(value any, isQuantity bool) (err error) {
	switch value := value.(type) {
	case string:
		if isQuantity {
			err = quantity.CheckSize(strings.TrimSpace(value))
		}
	case []any:
		for _, item := range value {
			err = cmp.Or(err, checkQuantities(item, isQuantity))
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			err = cmp.Or(err, checkQuantities(value[name], isQuantity || slices.Contains(quantityFields, name)))
		}
	}
	return err
}

func resourceOf(group, version, plural string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: group, Version: version, Resource: plural}
}

// specSuspend is where most kinds have their suspend field.
var specSuspend = []string{"spec", "suspend"}

// annotated is the metadata of an object whose annotations matter.
type annotated struct {
	Annotations map[string]string `json:"annotations"`
}

type condition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
}

func anyTrue(conditions []condition, types ...string) bool {
	return slices.ContainsFunc(conditions, func(c condition) bool { return c.Status == "True" && slices.Contains(types, c.Type) })
}

// clamp keeps a user's count between 0 and the first size that is too large, so that sums and products cannot overflow.
func clamp[N int | int32 | int64](n N) int {
	return int(min(max(n, 0), MaxSize+1))
}

// countOr returns a clamped count, or its default if the field is absent.
func countOr[N int32 | int64](n *N, absent int) int {
	if n == nil {
		return absent
	}
	return clamp(*n)
}

// A podSet is the pods that an object makes from one template. It becomes a role unless those pods leave the gang.
type podSet struct {
	name             string
	min, done, stage int
	later            bool
	template         *corev1.PodTemplateSpec
}

// rolesOf leaves out the sets whose pods will not be members, since the gang would wait for them for ever. Of two sets
// with one name it keeps the first, as their pods cannot be told apart.
func rolesOf(sets ...podSet) []Role {
	var roles []Role
	seen := map[string]bool{}
	for _, set := range sets {
		if seen[set.name] || !staysInGang(set.template) {
			continue
		}
		seen[set.name] = true
		role := Role{Name: set.name, Min: clamp(set.min), Done: clamp(min(set.done, set.min)), Stage: set.stage}
		if set.later {
			role.Later = set.template
		}
		roles = append(roles, role)
	}
	return roles
}

// lowerTo applies a minimum that is stated for a whole job. The sets that come first keep their pods.
func lowerTo(minAvailable int, sets []podSet) {
	for i := range sets {
		sets[i].min = min(sets[i].min, minAvailable)
		minAvailable -= sets[i].min
	}
}

func wantsNoPods(sets []podSet) bool {
	return !slices.ContainsFunc(sets, func(set podSet) bool { return set.min > 0 })
}
