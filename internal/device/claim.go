package device

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"
)

// A Shape is the part of a claim that its price depends on.
type Shape struct {
	// ID is the same for equal shapes.
	ID       string
	source   []resourceapi.DeviceRequest
	requests [][]Subrequest
}

// ShapeOf returns the shape of some requests.
func ShapeOf(requests []resourceapi.DeviceRequest) *Shape {
	text, _ := json.Marshal(requests) // every request has a JSON form
	shape := &Shape{ID: fmt.Sprintf("%.16x", sha256.Sum256(text)), source: requests}
	for _, request := range requests {
		shape.requests = append(shape.requests, SubrequestsOf(request))
	}
	return shape
}

// A Claim is all that pricing needs of a ResourceClaim.
type Claim struct {
	Shape     *Shape
	Allocated bool
	results   []resourceapi.DeviceRequestAllocationResult
	// Origin is set if the claim says that it was made for a pod.
	Origin *Origin
}

// An Origin is the pod, and its Use, that a claim says it was made for. Anybody can make it say so.
type Origin struct {
	Pod string
	UID types.UID
	Use string
	// Confirmed is set if the claim is reserved for that pod, which only the control plane can do.
	Confirmed bool
}

// ReadClaim digests a claim.
func ReadClaim(stored *resourceapi.ResourceClaim) *Claim {
	claim := &Claim{Shape: ShapeOf(stored.Spec.Devices.Requests)}
	if allocation := stored.Status.Allocation; allocation != nil {
		claim.Allocated, claim.results = true, allocation.Devices.Results
	}
	use := stored.Annotations[resourceapi.PodResourceClaimAnnotation]
	if stored.Annotations[resourceapi.ExtendedResourceClaimAnnotation] == "true" {
		use = ExtendedUse
	}
	if owner := metav1.GetControllerOfNoCopy(stored); owner != nil && use != "" {
		reserved := slices.ContainsFunc(stored.Status.ReservedFor, func(r resourceapi.ResourceClaimConsumerReference) bool {
			return r.UID == owner.UID
		})
		claim.Origin = &Origin{owner.Name, owner.UID, use, reserved}
	}
	return claim
}

// ExtendedUse is the name of the Use that stands for all of a pod's extended resources. No other can have it.
const ExtendedUse = "(extended)"

// A Use is one claim that a pod needs.
type Use struct {
	// Name is the pod's own name for it.
	Name string
	// Claim is empty until the pod's status says which claim was made for it. It stays empty for extended resources that
	// all come from device plugins.
	Claim, Template string
}

// Wants is what a pod asks for that may be DRA devices.
type Wants struct {
	Uses []Use
	// Extended has the extended resources, whether or not a class backs them.
	Extended map[corev1.ResourceName]int64
	// Bound is set once the pod has a node. From then on nothing is allocated for it.
	Bound bool
}

// WantsOf returns nil for a pod that can have no DRA devices.
func WantsOf(pod *corev1.Pod) *Wants {
	wants := Wants{Bound: pod.Spec.NodeName != ""}
	for i, entry := range pod.Spec.ResourceClaims {
		use := Use{Name: entry.Name}
		name, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i])
		if name != nil {
			use.Claim = *name
		} else if err == nil {
			continue // the status says that no claim is needed
		}
		if entry.ResourceClaimTemplateName != nil {
			use.Template = *entry.ResourceClaimTemplateName
		}
		wants.Uses = append(wants.Uses, use)
	}
	wants.Extended = extendedOf(pod)
	if status := pod.Status.ExtendedResourceClaimStatus; status != nil {
		wants.Uses = append(wants.Uses, Use{Name: ExtendedUse, Claim: status.ResourceClaimName})
	} else if len(wants.Extended) > 0 {
		wants.Uses = append(wants.Uses, Use{Name: ExtendedUse})
	}
	if len(wants.Uses) == 0 {
		return nil
	}
	return &wants
}

func extendedOf(pod *corev1.Pod) map[corev1.ResourceName]int64 {
	if !namesExtended(pod) {
		return nil // as for most pods, which are spared the sum
	}
	extended := map[corev1.ResourceName]int64{}
	for name, amount := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if schedulerutil.IsDRAExtendedResourceName(name) && amount.Sign() > 0 {
			extended[name] = amount.Value()
		}
	}
	return extended
}

func namesExtended(pod *corev1.Pod) bool {
	names := func(list corev1.ResourceList) bool {
		for name := range list {
			if schedulerutil.IsDRAExtendedResourceName(name) {
				return true
			}
		}
		return false
	}
	requests := func(c corev1.Container) bool { return names(c.Resources.Requests) }
	return slices.ContainsFunc(pod.Spec.Containers, requests) || slices.ContainsFunc(pod.Spec.InitContainers, requests) ||
		names(pod.Spec.Overhead)
}

// Names reports whether a pod is known to use a claim.
func (w *Wants) Names(claim string) bool {
	return slices.ContainsFunc(w.Uses, func(use Use) bool { return use.Claim == claim })
}

// Backed returns a request for each of a pod's extended resources that a class backs or that names one,
// whether or not it exists. The request is named after the resource.
func (c *Catalog) Backed(wants *Wants) (requests []resourceapi.DeviceRequest) {
	for _, name := range slices.Sorted(maps.Keys(wants.Extended)) {
		class, backed := strings.CutPrefix(string(name), resourceapi.ResourceDeviceClassPrefix)
		if stored := c.backing[name]; stored != nil {
			class, backed = stored.Name, true
		}
		if backed {
			requests = append(requests, resourceapi.DeviceRequest{Name: string(name), Exactly: &resourceapi.ExactDeviceRequest{
				DeviceClassName: class, AllocationMode: resourceapi.DeviceAllocationModeExactCount, Count: wants.Extended[name],
			}})
		}
	}
	return requests
}

// LeavesToPlugin reports whether the claim that the scheduler made for a pod's extended resources lacks some that a class
// backs. The scheduler leaves out those that the node's device plugins offer.
func (c *Catalog) LeavesToPlugin(wants *Wants, claim *Claim) bool {
	missing := map[string]int64{}
	for _, request := range c.Backed(wants) {
		missing[request.Exactly.DeviceClassName] += request.Exactly.Count
	}
	for _, o := range slices.Concat(claim.Shape.requests...) {
		missing[o.DeviceClassName] -= o.Count
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(missing)), func(count int64) bool { return count > 0 })
}
