package charge

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// The two resources, beside pods, whose cost depends on more than their existence.
var (
	Services     = corev1.Resource("services")
	VolumeClaims = corev1.Resource("persistentvolumeclaims")
)

// Varies reports whether an update can change what an object of a resource, other than pods, costs.
func Varies(resource schema.GroupResource) bool {
	return resource == Services || resource == VolumeClaims
}

// A Stored is any API object.
type Stored interface {
	metav1.Object
	runtime.Object
}

// Blank returns an empty object of the type that Object needs for a resource.
func Blank(resource schema.GroupResource) Stored {
	switch resource {
	case Services:
		return &corev1.Service{}
	case VolumeClaims:
		return &corev1.PersistentVolumeClaim{}
	default:
		return &metav1.PartialObjectMetadata{}
	}
}

// Object describes an object other than a pod to the ledger.
func Object(resource schema.GroupResource, object Stored) ledger.Object {
	var cost ledger.Cost
	switch typed := object.(type) {
	case *corev1.Service:
		cost.Price = ledger.NewPrice(Amounts(must(serviceEvaluator.Usage(typed))))
	case *corev1.PersistentVolumeClaim:
		cost = ledger.Cost{Scope: volumeClaimScope(typed), Price: ledger.NewPrice(Amounts(must(volumeClaimEvaluator.Usage(typed))))}
	default:
		amounts := ledger.Amounts{ledger.Key(countPrefix + resource.String()): ledger.Units(1)}
		if resource.Group == "" && countedByName.Has(corev1.ResourceName(resource.Resource)) {
			amounts[ledger.Key(resource.Resource)] = ledger.Units(1)
		}
		cost.Price = ledger.NewPrice(amounts)
	}
	return ledger.Object{
		ID:      ledger.ID{Resource: resource.String(), Namespace: object.GetNamespace(), Name: object.GetName()},
		Version: Version(object),
		Cost:    cost,
	}
}
