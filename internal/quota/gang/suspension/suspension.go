// Package suspension has the patches with which Berth suspends and resumes the owner of a gang, and tells from the owner
// whether it was Berth that suspended it. It makes no request.
package suspension

import (
	"encoding/json"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/gang/framework"
)

// LongestBackoff is the most time that a gang which has been sent back stays out of the queue.
const LongestBackoff = time.Hour

// Requeued is the value of the annotation with which Berth suspends the owner of a gang. The next leader reads it, and may
// be another release of Berth, so fields may be added but not changed.
type Requeued struct {
	// Count is how often the gang has been sent back, and NotBefore the time until which it stays out of the queue.
	Count     int         `json:"count"`
	NotBefore metav1.Time `json:"notBefore"`
}

// Read returns an owner's annotation. It takes a value that cannot be read for none, since a user may have edited it.
func Read(owner metav1.Object) (r Requeued) {
	text := owner.GetAnnotations()[aaq.RequeuedAnnotation]
	if text == "" || json.Unmarshal([]byte(text), &r) != nil || time.Until(r.NotBefore.Time) > 2*LongestBackoff {
		return Requeued{}
	}
	return r
}

// IsByBerth reports whether Berth alone has suspended an owner that is suspended. Whoever changes the field afterwards
// becomes its manager, and whoever applies the same value shares it.
func IsByBerth(kind *framework.Kind, owner metav1.Object) (found bool) {
	if kind.SuspendField == nil || Read(owner).Count <= 0 {
		return false
	}
	for _, entry := range owner.GetManagedFields() {
		if entry.FieldsV1 == nil || !hasField(entry.FieldsV1.GetRawBytes(), kind.SuspendField) {
			continue
		}
		if !strings.HasPrefix(entry.Manager, contract.TermPrefix) {
			return false
		}
		found = true
	}
	return found
}

func hasField(fields []byte, path []string) bool {
	for _, name := range path {
		var children map[string]json.RawMessage
		if json.Unmarshal(fields, &children) != nil || children["f:"+name] == nil {
			return false
		}
		fields = children["f:"+name]
	}
	return true
}

// Patch returns the merge patch that suspends one version of an owner with an annotation or, if that is nil, resumes it.
func Patch(kind *framework.Kind, resourceVersion string, requeued *Requeued) ([]byte, error) {
	var patch unstructured.Unstructured
	patch.SetResourceVersion(resourceVersion)
	if requeued != nil {
		text, _ := json.Marshal(requeued) // it always has a JSON form
		patch.SetAnnotations(map[string]string{aaq.RequeuedAnnotation: string(text)})
	}
	if err := unstructured.SetNestedField(patch.Object, requeued != nil, kind.SuspendField...); err != nil {
		return nil, err
	}
	return json.Marshal(patch.Object)
}
