package webhook

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/quota/admit"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
)

// enlargedPause is how long a namespace's pods are all gated once one of them has grown after its last pricing.
const enlargedPause = 10 * time.Minute

// Gating decides during its create whether a pod gets the gate. Make one with NewGating.
//
// That takes two webhooks. The mutating one can add the gate, but sees neither the pod's UID nor what later plugins add,
// so its answer binds nobody. The validating one sees the final pod and takes its room, but can no longer add the gate.
type Gating struct {
	engine   *engine.Engine
	admitter *admit.Admitter
	creates  *creates
	// decides is false where an admission policy adds the gate to every pod.
	decides    bool
	onAdmitted func()
}

// NewGating adds the mutating webhook to a manager. Unless decides is set, that gates every pod that can wait.
// onAdmitted is called, under the lock, for each pod that needs no gate.
func NewGating(m *manager.Manager, admitter *admit.Admitter, decides bool, onAdmitted func()) *Gating {
	g := &Gating{engine: m.Engine, admitter: admitter, creates: newCreates(m.Engine), decides: decides, onAdmitted: onAdmitted}
	m.AddWebhook(contract.PathGate, g.mutate)
	return g
}

// mutate gates a new pod, unless it is certain that the pod is next and fits. It is called again if a later plugin
// changes the pod.
func (g *Gating) mutate(ctx context.Context, request admission.Request) admission.Response {
	pod := &corev1.Pod{}
	if err := admit.Decode(request.Object.Raw, pod); err != nil {
		return admit.BadRequest(err)
	}
	// The gate may have to come off again, since another plugin may have named the pod's node since the first call.
	gates := pod.Spec.SchedulingGates
	if !canWait(pod) || !g.decides || admit.IsDryRun(request) || g.engine.Settings().Sidecars > 0 {
		return withGate(gates, canWait(pod))
	}
	caughtUp := g.engine.CatchUpOnSpecs(ctx, request.Namespace, gatingPatience) == nil

	pod.Namespace, pod.Spec.SchedulingGates, pod.Status = request.Namespace, nil, corev1.PodStatus{}
	key, unique := price.CreateKeyOf(pod)
	r := g.engine.NewDraft(pod).Record
	r.Object.ID.Name = cmp.Or(pod.Name, pod.GenerateName)
	gated := true
	g.engine.Update(func(tx *engine.Tx) {
		if unique {
			g.creates.end(tx, g.creates.find(key, anyCreate)) // that of the first call
		}
		// A create under a name that is taken will fail, and must not hold room meanwhile.
		if len(charge.OtherGates(gates)) > 0 || pod.Name != "" && tx.Pods.Get(r.Object.ID) != nil {
			return
		}
		// A create that must leave room to a waiting pod takes none either, since it may be one that fails.
		if alwaysGated(tx, pod, r) || g.admitter.GivesWay(tx, r.Object) != nil {
			g.creates.setState(g.creates.add(tx, key, ledger.Object{ID: r.Object.ID}), gatedWithoutRoom)
			return
		}
		c := g.creates.add(tx, key, r.Object)
		gated = !caughtUp || charge.HasGate(gates) || !c.hasRoom(tx) || !g.creates.mayGoUngated(tx, r.Namespace)
		if !gated {
			g.creates.setState(c, ungated)
		}
	})
	return withGate(gates, gated)
}

// alwaysGated reports whether the mutating webhook cannot know a pod's price, and so gates it however much room there is.
// The API server fills in a pod's own resources only after every mutation.
func alwaysGated(tx *engine.Tx, pod *corev1.Pod, r *price.Record) bool {
	return pod.Spec.Resources != nil || !tx.Pods.HasOrdinaryPrice(r)
}

// confirm is the validating half, for a new pod without a gate. It gives the pod the room that its create holds, or has
// the create repeated. It gives no answer for a pod that would come without the gate again, because it cannot wait or
// another plugin removes the gate.
func (g *Gating) confirm(tx *engine.Tx, d *price.Draft, w admit.Write) (response admission.Response, answered bool) {
	// A replica asks again if the answer is lost.
	if tx.Ledger.HasHold(w.Object.ID, w.Object.Version) && g.admitter.Take(tx, w) == nil {
		return admission.Allowed(""), true
	}
	// Pods from one template can have the same key, so take the create that suits this pod best.
	key, unique := price.CreateKeyOf(d.Full)
	covers := func(c *create) bool { return c.state == ungated && !w.Object.Cost.Exceeds(c.object.Cost) }
	equals := func(c *create) bool { return covers(c) && !c.object.Cost.Exceeds(w.Object.Cost) }
	c := g.creates.find(key, equals, covers, isUngated, func(*create) bool { return unique })
	// If that create was gated, either another plugin has removed the gate, or it is the create of another pod from the
	// same template. Only the first is possible for a pod that has its own name, or that is always gated.
	gateRemoved := c != nil && c.state != ungated &&
		(d.Full.GenerateName == "" || c.state == gatedWithoutRoom && alwaysGated(tx, d.Full, d.Record))
	if !canWait(d.Full) || gateRemoved {
		g.creates.end(tx, c)
		return response, false
	}

	ordinary := tx.Pods.HasOrdinaryPrice(d.Record)
	if c == nil || !covers(c) || !ordinary {
		if c != nil && c.state == ungated {
			g.creates.gateAll(d.Namespace, enlargedPause)
		}
		g.creates.end(tx, c)
		c = g.creates.add(tx, key, w.Object)
	}
	isNext := ordinary && c.hasRoom(tx)
	g.creates.end(tx, c)
	if isNext && g.admitter.Take(tx, w) == nil {
		g.onAdmitted()
		return admission.Allowed(""), true
	}
	g.creates.gateAll(d.Namespace, createTime) // or the next attempt could end in the same way
	return createAgain("the pod has lost the room that it was to go ahead with"), true
}

// abandon gives back the room of a pod that the mutating webhook left ungated, and that validation refuses.
func (g *Gating) abandon(tx *engine.Tx, d *price.Draft) {
	key, _ := price.CreateKeyOf(d.Full)
	g.creates.end(tx, g.creates.find(key, isUngated))
}

// Close has every new pod gated from now on. It waits, until the context ends, for validation to confirm those that were not.
func (g *Gating) Close(ctx context.Context) {
	_ = g.engine.Await(ctx, func(*engine.Tx) bool { // the next leader confirms what is left, if there is still room
		g.creates.closed = true
		return g.creates.ungated == 0
	})
}
