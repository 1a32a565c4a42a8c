package gate

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// newPod has a name that others may have had, or one that is made up after the gating webhook.
func (s *simulation) newPod(namespace string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "job-"}}
	if s.chance(50) {
		pod.Name, pod.GenerateName = fmt.Sprint("pod-", s.random.IntN(4)), ""
	}
	pod.Spec.Containers = []corev1.Container{{Name: "main"}}
	if s.chance(20) {
		pod.Spec.Priority = new(int32(1))
	}
	return withCPUs(pod, s.between(1, 3))
}

func withCPUs(pod *corev1.Pod, cpus int64) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI)}
	return pod
}

func cpusOf(pod *corev1.Pod) int64 { return pod.Spec.Containers[0].Resources.Requests.Cpu().Value() }
func isGated(pod *corev1.Pod) bool { return len(pod.Spec.SchedulingGates) > 0 }

func (s *simulation) submitPod(namespace string) {
	pod := withRate(s.newPod(namespace), s.pickRate())
	if s.chance(15) {
		pod.Spec.NodeName = "node"
	}
	s.createPod(pod, s.chance(5), func(*corev1.Pod) {})
}

// createPod takes a pod through admission, and calls done with the stored pod or nil.
func (s *simulation) createPod(submitted *corev1.Pod, dryRun bool, done func(*corev1.Pod)) {
	pod, deadline := submitted.DeepCopy(), time.Now().Add(abandonTime)
	if s.chance(70) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "kube-api-access-" + string(s.newUID())}}
		// A template that was copied from a running pod has the volume already, so all its pods share the name.
		if s.withServices && s.uids%2 == 0 {
			pod.Spec.Volumes[0].Name = "kube-api-access-copied"
		}
	}
	store := func(since uint64) bool {
		if _, taken := s.pods.named(pod.Namespace, pod.Name); taken || time.Now().After(deadline) || pod.Labels[simFails] != "" {
			return false
		}
		pod.CreationTimestamp = metav1.Now()
		s.commit(since, func() { s.putPod(pod, since) })
		return true
	}
	validate := func() {
		pod.UID = s.newUID()
		if pod.Name == "" {
			pod.Name = pod.GenerateName + string(pod.UID)
		}
		switch {
		case s.unlucky(5) || isGated(pod) && (dryRun || !store(0)):
			done(nil)
		case isGated(pod):
			done(pod)
		default:
			review, ended := s.reviewOfCreate(pod, dryRun)
			s.admit(review, store, func(code int32) {
				ended(code)
				switch code {
				case http.StatusOK:
					if canWait(pod) {
						s.reached[gotAhead]++
					}
					done(pod)
				case http.StatusTooManyRequests:
					s.reached[gotRepeat]++
					s.after(time.Second, func() { s.createPod(submitted, dryRun, done) })
				default:
					// Of two creates under one name, one fails in any case.
					if code == http.StatusForbidden && canWait(pod) && pod.GenerateName != "" {
						s.fail("pod %s/%s was refused, though it could have waited", pod.Namespace, pod.Name)
					}
					done(nil)
				}
			})
		}
	}

	// A later plugin may enlarge the pod. The first time, the gating webhook is called again.
	var gate func(again bool)
	gated := func(again bool) {
		if enlarged := len(pod.OwnerReferences) == 0 && s.unlucky(15); enlarged {
			pod = withCPUs(pod, cpusOf(pod)+1)
			if !again {
				gate(true)
				return
			}
		}
		s.soon(validate)
	}
	gate = func(again bool) {
		if !s.webhook {
			if canWait(pod) {
				pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: aaq.SchedulingGate}}
			}
			gated(true)
			return
		}
		s.review(simReview{path: contract.PathGate, resource: simPodResource, object: pod, dryRun: dryRun}, func(response admission.Response) {
			for _, operation := range response.Patches {
				pod.Spec.SchedulingGates = operation.Value.([]corev1.PodSchedulingGate)
			}
			gated(again)
		})
	}
	gate(false)
}

