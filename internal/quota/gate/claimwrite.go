package gate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// admitClaim checks a write that creates a claim, gives it to a pod or allocates it. As a rule the
// claim's pod waits, or has paid for it at its release. Whatever the write adds to that must fit now.
func (g *Gate) admitClaim(ctx context.Context, request admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	object := &resourceapi.ResourceClaim{}
	if err := json.Unmarshal(request.Object.Raw, object); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if request.Operation == admissionv1.Create {
		object.ResourceVersion = ""
	}
	name, write := types.NamespacedName{Namespace: request.Namespace, Name: object.Name}, readClaim(object)
	if err := g.catchUp(ctx, name.Namespace); err != nil {
		return tryAgain(err)
	}
	var catalog *device.Catalog
	if err := g.await(ctx, func() bool {
		if len(g.deviceKeys(name.Namespace)) > 0 {
			catalog = g.devices.catalog
		}
		return g.namespaces[name.Namespace] != nil
	}); err != nil {
		return tryAgain(fmt.Errorf("namespace %s has not been seen yet; try again: %w", name.Namespace, err))
	}
	if catalog == nil {
		return admission.Allowed("")
	}
	if err := g.nativeRefusal(ctx, request, nil); err != nil {
		return admission.Denied(err.Error())
	}
	if !write.Allocated {
		write.price = catalog.Quote(ctx, write.Shape).Price
	}

	var (
		denial   *ledger.Reason
		obstacle string
	)
	if g.await(ctx, func() bool {
		if obstacle = g.prepareWrite(name, &write); obstacle == "" {
			denial = g.reserveClaim(name, &write, ptr.Deref(request.DryRun, false))
		}
		return obstacle == "" && final(denial)
	}) != nil && obstacle != "" {
		return unavailable(errors.New(obstacle + "; try again"))
	}
	return answer(denial)
}

// prepareWrite prices an allocation, or says what the check of a write must wait for.
func (g *Gate) prepareWrite(name types.NamespacedName, write *claimVersion) (obstacle string) {
	if write.Allocated {
		write.price = nil
		if write.settle(g.devices.catalog); write.partial {
			return "a device of the claim has not been seen in a ResourceSlice"
		}
	}
	// A release on its way may or may not land with the price that it was decided on.
	for _, p := range g.usersOf(name, []*claimVersion{write}) {
		if g.ledger.Releasing(p.object.ID) && (write.Allocated || !p.paysFor(write)) {
			return "a pod of the claim is being released"
		}
	}
	return ""
}

// paysFor reports whether a claim is just the one that a pod has been priced for by its template.
func (p *pod) paysFor(v *claimVersion) bool {
	return v.Origin != nil && !p.wants.Names(v.name) && slices.ContainsFunc(p.wants.Uses, func(use device.Use) bool {
		return use.Name == v.Origin.Use && use.Claim == "" && p.basket.lots[use.Name].Shape == v.Shape.ID
	})
}

// reserveClaim has the pods of a claim pay for a write, or returns the reason why they cannot.
func (g *Gate) reserveClaim(name types.NamespacedName, write *claimVersion, dryRun bool) *ledger.Reason {
	if c := g.devices.claims[name]; c != nil && c.stored != nil && c.stored.version.Follows(write.version) {
		return nil // the write will conflict, and its next attempt will ask again
	}
	undo := func() {
		g.changeClaim(name, func(c *claim) {
			c.incoming = slices.DeleteFunc(c.incoming, func(v *claimVersion) bool { return v == write })
		})
	}
	add := func() { g.changeClaim(name, func(c *claim) { c.incoming = append(c.incoming, write) }) }
	growth, denial := g.ledger.Try(name.Namespace, add)
	if denial != nil || dryRun {
		undo()
		return denial
	}
	// A write that repeats a failed one adds nothing, but holds that one's room for longer.
	write.growth = growth.Plus(g.devices.claims[name].growth())
	if len(write.growth) > 0 {
		undo()
		if denial := g.givesWay(ledger.Object{ID: claimID(name), Cost: ledger.Cost{Scope: ledger.Scope{Pod: true}, Price: write.growth}}); denial != nil {
			return denial
		}
		add()
	}
	g.expect(&expectation{
		resource: device.Claims, id: claimID(name), base: write.version,
		pending: func() bool { return slices.Contains(g.devices.claims[name].versions(), write) },
		lapse:   undo,
	}, g.options.Lapse)
	return nil
}
