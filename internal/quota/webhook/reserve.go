package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/quota/admit"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/counter"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
)

// ChangePatience is shorter than engine.Patience, because the change is admitted when it runs out.
const ChangePatience = 2 * time.Second

// reserving takes room for the writes to pods and counted objects that cannot wait behind the gate.
type reserving struct {
	engine   *engine.Engine
	admitter *admit.Admitter
	gating   *Gating
	counters *counter.Counters
}

// AddReserving adds the webhooks for writes that cannot wait to a manager.
func AddReserving(m *manager.Manager, admitter *admit.Admitter, gating *Gating, counters *counter.Counters) {
	r := reserving{m.Engine, admitter, gating, counters}
	m.AddWebhook(contract.PathReserve, r.validate)
	m.AddWebhook(contract.PathChange, r.validateChange)
}

func (r reserving) validate(ctx context.Context, request admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, engine.Patience)
	defer cancel()
	resource := schema.GroupVersionResource(request.Resource)
	d, object, err := r.ordinaryPrice(resource, request.Object.Raw, request.SubResource == "resize")
	var old ledger.Object
	if err == nil && request.Operation == admissionv1.Update {
		_, old, err = r.ordinaryPrice(resource, request.OldObject.Raw, false)
	}
	if err != nil {
		return admit.BadRequest(err)
	}
	if !object.Cost.Exceeds(old.Cost) && (d == nil || !r.engine.MayRaisePrice(d.Record)) {
		return admission.Allowed("")
	}
	object.Version.Revision = old.Version.Revision
	w := admit.Write{Resource: resource, Object: object, DryRun: admit.IsDryRun(request)}

	var pod *corev1.Pod
	if d != nil {
		pod = d.Full
	}
	mutated := r.gating.decides && createsPod(request) && !w.DryRun
	if err := r.admitter.Native.Refusal(ctx, request, pod); err != nil {
		if mutated {
			r.engine.Update(func(tx *engine.Tx) { r.gating.abandon(tx, d) })
		}
		return admission.Denied(err.Error())
	}
	if err := r.engine.CatchUp(ctx, object.ID.Namespace); err != nil {
		if mutated && canWait(pod) {
			return createAgain("the quotas of namespace " + object.ID.Namespace + " are changing")
		}
		return admit.TryAgain(err)
	}
	if mutated {
		var (
			response admission.Response
			answered bool
		)
		r.engine.Update(func(tx *engine.Tx) { response, answered = r.gating.confirm(tx, d, w) })
		if answered {
			return response
		}
	}
	if d != nil {
		w.Object.Cost, err = r.engine.PriceDraft(ctx, d)
		if errors.Is(err, engine.ErrTryAgain) {
			return admit.TryAgain(err)
		}
		if err != nil {
			return admit.Unavailable(err)
		}
	}
	return r.reserve(ctx, w)
}

// reserve takes room for a write, once all that it could be refused for is known.
func (r reserving) reserve(ctx context.Context, w admit.Write) admission.Response {
	var (
		id     = w.Object.ID
		denial *ledger.Reason
	)
	err := r.engine.Await(ctx, func(tx *engine.Tx) bool {
		if tx.Quotas.Namespace(id.Namespace) == nil || r.counters.Syncing(tx, w.Resource.GroupResource(), id.Namespace) {
			return false
		}
		denial = r.admitter.Admit(tx, w)
		return admit.Final(denial)
	})
	if err != nil && denial == nil {
		return admit.TryAgain(fmt.Errorf("%s in namespace %s are still being counted; try again: %w", id.Resource, id.Namespace, err))
	}
	return admit.Answer(denial)
}

// validateChange lets a running pod be changed while the sidecars cannot say what that costs, since networks and
// controllers depend on such changes. The pod keeps its last price until they can.
func (r reserving) validateChange(ctx context.Context, request admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, ChangePatience)
	defer cancel()
	response := r.validate(ctx, request)
	if response.Result.Code == http.StatusServiceUnavailable {
		return admission.Allowed("").WithWarnings("Berth has not checked this change against the quotas: " + response.Result.Message)
	}
	return response
}

// ordinaryPrice returns what an object in an admission request would hold if it were stored, by Kubernetes' own rules.
// For a pod it returns the draft too.
func (r reserving) ordinaryPrice(resource schema.GroupVersionResource, data []byte, resized bool) (*price.Draft, ledger.Object, error) {
	if resource != contract.Pods {
		object := charge.Blank(resource.GroupResource())
		err := json.Unmarshal(data, object)
		return nil, charge.Object(resource.GroupResource(), object), err
	}
	pod := &corev1.Pod{}
	if err := admit.Decode(data, pod); err != nil {
		return nil, ledger.Object{}, err
	}
	d := r.engine.NewDraft(pod)
	if len(pod.Spec.SchedulingGates) > 0 {
		d.Object.Cost = ledger.Cost{}
	} else if resized {
		d.Object.Cost = charge.ResizedPod(pod)
	}
	return d, d.Priced(price.Part{}), nil
}