// patchPod serves a patch of the gate's.
func (s *simulation) patchPod(id ledger.ID, data []byte, since uint64) error {
	var patch struct {
		Metadata struct {
			UID             types.UID          `json:"uid"`
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
		Spec corev1.PodSpec `json:"spec"`
	}
	if err := json.Unmarshal(data, &patch); err != nil {
		panic(err)
	}
	meta, pods := patch.Metadata, simPodResource.GroupResource()
	pod, found := s.pods.named(id.Namespace, id.Name)
	if g := s.gangOf(pod); g != nil {
		g.notePatch(since)
	}
	switch {
	case s.unlucky(3):
		return apierrors.NewTooManyRequests("the API server is busy", 1)
	case !found:
		return apierrors.NewNotFound(pods, id.Name)
	case meta.UID != "" && meta.UID != pod.UID || meta.ResourceVersion != "" && meta.ResourceVersion != pod.ResourceVersion:
		return apierrors.NewConflict(pods, id.Name, errors.New("it has changed"))
	case s.unlucky(5):
		return apierrors.NewForbidden(pods, id.Name, errors.New("by another policy"))
	}
	pod = pod.DeepCopy()
	for name, value := range meta.Annotations {
		delete(pod.Annotations, name)
		if value != nil {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, name, *value)
		}
	}
	if bytes.Contains(data, []byte(`"schedulingGates":null`)) {
		pod.Spec.SchedulingGates = nil
		s.reached[gotRelease]++
		s.narrow(pod, patch.Spec.Affinity)
	}
	boundSince := since
	if sharesClaim(pod) || isTarget(pod) {
		boundSince = 0
	}
	s.commit(boundSince, func() { s.putPod(pod, since) })
	return nil
}

// changePod makes a write that needs no admission, if the pod is still there.
func (s *simulation) changePod(earlier *corev1.Pod, change func(*corev1.Pod)) {
	if pod := s.pods.now(earlier).DeepCopy(); pod != nil {
		change(pod)
		s.commit(0, func() { s.pods.put(pod) })
	}
}

func (s *simulation) finishPod(pod *corev1.Pod) {
	s.changePod(pod, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
}

func (s *simulation) deletePod(earlier *corev1.Pod) {
	if pod := s.pods.now(earlier); pod != nil {
		s.commit(0, func() { s.pods.drop(pod) })
	}
}

// terminatePod deletes a pod with a grace period, which the pod may outstay.
func (s *simulation) terminatePod(pod *corev1.Pod) {
	s.changePod(pod, func(pod *corev1.Pod) {
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.NewTime(time.Now().Add(time.Second))), new(int64(1))
	})
	s.after(s.milliseconds(5_000), func() { s.deletePod(pod) })
}

// disturbPod ends, changes or resizes a pod that has no owner.
func (s *simulation) disturbPod() {
	pods := slices.DeleteFunc(slices.Clone(s.pods.rows), func(pod *corev1.Pod) bool { return len(pod.OwnerReferences) > 0 || pod.DeletionTimestamp != nil })
	if len(pods) == 0 {
		return
	}
	switch pod, n := simPick(s, pods...), s.random.IntN(100); {
	case n < 30:
		s.deletePod(pod)
	case n < 40 && !isGated(pod):
		s.finishPod(pod)
	case n < 50:
		s.terminatePod(pod)
	case n < 65:
		s.changePod(pod, func(*corev1.Pod) {})
	default:
		s.updatePod(simReview{path: contract.PathReserve, subresource: "resize"}, pod, withCPUs(pod, s.between(1, 4)))
	}
}

// updatePod makes a write that may change a pod's price. No webhook sees that of a gated pod.
func (s *simulation) updatePod(r simReview, old, changed *corev1.Pod) {
	checked, connection := false, s.sidecar.connections
	store := func(since uint64) bool {
		if s.pods.now(old) != old {
			return false
		}
		s.commit(0, func() {
			s.pods.put(changed)
			s.noteRepricing(old, checked && since >= s.sidecar.switched, connection)
		})
		return true
	}
	if isGated(old) || r.path == contract.PathChange && !s.sidecar.changesReviewed.Load() {
		store(0)
		return
	}
	r.resource, r.old, r.object = simPodResource, old, changed
	r.answered = func(response admission.Response) {
		checked = len(response.Warnings) == 0
		switch {
		case r.path != contract.PathChange:
		case !checked:
			s.reached[gotUncheckedChange]++
		case response.Result.Code == http.StatusForbidden:
			s.reached[gotDeniedChange]++
		case response.Allowed && s.priceOf(changed) > s.priceOf(old):
			s.reached[gotCostlierChange]++
		}
	}
	s.admit(r, store, nil)
}

// endRunningWork makes room for what waits.
func (s *simulation) endRunningWork() {
	for _, pod := range slices.Clone(s.pods.rows) {
		if instance := s.instanceOf(pod); instance != nil && holds(pod) {
			s.soon(func() { s.deleteInstance(instance) })
		} else if holds(pod) {
			s.soon(func() { s.deletePod(pod) })
		}
	}
}

func canWait(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" && !isTarget(pod) }
