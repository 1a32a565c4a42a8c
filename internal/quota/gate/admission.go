package gate

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/sidecar"
)

// The paths of the webhooks.
const (
	// PathGate adds the gate to a new pod, unless it can go at once.
	PathGate = "/gate"
	// PathReserve takes room for a write that cannot wait, or denies it.
	PathReserve = "/reserve"
	// PathChange is PathReserve for a change that only a sidecar evaluator could charge for.
	PathChange = "/change"
	// PathHotPlug is PathReserve for a change to the size of a VirtualMachineInstance.
	PathHotPlug = "/hot-plug"
	// PathClaim is PathReserve for a ResourceClaim.
	PathClaim = "/claim"
	// PathWaiting refuses a new pod with the gate while too many wait in its namespace.
	PathWaiting = "/waiting"
	// PathTerms checks and announces a write to a quota, a namespace or the AAQ object.
	PathTerms = "/terms"
)

// Admit answers a request to the webhook at a path. Do not call it before Ready.
func (g *Gate) Admit(ctx context.Context, path string, request admission.Request) admission.Response {
	switch path {
	case PathGate:
		return g.admitCreate(ctx, request)
	case PathReserve:
		return g.admitWrite(ctx, request)
	case PathChange:
		return g.admitChange(ctx, request)
	case PathHotPlug:
		return g.admitHotPlug(ctx, request)
	case PathClaim:
		return g.admitClaim(ctx, request)
	case PathWaiting:
		return g.admitWaiting(ctx, request)
	case PathTerms:
		return g.admitTerms(ctx, request)
	default:
		return admission.Errored(http.StatusNotFound, fmt.Errorf("there is no webhook at %.64q", path))
	}
}

func createsPod(request admission.Request) bool {
	return schema.GroupVersionResource(request.Resource) == podResource && request.Operation == admissionv1.Create
}

func (g *Gate) admitWrite(ctx context.Context, request admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	w := write{resource: schema.GroupVersionResource(request.Resource), dryRun: ptr.Deref(request.DryRun, false)}
	d, object, err := priceAsOrdinary(w.resource, request.Object.Raw, request.SubResource == "resize")
	var old ledger.Object
	if err == nil && request.Operation == admissionv1.Update {
		_, old, err = priceAsOrdinary(w.resource, request.OldObject.Raw, false)
	}
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	w.object, w.object.Version.Revision = object, old.Version.Revision
	if ordinary := d == nil || d.launcher == nil && !g.sidecars.configured.Load(); ordinary && !object.Cost.Exceeds(old.Cost) {
		return admission.Allowed("")
	}

	arrived := g.options.Decides && createsPod(request) && !w.dryRun
	if err := g.nativeRefusal(ctx, request, d); err != nil {
		if arrived {
			g.abandon(d)
		}
		return admission.Denied(err.Error())
	}
	if err := g.catchUp(ctx, object.ID.Namespace); err != nil && arrived && d.stored.Spec.NodeName == "" {
		return createAgain("the quotas of namespace " + object.ID.Namespace + " are changing")
	} else if err != nil {
		return tryAgain(err)
	}
	if arrived {
		if response, answered := g.confirm(d, w); answered {
			return response
		}
	}
	if d != nil {
		if w.object.Cost, err = g.draftCost(ctx, d); err != nil {
			return unavailable(err)
		}
	}
	denial, err := g.reserve(ctx, w)
	if err != nil {
		return tryAgain(err)
	}
	return answer(denial)
}

// answer admits a write unless there is a reason not to.
func answer(denial *ledger.Reason) admission.Response {
	switch {
	case denial != nil && denial.Kind == ledger.Yielding:
		return tryAgain(errors.New(explain.Message(denial)))
	case !final(denial):
		return unavailable(errors.New(explain.Message(denial)))
	case denial != nil:
		return admission.Denied(explain.Message(denial))
	default:
		return admission.Allowed("")
	}
}

func unavailable(err error) admission.Response {
	return admission.Errored(http.StatusServiceUnavailable, err)
}

// tryAgain refuses a write because the gate is behind, in the way that makes Kubernetes' clients repeat it
// by themselves.
func tryAgain(err error) admission.Response {
	response := unavailable(err)
	response.Result.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
	return response
}

// admitChange lets a running pod be changed while the sidecars cannot say what that costs, since
// networks and controllers depend on such changes. The pod keeps its last price until they can.
func (g *Gate) admitChange(ctx context.Context, request admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, changePatience)
	defer cancel()
	response := g.admitWrite(ctx, request)
	if response.Result.Code == http.StatusServiceUnavailable {
		return admission.Allowed("").WithWarnings("Berth has not checked this change against the quotas: " + response.Result.Message)
	}
	return response
}

// priceAsOrdinary returns what an object in an admission request would hold if it were stored, by
// Kubernetes' own rules. For a pod it returns the draft too.
func priceAsOrdinary(resource schema.GroupVersionResource, data []byte, resized bool) (*draft, ledger.Object, error) {
	if resource != podResource {
		stored := charge.Blank(resource.GroupResource())
		err := json.Unmarshal(data, stored)
		return nil, charge.Object(resource.GroupResource(), stored), err
	}
	d, err := newDraft(data, resized)
	if err != nil {
		return nil, ledger.Object{}, err
	}
	object := d.object
	object.Cost = d.cost(nil, sidecar.Quote{})
	return d, object, nil
}
