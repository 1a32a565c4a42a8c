// Package webhook answers the admission requests about pods, counted objects and quotas. Those about claims and
// virtual machines are answered by their sources of prices.
//
//	PathGate                  Gating        adds the gate to a new pod, unless it can start at once
//	PathReserve, PathChange   reserving     takes room for a write that cannot wait
//	PathWaiting               MaxWaiting    bounds the queue of a namespace
//	PathSpec                  specs         validates a quota, a namespace or the AAQ object
package webhook

import (
	"slices"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/admit"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// gatingPatience is how long a create may wait for the watches before its pod is simply gated.
const gatingPatience = 250 * time.Millisecond

// Leaderless answers what a replica can while no leader does. It gates every pod, lets it wait however many do, and has
// the create repeated of one that a leader left ungated. It returns false for any other request.
func Leaderless(path string, request admission.Request) (admission.Response, bool) {
	if path == contract.PathWaiting {
		return admission.Allowed(""), true
	}
	if path != contract.PathGate && (path != contract.PathReserve || !createsPod(request)) {
		return admission.Response{}, false
	}
	var fields struct {
		Metadata struct {
			Labels          map[string]string       `json:"labels"`
			OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
		} `json:"metadata"`
		Spec struct {
			NodeName        string                     `json:"nodeName"`
			SchedulingGates []corev1.PodSchedulingGate `json:"schedulingGates"`
		} `json:"spec"`
	}
	if err := admit.Decode(request.Object.Raw, &fields); err != nil {
		return admit.BadRequest(err), true
	}
	pod := &corev1.Pod{}
	pod.Labels, pod.OwnerReferences, pod.Spec.NodeName = fields.Metadata.Labels, fields.Metadata.OwnerReferences, fields.Spec.NodeName
	if path == contract.PathGate {
		return withGate(fields.Spec.SchedulingGates, canWait(pod)), true
	}
	return createAgain("Berth's leader has changed"), canWait(pod)
}

// canWait reports whether a new pod may have the gate. Kubernetes allows none on a pod that names its node. The target of
// a migration would take one of the few migration slots that KubeVirt has for the whole cluster, for as long as it waits.
func canWait(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" && !vm.IsTarget(pod) }

func createsPod(request admission.Request) bool {
	return schema.GroupVersionResource(request.Resource) == contract.Pods && request.Operation == admissionv1.Create
}

// withGate leaves a pod with the gate once, or not at all. Kubernetes does not allow it twice, which AAQ's webhook does not check.
func withGate(present []corev1.PodSchedulingGate, wanted bool) admission.Response {
	gate := corev1.PodSchedulingGate{Name: aaq.SchedulingGate}
	gates := slices.DeleteFunc(slices.Clone(present), func(other corev1.PodSchedulingGate) bool { return other == gate })
	if wanted {
		gates = append(gates, gate)
	}
	if len(gates) == len(present) {
		return admission.Allowed("")
	}
	return admission.Patched("", jsonpatch.NewOperation("add", "/spec/schedulingGates", gates))
}

// createAgain refuses a create in the way that makes Kubernetes' clients repeat it by themselves.
func createAgain(cause string) admission.Response {
	response := admission.Denied("")
	response.Result = new(apierrors.NewTooManyRequests(cause+"; create the pod again, and it will wait for its quotas", 1).Status())
	return response
}
