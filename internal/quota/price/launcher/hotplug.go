package launcher

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/quota/admit"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/inflight"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// hotPlugResource is in the ledger's ID of a hot-plug, and so in the note to the next leader. The instance's own ID is
// taken if a cluster quota counts instances.
const hotPlugResource = "hot-plugs"

func hotPlugID(instance types.NamespacedName) ledger.ID {
	return ledger.ID{Resource: hotPlugResource, Namespace: instance.Namespace, Name: instance.Name}
}

// hasHotPlugInFlight reports whether this leader has admitted a change of an instance's size that the watch has not
// shown. Until it does, no pod of the instance is released.
func hasHotPlugInFlight(tx *engine.Tx, id instanceID) bool {
	return slices.ContainsFunc(tx.Writes.Of(hotPlugID(id.NamespacedName)), func(w *inflight.Write) bool {
		return w.State() == inflight.Admitted && w.Base.UID == string(id.uid)
	})
}

// admitHotPlug checks a change of an instance's size. It must fit now, since every later launcher has the new size, and
// the machine could not leave its node until one fits. KubeVirt repeats a change that is refused.
func (s *Source) admitHotPlug(ctx context.Context, request admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, engine.Patience)
	defer cancel()
	object, old := &unstructured.Unstructured{}, &metav1.PartialObjectMetadata{}
	if err := errors.Join(object.UnmarshalJSON(request.Object.Raw), json.Unmarshal(request.OldObject.Raw, old)); err != nil {
		return admit.BadRequest(err)
	}
	id, resized := instanceID{types.NamespacedName{Namespace: request.Namespace, Name: request.Name}, old.UID}, vm.ReadInstance(object)
	if err := s.engine.CatchUp(ctx, id.Namespace); err != nil {
		return admit.TryAgain(err)
	}

	var denial *ledger.Reason
	timedOut := s.engine.Await(ctx, func(tx *engine.Tx) bool {
		pods := s.byInstance.List(id)
		if slices.ContainsFunc(pods, func(p *price.Pod) bool { return tx.Ledger.Releasing(p.Object.ID) }) {
			return false
		}
		denial = s.takeRoom(tx, id, charge.Version(old), s.costsWith(tx, resized, pods), admit.IsDryRun(request))
		return admit.Final(denial)
	})
	if timedOut != nil && denial == nil {
		return admit.TryAgain(errors.New("a launcher of the virtual machine is being released; try again"))
	}
	return admit.Answer(denial)
}

// costsWith returns what the pods past the gate would cost with a new state of their instance. Those that would cost no
// more count too, because the watch may show an earlier, cheaper state before this one.
func (s *Source) costsWith(tx *engine.Tx, instance *vm.Instance, pods []*price.Pod) (costs []ledger.Cost) {
	for i, bill := range s.bills(tx, instance, s.members(pods)) {
		if p := pods[i]; bill != nil && !p.Object.Waiting {
			costs = append(costs, p.Priced(tx.Pods.SumWith(p, s, partOf(bill))).Cost)
		}
	}
	return costs
}

// takeRoom takes room for a hot-plug, or returns the reason why there is none.
func (s *Source) takeRoom(tx *engine.Tx, id instanceID, base ledger.Version, costs []ledger.Cost, dryRun bool) *ledger.Reason {
	if seen := s.objects.instance(id); seen != nil && seen.Version.Follows(base) {
		return nil // the write will conflict, and its next attempt will ask again
	}
	write := &inflight.Write{Resource: vm.Instances, ID: hotPlugID(id.NamespacedName), Base: base}
	for _, cost := range costs {
		denial := s.admitter.Check(tx, admit.Write{Object: ledger.Object{ID: write.ID, Version: base, Cost: cost}, DryRun: dryRun})
		if denial != nil {
			return denial
		}
	}
	if dryRun {
		return nil
	}
	var rooms []ledger.Hold
	for _, cost := range costs {
		room, _ := tx.Ledger.TakeRoom(write.ID, base, cost) // the instance pays for the largest of the costs, and each fits
		s.admitter.Admitted(tx, room)
		rooms = append(rooms, room)
	}
	write.OnEnd = func(state inflight.State) {
		for _, room := range rooms {
			if state == inflight.Expired {
				s.admitter.Expired(tx, room)
			}
			tx.Ledger.Cancel(room)
		}
		if state != inflight.Observed { // else the watch's handler prices the pods
			s.reprice(tx, id)
		}
	}
	tx.Expect(write)
	s.reprice(tx, id)
	return nil
}
