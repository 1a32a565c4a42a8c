package specs

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// Offers is what a cluster has that a quota could limit. Its sets must not be changed.
type Offers struct {
	// OnNodes has the resources of which some node has any.
	OnNodes sets.Set[corev1.ResourceName]
	// Devices is nil on a cluster without DRA.
	Devices *device.Catalog
	// Unserved has those results of NeededResource that the API server is known not to serve in namespaces.
	Unserved sets.Set[schema.GroupResource]
}

// NeededResource returns the kind of object, other than pods, without which a key limits nothing.
func NeededResource(key corev1.ResourceName) (resource schema.GroupResource, needed bool) {
	if vm.IsGuestKey(key) {
		return vm.Instances.GroupResource(), true
	}
	return charge.CountedResource(key)
}

// lack says why nothing in the cluster would be charged to a key as it seems to be meant, if that is so.
func (o Offers) lack(key corev1.ResourceName, settings Settings) string {
	resource, needsResource := NeededResource(key)
	switch {
	case vm.IsGuestKey(key) && settings.VMMode == aaq.IgnoreVmiCalculator:
		return "the mode IgnoreVmiCalculator charges no guest"
	case vm.IsGuestKey(key) && o.Unserved.Has(resource):
		return "KubeVirt is not installed"
	case needsResource && o.Unserved.Has(resource):
		return fmt.Sprintf("the cluster has no resource %s in its namespaces", resource)
	case needsResource:
		return ""
	case !charge.IsPodKey(key):
		return "quotas do not count these objects"
	case charge.IsDeviceKey(key):
		return o.lackOfDevices(key)
	}
	if o.Devices != nil {
		if misspelling := o.Devices.Warning(key); misspelling != "" && !o.offersExtended(key) {
			return misspelling
		}
	}
	name, extended := charge.ExtendedResource(key)
	switch {
	case settings.Sidecars > 0: // A sidecar evaluator may charge any key.
		return ""
	case extended && !o.offersExtended(key):
		return fmt.Sprintf("no node and no DeviceClass offers %s", name)
	case !extended && !charge.IsNativePodKey(key):
		return "no pod is charged to it"
	default:
		return ""
	}
}

func (o Offers) offersExtended(key corev1.ResourceName) bool {
	name, _ := charge.ExtendedResource(key)
	return o.OnNodes.Has(name) || o.Devices != nil && o.Devices.Charges(ledger.Key(corev1.DefaultResourceRequestsPrefix+name))
}

func (o Offers) lackOfDevices(key corev1.ResourceName) string {
	if o.Devices == nil {
		return "the cluster does not serve DRA"
	}
	if name, extended := charge.ExtendedResource(key); extended {
		// The extended resource that is named after a class counts what the class's own key does.
		key = corev1.ResourceName(strings.TrimPrefix(string(name), resourceapi.ResourceDeviceClassPrefix) + corev1.ResourceClaimsPerClass)
	}
	return o.Devices.Warning(key)
}

// devicesLeftOut returns a note for each driver of whose devices some limits count only a part.
func (o Offers) devicesLeftOut(hard corev1.ResourceList) (notes []Warning) {
	if o.Devices == nil {
		return nil
	}
	leftOut := o.Devices.LeftOut(hard)
	for _, driver := range slices.Sorted(maps.Keys(leftOut)) {
		notes = append(notes, Warning{aaq.ReasonAsExpected, fmt.Sprintf("This quota does not count some devices of driver %s, which pods can request "+
			"through DeviceClass %s. To count them too, limit the count of a class that selects the whole driver.", driver, device.Some(leftOut[driver]))})
	}
	return notes
}
