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

// clockSkew is how far the last leader's clock may be ahead.
const clockSkew = time.Minute

// Requeued is the value of the annotation with which Berth suspends the owner of a gang. The next leader reads it, and may
// be another release of Berth, so fields may be added but not changed.
type Requeued struct {
	// Count is how often the gang has been sent back, and NotBefore the time until which it stays out of the queue.
	Count     int         `json:"count"`
	NotBefore metav1.Time `json:"notBefore,omitzero"`
	// Evicted is when Berth last evicted the owner's pods. Those that replace them count as having waited since Queued.
	Evicted metav1.Time `json:"evicted,omitzero"`
	Queued  metav1.Time `json:"queued,omitzero"`
}

// Read returns an owner's annotation. It takes a value that cannot be read for none, since a user may have edited it.
func Read(owner metav1.Object) (r Requeued) {
	text := owner.GetAnnotations()[aaq.RequeuedAnnotation]
	if text == "" || json.Unmarshal([]byte(text), &r) != nil ||
		time.Until(r.NotBefore.Time) > 2*LongestBackoff || time.Until(r.Evicted.Time) > clockSkew {
		return Requeued{}
	}
	if created := owner.GetCreationTimestamp(); !r.Evicted.IsZero() && r.Queued.Before(&created) {
		r.Queued = created
	}
	return r
}

// IsByBerth reports whether Berth alone has suspended an owner that is suspended. Whoever changes the field afterwards
// becomes its manager, and whoever applies the same value shares it.
func IsByBerth(kind *framework.Kind, owner metav1.Object) (found bool) {
	if r := Read(owner); kind.SuspendField == nil || r.Count <= 0 && r.Evicted.IsZero() {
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

// A Change is what a patch does to an owner.
type Change struct {
	// Requeued, if set, replaces its annotation.
	Requeued *Requeued
	// Suspend, if set, suspends it or resumes it.
	Suspend *bool
}

// Resume is the change that resumes an owner.
var Resume = Change{Suspend: new(false)}

// Patch returns the merge patch that makes the change to one version of an owner.
func (c Change) Patch(kind *framework.Kind, resourceVersion string) ([]byte, error) {
	var patch unstructured.Unstructured
	patch.SetResourceVersion(resourceVersion)
	if c.Requeued != nil {
		text, _ := json.Marshal(c.Requeued) // it always has a JSON form
		patch.SetAnnotations(map[string]string{aaq.RequeuedAnnotation: string(text)})
	}
	if c.Suspend != nil {
		if err := unstructured.SetNestedField(patch.Object, *c.Suspend, kind.SuspendField...); err != nil {
			return nil, err
		}
	}
	return json.Marshal(patch.Object)
}
