package gate

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/contract"
)

// Each namespace has one template and one claim for its pods to share.
const (
	simTemplate    = "template"
	simSharedClaim = "shared"
	simUseName     = "gpu"

	smallMemory, largeMemory = 16, 32
)

var (
	simClass = &resourceapi.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}}
	// simDevices is how many devices the claims of each namespace ask for.
	simDevices = map[string]int64{"a": 1, "b": 2}
	simShapes  = map[string]*device.Shape{"a": device.ShapeOf(simRequests("a")), "b": device.ShapeOf(simRequests("b"))}

	smallDevices, largeDevices = newSlice("small", smallMemory), newSlice("large", largeMemory)
)

func simRequests(namespace string) []resourceapi.DeviceRequest {
	return []resourceapi.DeviceRequest{{Name: simUseName, Exactly: &resourceapi.ExactDeviceRequest{
		DeviceClassName: simClass.Name, AllocationMode: resourceapi.DeviceAllocationModeExactCount, Count: simDevices[namespace],
	}}}
}

func newSlice(pool string, memory int64) *resourceapi.ResourceSlice {
	slice := &resourceapi.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: pool}}
	slice.Spec = resourceapi.ResourceSliceSpec{Driver: "example.com", NodeName: &pool, Pool: resourceapi.ResourcePool{Name: pool, ResourceSliceCount: 1}}
	for i := range 2 {
		slice.Spec.Devices = append(slice.Spec.Devices, resourceapi.Device{
			Name:     fmt.Sprint("gpu-", i),
			Capacity: map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{"memory": {Value: *resource.NewQuantity(memory, resource.DecimalSI)}},
		})
	}
	return slice
}

func (s *simulation) publishLargeDevices() {
	if len(s.slices.rows) == 1 {
		s.commit(0, func() { s.slices.put(largeDevices.DeepCopy()) })
	}
}

func (s *simulation) newClaim(namespace, name string) *resourceapi.ResourceClaim {
	claim := &resourceapi.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: s.newUID()}}
	claim.Spec.Devices.Requests = simRequests(namespace)
	return claim
}

func sharesClaim(pod *corev1.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 && pod.Spec.ResourceClaims[0].ResourceClaimName != nil
}

// claimNameOf returns the claim that a pod has or will have, if any.
func claimNameOf(pod *corev1.Pod) string {
	switch {
	case len(pod.Spec.ResourceClaims) == 0:
		return ""
	case sharesClaim(pod):
		return simSharedClaim
	default:
		return "of-" + string(pod.UID)
	}
}

// submitDevicePod and what it calls take the steps of the claim controller and the scheduler.
func (s *simulation) submitDevicePod(namespace string) {
	s.createDevicePod(withRate(s.newPod(namespace), s.pickRate()), s.chance(35), func(*corev1.Pod) {})
}

func (s *simulation) createDevicePod(pod *corev1.Pod, shared bool, done func(*corev1.Pod)) {
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: simUseName, ResourceClaimTemplateName: new(simTemplate)}}
	if shared {
		pod.Spec.ResourceClaims[0] = corev1.PodResourceClaim{Name: simUseName, ResourceClaimName: new(simSharedClaim)}
	}
	s.createPod(pod, false, func(pod *corev1.Pod) {
		switch {
		case pod == nil:
		case sharesClaim(pod):
			s.schedule(pod)
		default:
			s.soon(func() { s.makeClaim(pod) })
		}
		done(pod)
	})
}

func (s *simulation) makeClaim(pod *corev1.Pod) {
	ended := func() bool {
		now := s.pods.now(pod)
		return now == nil || now.Status.Phase == corev1.PodSucceeded
	}
	if ended() {
		return
	}
	claim := s.newClaim(pod.Namespace, claimNameOf(pod))
	claim.Annotations = map[string]string{resourceapi.PodResourceClaimAnnotation: simUseName}
	claim.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))}
	s.admit(simReview{path: contract.PathClaim, resource: device.Claims, object: claim}, func(uint64) bool {
		s.commit(0, func() { s.claims.put(claim) })
		return true
	}, func(code int32) {
		if code != http.StatusOK {
			s.after(5*time.Second, func() { s.makeClaim(pod) })
			return
		}
		s.when(ended, func() { s.commit(0, func() { s.claims.drop(s.claims.now(claim)) }) })
		s.soon(func() {
			s.changePod(pod, func(pod *corev1.Pod) {
				pod.Status.ResourceClaimStatuses = []corev1.PodResourceClaimStatus{{Name: simUseName, ResourceClaimName: &claim.Name}}
			})
			s.schedule(pod)
		})
	})
}

// schedule allocates a pod's claim once it is released, and binds the pod.
func (s *simulation) schedule(pod *corev1.Pod) {
	s.when(func() bool { return holds(s.pods.now(pod)) }, func() {
		old, found := s.claims.named(pod.Namespace, claimNameOf(pod))
		switch {
		case !found || !holds(s.pods.now(pod)):
		case old.Status.Allocation != nil:
			s.changePod(pod, func(pod *corev1.Pod) { pod.Spec.NodeName = "node" })
		default:
			s.allocate(old, pod, func(code int32) {
				s.after(map[bool]time.Duration{false: 5 * time.Second}[code == http.StatusOK], func() { s.schedule(pod) })
			})
		}
	})
}

// allocate takes no notice of who else has the devices, and neither does quota.
func (s *simulation) allocate(old *resourceapi.ResourceClaim, pod *corev1.Pod, done func(code int32)) {
	claim, from := old.DeepCopy(), simPick(s, s.slices.rows...).Spec
	claim.Status.ReservedFor = []resourceapi.ResourceClaimConsumerReference{{Resource: "pods", Name: pod.Name, UID: pod.UID}}
	claim.Status.Allocation = &resourceapi.AllocationResult{}
	for _, d := range from.Devices[:simDevices[claim.Namespace]] {
		results := &claim.Status.Allocation.Devices.Results
		*results = append(*results, resourceapi.DeviceRequestAllocationResult{Request: simUseName, Driver: from.Driver, Pool: from.Pool.Name, Device: d.Name})
	}
	s.admit(simReview{path: contract.PathClaim, resource: device.Claims, subresource: "status", object: claim, old: old}, func(uint64) bool {
		if s.claims.now(old) != old {
			return false
		}
		s.reached[gotAllocation]++
		s.commit(0, func() { s.claims.put(claim) })
		if claim.Name == simSharedClaim {
			s.deallocateOnceUnused(claim)
		}
		return true
	}, done)
}

func (s *simulation) deallocateOnceUnused(claim *resourceapi.ResourceClaim) {
	unused := func() bool {
		return !slices.ContainsFunc(s.pods.rows, func(pod *corev1.Pod) bool {
			return pod.Namespace == claim.Namespace && sharesClaim(pod) && !isGated(pod) && pod.Status.Phase != corev1.PodSucceeded
		})
	}
	s.when(unused, func() {
		if !unused() {
			s.deallocateOnceUnused(claim)
			return
		}
		freed := claim.DeepCopy()
		freed.Status = resourceapi.ResourceClaimStatus{}
		s.commit(0, func() { s.claims.put(freed) })
	})
}
