package gate

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// hotPlugResource is in the ID of a hot-plug. The instance's own is taken if a cluster quota counts instances.
const hotPlugResource = "hot-plugs"

// A hotPlug is an admitted change of an instance's size that the watch has not shown. Until it does,
// no launcher of the instance is released.
type hotPlug struct {
	base ledger.Version
	room []ledger.Reservation
}

// admitHotPlug checks a change of an instance's size. As a rule that change waits at the gate, with the
// pod of the migration that carries it out. But KubeVirt also applies it at the end of a migration whose
// pod is past the gate already, and then it must fit now.
func (g *Gate) admitHotPlug(ctx context.Context, request admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	object, old := &unstructured.Unstructured{}, &metav1.PartialObjectMetadata{}
	if err := errors.Join(object.UnmarshalJSON(request.Object.Raw), json.Unmarshal(request.OldObject.Raw, old)); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	m, instance := machine{types.NamespacedName{Namespace: request.Namespace, Name: request.Name}, old.UID}, vm.ReadInstance(object)
	if err := g.catchUp(ctx, m.Namespace); err != nil {
		return tryAgain(err)
	}

	var denial *ledger.Reason
	if g.await(ctx, func() bool {
		pods := slices.Collect(maps.Values(g.launchers[m]))
		if slices.ContainsFunc(pods, func(p *pod) bool { return g.ledger.Releasing(p.object.ID) }) {
			return false
		}
		denial = g.reserveHotPlug(m, charge.Version(old), g.costsWith(instance, pods), ptr.Deref(request.DryRun, false))
		return final(denial)
	}) != nil && denial == nil {
		return tryAgain(errors.New("a launcher of the virtual machine is being released; try again"))
	}
	return answer(denial)
}

// costsWith returns what the launchers past the gate would cost with a new state of an instance. Those that
// would not rise count too: the watch may show an earlier, cheaper state before this one.
func (g *Gate) costsWith(instance *vm.Instance, pods []*pod) (costs []ledger.Cost) {
	for i, bill := range g.bills(instance, pods) {
		if p := pods[i]; bill != nil && !p.object.Waiting {
			quote, _ := g.quoteOf(p)
			costs = append(costs, p.cost(bill, quote))
		}
	}
	return costs
}

// reserveHotPlug takes room in a machine's group, or returns the reason why there is none.
func (g *Gate) reserveHotPlug(m machine, base ledger.Version, costs []ledger.Cost, dryRun bool) *ledger.Reason {
	if seen := g.instance(m); seen != nil && seen.Version.Follows(base) {
		return nil // the write will conflict, and its next attempt will ask again
	}
	id := ledger.ID{Resource: hotPlugResource, Namespace: m.Namespace, Name: m.Name}
	for _, cost := range costs {
		if denial := g.checkInTurn(ledger.Object{ID: id, Version: base, Cost: cost}, dryRun); denial != nil {
			return denial
		}
	}
	if dryRun {
		return nil
	}
	h := &hotPlug{base: base}
	for _, cost := range costs {
		reservation, _ := g.ledger.Reserve(id, base, cost) // a group pays for its largest cost, and each fits
		h.room = append(h.room, reservation)
		g.failures.admit(reservation)
	}
	g.kubeVirt.hotPlugs[m] = append(g.kubeVirt.hotPlugs[m], h)
	g.priceMachine(m)
	g.expect(&expectation{
		resource: vm.Instances, id: id, base: base,
		pending: func() bool { return slices.Contains(g.kubeVirt.hotPlugs[m], h) },
		lapse: func() {
			for _, reservation := range h.room {
				g.failures.lapse(reservation)
			}
			g.endHotPlugs(m, func(other *hotPlug) bool { return other == h })
		},
	}, g.options.Lapse)
	return nil
}

// endHotPlugs drops those of a machine's hot-plugs that are over, and prices it.
func (g *Gate) endHotPlugs(m machine, over func(*hotPlug) bool) {
	all := g.kubeVirt.hotPlugs
	for _, h := range all[m] {
		if over(h) {
			for _, reservation := range h.room {
				g.ledger.Cancel(reservation)
			}
		}
	}
	if all[m] = slices.DeleteFunc(all[m], over); len(all[m]) == 0 {
		delete(all, m)
	}
	g.priceMachine(m)
}
