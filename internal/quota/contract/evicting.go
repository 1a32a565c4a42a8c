package contract

import (
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/json"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
)

// An EvictingPod is one version of a pod, with the strategic merge patches that ready it for its eviction and undo that.
//
// The Job controller counts a pod that fails or is deleted only if that has its finalizer. It takes the finalizer off itself
// before it deletes a pod, as when parallelism is lowered.
type EvictingPod struct {
	UID, ResourceVersion string
	OfJob                bool
}

type evictingMetadata struct {
	ResourceVersion  string             `json:"resourceVersion"`
	Annotations      map[string]*string `json:"annotations"`
	AddFinalizers    []string           `json:"finalizers,omitempty"`
	RemoveFinalizers []string           `json:"$deleteFromPrimitiveList/finalizers,omitempty"`
}

// Annotate returns the patch that annotates the pod, and takes off the Job controller's finalizer.
func (p EvictingPod) Annotate() []byte {
	return p.patch(&p.UID, evictingMetadata{RemoveFinalizers: p.finalizers()})
}

// Restore returns the patch that undoes Annotate.
func (p EvictingPod) Restore() []byte {
	return p.patch(nil, evictingMetadata{AddFinalizers: p.finalizers()})
}

func (p EvictingPod) finalizers() []string {
	if !p.OfJob {
		return nil
	}
	return []string{batchv1.JobTrackingFinalizer}
}

func (p EvictingPod) patch(annotation *string, meta evictingMetadata) []byte {
	meta.ResourceVersion, meta.Annotations = p.ResourceVersion, map[string]*string{aaq.EvictingAnnotation: annotation}
	data, _ := json.Marshal(map[string]evictingMetadata{"metadata": meta}) // every such patch has a JSON form
	return data
}
