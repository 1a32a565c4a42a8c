package gate

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/charge"
	"github.com/berth-dev/berth/internal/explain"
	"github.com/berth-dev/berth/internal/ledger"
	"github.com/berth-dev/berth/internal/terms"
)

// The paths that Handler serves.
const (
	// PathGate adds the gate to a new pod.
	PathGate = "/gate"
	// PathReserve takes room for a write that cannot wait, or denies it.
	PathReserve = "/reserve"
	// PathTerms checks and announces a write to a quota, a namespace or the AAQ object.
	PathTerms = "/terms"
)

// Handler serves the admission webhooks. Do not serve it before Ready.
func (g *Gate) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle(PathGate, &admission.Webhook{Handler: admission.HandlerFunc(addGate)})
	mux.Handle(PathReserve, &admission.Webhook{Handler: admission.HandlerFunc(g.admitWrite)})
	mux.Handle(PathTerms, &admission.Webhook{Handler: admission.HandlerFunc(g.admitTerms)})
	return mux
}

func addGate(_ context.Context, request admission.Request) admission.Response {
	var pod struct {
		Spec struct {
			NodeName        string                     `json:"nodeName"`
			SchedulingGates []corev1.PodSchedulingGate `json:"schedulingGates"`
		} `json:"spec"`
	}
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	// Kubernetes allows no gate on a pod that names its node, which another plugin may have added
	// since the first call.
	gates, canWait := pod.Spec.SchedulingGates, pod.Spec.NodeName == ""
	switch gate := (corev1.PodSchedulingGate{Name: aaq.SchedulingGate}); {
	case charge.HasGate(gates) == canWait:
		return admission.Allowed("")
	case canWait:
		gates = append(gates, gate)
	default:
		gates = slices.DeleteFunc(gates, func(other corev1.PodSchedulingGate) bool { return other == gate })
	}
	return admission.Patched("", jsonpatch.NewOperation("add", "/spec/schedulingGates", gates))
}

func (g *Gate) admitWrite(ctx context.Context, request admission.Request) admission.Response {
	resource := schema.GroupVersionResource(request.Resource)
	object, err := price(resource, request.Object.Raw, request.SubResource == "resize")
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	var old ledger.Object
	if request.Operation == admissionv1.Update {
		if old, err = price(resource, request.OldObject.Raw, false); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
	}
	if !object.Cost.Exceeds(old.Cost) {
		return admission.Allowed("")
	}
	object.Version.Revision = old.Version.Revision
	denial, err := g.reserve(ctx, write{resource, object, ptr.Deref(request.DryRun, false)})
	switch {
	case err != nil:
		return admission.Errored(http.StatusServiceUnavailable, err)
	case denial != nil:
		return admission.Denied(explain.Message(denial))
	default:
		return admission.Allowed("")
	}
}

// price returns what an object in an admission request would hold if it were stored.
func price(resource schema.GroupVersionResource, data []byte, resized bool) (ledger.Object, error) {
	if resource != podResource {
		stored := charge.Blank(resource.GroupResource())
		err := json.Unmarshal(data, stored)
		return charge.Object(resource.GroupResource(), stored), err
	}
	pod := &corev1.Pod{}
	if err := json.Unmarshal(data, pod); err != nil {
		return ledger.Object{}, err
	}
	object := charge.Pod(pod)
	if len(pod.Spec.SchedulingGates) > 0 {
		object.Cost = ledger.Cost{}
	} else if deadline := charge.Deadline(pod); !deadline.IsZero() && time.Now().After(deadline) {
		object.Cost = charge.Overdue(object.Cost)
	} else if resized {
		object.Cost = charge.ResizedPod(pod)
	}
	return object, nil
}

func (g *Gate) admitTerms(ctx context.Context, request admission.Request) admission.Response {
	var (
		resource = schema.GroupVersionResource(request.Resource)
		object   metav1.Object
		counts   []schema.GroupResource
		warnings []string
		err      error
	)
	switch resource {
	case quotaResource:
		object, err = terms.ParseNamespaceQuota(request.Object.Raw)
	case installationResource:
		if object, err = terms.ParseAAQ(request.Object.Raw); err == nil && request.Operation == admissionv1.Create {
			err = g.checkSoleInstallation(object.GetName())
		}
	case clusterQuotaResource:
		var quota *aaq.ApplicationAwareClusterResourceQuota
		if quota, err = terms.ParseClusterQuota(request.Object.Raw); err == nil {
			object, counts, warnings = quota, countedBy(quota.Spec.Quota), terms.IdleKeys(quota.Spec.Quota)
		}
	case namespaceResource:
		object = &metav1.PartialObjectMetadata{}
		err = json.Unmarshal(request.Object.Raw, object)
	default:
		err = fmt.Errorf("%s is not a resource that Berth validates", resource.GroupResource())
	}
	if err != nil {
		return admission.Denied(err.Error())
	}
	if request.Operation == admissionv1.Create {
		object.SetResourceVersion("")
	}
	if !ptr.Deref(request.DryRun, false) {
		g.announce(resource, object, counts)
		// What a quota counts must pass through admission from the moment the quota is stored.
		if len(counts) > 0 {
			if err := g.arming.now(ctx); err != nil {
				return admission.Errored(http.StatusServiceUnavailable, fmt.Errorf("cannot start counting the quota's objects; try again: %w", err))
			}
		}
	}
	return admission.Allowed("").WithWarnings(warnings...)
}
