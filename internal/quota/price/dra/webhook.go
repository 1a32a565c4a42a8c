package dra

import (
	"context"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/admit"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/inflight"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
)

// claimWebhook checks a write that creates a claim, gives it to a pod or allocates it. As a rule the claim's pod waits,
// or has paid for the claim at its release. Whatever the write adds to that must fit now.
type claimWebhook struct {
	source   *Source
	admitter *admit.Admitter
}

func (w claimWebhook) admit(ctx context.Context, request admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, engine.Patience)
	defer cancel()
	object, e := &resourceapi.ResourceClaim{}, w.source.engine
	if err := json.Unmarshal(request.Object.Raw, object); err != nil {
		return admit.BadRequest(err)
	}
	if request.Operation == admissionv1.Create {
		object.ResourceVersion = ""
	}
	name, v := types.NamespacedName{Namespace: request.Namespace, Name: object.Name}, newClaimVersion(object.Name, ReadClaim(object))
	if err := e.CatchUp(ctx, name.Namespace); err != nil {
		return admit.TryAgain(err)
	}
	var catalog *device.Catalog
	err := e.Await(ctx, func(tx *engine.Tx) bool {
		if len(w.source.limitedKeys(tx, name.Namespace)) > 0 {
			catalog = w.source.Catalog.current
		}
		return tx.Quotas.Namespace(name.Namespace) != nil
	})
	if err != nil {
		return admit.TryAgain(fmt.Errorf("namespace %s has not been seen yet; try again: %w", name.Namespace, err))
	}
	if catalog == nil {
		return admission.Allowed("")
	}
	if err := w.admitter.Native.Refusal(ctx, request, nil); err != nil {
		return admission.Denied(err.Error())
	}
	if !v.Allocated {
		v.price = catalog.Quote(ctx, v.Shape).Price
	}

	var (
		denial   *ledger.Reason
		obstacle string
	)
	timedOut := e.Await(ctx, func(tx *engine.Tx) bool {
		obstacle = w.prepare(tx, name, v)
		if obstacle != "" {
			return false
		}
		denial = w.takeRoom(tx, name, v, admit.IsDryRun(request))
		if denial != nil && admit.Final(denial) && v.Allocated && !admit.IsDryRun(request) {
			w.reportRefusal(tx, object, denial)
		}
		return admit.Final(denial)
	})
	if timedOut != nil && obstacle != "" {
		return admit.TryAgain(errors.New(obstacle + "; try again"))
	}
	return admit.Answer(denial)
}

// reportRefusal goes by the pods that the claim was to be reserved for. Others that share it have not been scheduled.
func (w claimWebhook) reportRefusal(tx *engine.Tx, claim *resourceapi.ResourceClaim, denial *ledger.Reason) {
	if denial.Kind == ledger.Failing {
		return // the devices fit, and only give way to another pod for a moment
	}
	for _, consumer := range claim.Status.ReservedFor {
		if p := w.source.byNamespace[claim.Namespace][consumer.Name]; p != nil && p.Object.Version.UID == string(consumer.UID) {
			w.source.refused(tx, p, denial)
		}
	}
}

// prepare prices an allocation, or says what the check of a write must wait for.
func (w claimWebhook) prepare(tx *engine.Tx, name types.NamespacedName, v *claimVersion) (obstacle string) {
	if v.Allocated {
		v.price = nil
		v.priceAllocation(w.source.Catalog.current)
		if v.partial {
			return "a device of the claim has not been seen in a ResourceSlice"
		}
	}
	// A release that is on its way may or may not be stored, with the price that it was decided on.
	for _, p := range w.source.Claims.usersOf(name, []*claimVersion{v}) {
		if tx.Ledger.Releasing(p.Object.ID) && (v.Allocated || !w.isPaidBy(p, v)) {
			return "a pod of the claim is being released"
		}
	}
	return ""
}

// isPaidBy reports whether a claim is just the one that a pod has been priced for by its template.
func (w claimWebhook) isPaidBy(p *price.Pod, v *claimVersion) bool {
	wants := wantsOf(p.Record)
	return v.Origin != nil && !wants.Names(v.name) && slices.ContainsFunc(wants.Uses, func(use device.Use) bool {
		return use.Name == v.Origin.Use && use.Claim == "" && w.source.prices[p].uses[use.Name].Shape == v.Shape.ID
	})
}

// takeRoom has the pods of a claim pay for a write, or returns the reason why they cannot.
func (w claimWebhook) takeRoom(tx *engine.Tx, name types.NamespacedName, v *claimVersion, dryRun bool) *ledger.Reason {
	claims := w.source.Claims
	if known := claims.byName[name]; known != nil && known.stored != nil && known.stored.version.Follows(v.version) {
		return nil // the write will conflict, and its next attempt will ask again
	}
	add := func() { claims.change(tx, name, func(c *claim) { c.admitted = append(c.admitted, v) }) }
	undo := func() {
		claims.change(tx, name, func(c *claim) {
			c.admitted = slices.DeleteFunc(c.admitted, func(other *claimVersion) bool { return other == v })
		})
	}
	growth, denial := tx.Ledger.Try(name.Namespace, add)
	if denial != nil || dryRun {
		undo()
		return denial
	}
	// A write that repeats a failed one adds nothing, but holds that one's room for longer.
	v.growth = growth.Plus(claims.byName[name].growth())
	if len(v.growth) > 0 {
		undo()
		asked := ledger.Object{ID: claimID(name), Cost: ledger.Cost{Scope: ledger.Scope{Pod: true}, Price: v.growth}}
		if denial := w.admitter.GivesWay(tx, asked); denial != nil {
			return denial
		}
		add()
	}
	v.write = &inflight.Write{Resource: device.Claims, ID: claimID(name), Base: v.version, OnEnd: func(state inflight.State) {
		if state != inflight.Observed { // else the watch's handler drops it
			undo()
		}
	}}
	tx.Expect(v.write)
	return nil
}
