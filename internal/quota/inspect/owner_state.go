package inspect

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
)

// stoppingConditions has words for the conditions by which Kubernetes' kinds and the frameworks say that they make no more pods.
var stoppingConditions = map[string]string{
	"Complete": "it has finished", "Completed": "it has finished", "Succeeded": "it has finished",
	"Failed": "it has failed", "FailureTarget": "it has failed", "ReplicaFailure": "the creation of its pods is refused",
}

// whyStopped says why an owner of any kind makes no pods, if one of the usual fields tells.
func whyStopped(owner *unstructured.Unstructured) string {
	field := func(path ...string) any {
		value, _, _ := unstructured.NestedFieldNoCopy(owner.Object, path...) // a field of another shape says nothing
		return value
	}
	conditions, _ := field("status", "conditions").([]any)
	for _, entry := range conditions {
		condition, _ := entry.(map[string]any)
		kind, _ := condition["type"].(string)
		words := stoppingConditions[kind]
		if words == "" || condition["status"] != string(metav1.ConditionTrue) {
			continue
		}
		if message, _ := condition["message"].(string); message != "" && strings.Contains(kind, "Fail") {
			return words + ": " + message
		}
		return words
	}
	suspended := slices.Contains([]any{field("spec", "suspend"), field("spec", "runPolicy", "suspend")}, any(true))
	switch {
	case owner.GetDeletionTimestamp() != nil:
		return "it is being deleted"
	case suspended && owner.GetAnnotations()[aaq.RequeuedAnnotation] != "":
		return "it is suspended. Berth has sent it back to the queue because its gang was not scheduled whole, and resumes it unless someone else has suspended it"
	case suspended:
		return "it is suspended"
	case field("spec", "replicas") == any(int64(0)) || field("spec", "parallelism") == any(int64(0)):
		return "it is scaled to zero"
	}
	return ""
}

// lastRefusal returns words for the latest refused create of the top owner or of an object below it, if an event shows one.
func (o *ownership) lastRefusal(ctx context.Context) (string, error) {
	events, err := o.kube.CoreV1().Events(o.namespace).List(ctx, metav1.ListOptions{FieldSelector: "reason=FailedCreate"})
	if apierrors.IsForbidden(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	for _, event := range events.Items {
		about := event.InvolvedObject
		below, err := o.leadsToTop(ctx, metav1.OwnerReference{APIVersion: about.APIVersion, Kind: about.Kind, UID: about.UID})
		if err != nil {
			return "", err
		}
		if below {
			return "the creation of a pod was refused: " + event.Message, nil
		}
	}
	return "", nil
}
