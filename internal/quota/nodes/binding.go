package nodes

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/quota/admit"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/inflight"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
)

// admitBinding checks the binding of a pod to a node. As a rule the pod holds room there since its release. If not, as after a
// binding made by hand, it must fit now.
func (s *Source) admitBinding(ctx context.Context, request admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, engine.Patience)
	defer cancel()
	var binding corev1.Binding
	if err := admit.Decode(request.Object.Raw, &binding); err != nil {
		return admit.BadRequest(err)
	}
	if err := s.engine.CatchUp(ctx, request.Namespace); err != nil {
		return admit.TryAgain(err)
	}
	var (
		id       = ledger.ID{Resource: charge.Pods, Namespace: request.Namespace, Name: binding.Name}
		denial   *ledger.Reason
		obstacle string
	)
	timedOut := s.engine.Await(ctx, func(tx *engine.Tx) bool {
		var grows bool
		if grows, obstacle = s.prepareBinding(tx, id, &binding); grows {
			denial = s.takeRoom(tx, tx.Pods.Get(id), binding.Target.Name, admit.IsDryRun(request))
		}
		return obstacle == "" && (!grows || admit.Final(denial))
	})
	if timedOut != nil && obstacle != "" {
		return admit.TryAgain(errors.New(obstacle + "; try again"))
	}
	return admit.Answer(denial)
}

// prepareBinding reports whether a binding may add to a quota, or says what its check must wait for.
func (s *Source) prepareBinding(tx *engine.Tx, id ledger.ID, binding *corev1.Binding) (grows bool, obstacle string) {
	p, node := tx.Pods.Get(id), binding.Target.Name
	switch {
	case s.namespaces[id.Namespace] == nil:
		return false, ""
	case p == nil || binding.UID != "" && string(binding.UID) != p.Object.Version.UID:
		return false, "the pod has not been seen yet"
	case p.Bound:
		return false, "" // the API server will refuse it
	case !p.Charged() && !p.Finished:
		return false, "the pod has scheduling gates"
	case p.Object.Waiting:
		// The scheduler often hears of a release before Berth's own watch does.
		if avoids := tx.Ledger.Release(id).Cost().Scope.Avoids; tx.Ledger.Releasing(id) && s.lackedBy(node, avoids) == avoids {
			return false, ""
		}
		return false, "the pod has scheduling gates"
	}
	state := s.pods[p]
	isFixed := state.shape == nil || p.Receipt != nil && p.Receipt.Nodes != nil && len(state.bindings) == 0
	switch {
	case isFixed && s.lackedBy(node, state.avoids) == state.avoids:
		return false, ""
	case tx.Ledger.HasHold(id, p.Object.Version):
		return false, "the pod is being changed"
	}
	return true, ""
}

// takeRoom has a pod pay as if it might be on a node too, or returns the reason why it cannot.
func (s *Source) takeRoom(tx *engine.Tx, p *price.Pod, node string, dryRun bool) *ledger.Reason {
	undo := func() {
		state := s.pods[p]
		if state == nil {
			return
		}
		if i := slices.Index(state.bindings, node); i >= 0 {
			state.bindings = slices.Delete(state.bindings, i, i+1)
			tx.Pods.Reprice(p)
		}
	}
	_, denial := tx.Ledger.Try(p.Namespace, func() {
		s.pods[p].bindings = append(s.pods[p].bindings, node)
		tx.Pods.Reprice(p)
	})
	if denial != nil || dryRun {
		undo()
		return denial
	}
	s.expectBinding(tx, p, time.Now().Add(s.engine.WriteTimeout), undo)
	return nil
}

// expectBinding enters a binding as in flight. Unlike an update, it can still be stored after the pod has changed.
func (s *Source) expectBinding(tx *engine.Tx, p *price.Pod, deadline time.Time, undo func()) {
	tx.Writes.Admit(&inflight.Write{Resource: contract.Pods, ID: p.Object.ID, Base: p.Object.Version, Binding: true, OnEnd: func(state inflight.State) {
		switch {
		case !tx.Pods.Exists(p) || p.Bound:
		case state == inflight.Observed:
			s.expectBinding(tx, p, deadline, undo)
		default:
			undo()
		}
	}}, max(time.Until(deadline), 0))
}
