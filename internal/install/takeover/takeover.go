// Package takeover finds an installation of AAQ, and plans the steps that replace it with Berth while its quotas hold.
package takeover

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/connection"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/install/readiness"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// A migration has the steps of a takeover as its methods.
type migration struct{ *connection.Conn }

// Plan returns the steps that are left on the way from AAQ to Berth, with those that apply the CRDs and start Berth among
// them. The order keeps three promises wherever it is cut off:
//
//   - No new pod escapes its quotas. AAQ's operator, which empties its webhooks when another part stops,
//     goes first, and its gating goes only after Berth's has been seen to work.
//   - At most one controller releases pods. No replica of Berth leads while AAQ's validator exists, and
//     that goes after AAQ's controller.
//   - Nobody else can remove a gate. Berth's guard comes before the validator goes.
func Plan(conn *connection.Conn, in AAQ, crds, start connection.Step) (plan []connection.Step) {
	c := migration{conn}
	add := func(needed bool, s connection.Step) {
		if needed {
			plan = append(plan, s)
		}
	}
	stop := func(name, title string, first func(context.Context) error) {
		d := in.active[name]
		add(d != nil, connection.Step{
			Title: title,
			Do: func(ctx context.Context) error {
				if err := first(ctx); err != nil {
					return err
				}
				if err := c.ScaleToZero(ctx, d); err != nil {
					return err
				}
				return c.Await(ctx, func(ctx context.Context) error {
					return lookup.PodsStopped(ctx, c.Client, d.Namespace, d.Spec.Selector.MatchLabels)
				})
			},
		})
	}
	if launch := start.Do; in.active[Operator] == nil {
		// AAQ's controller may have stopped too.
		start.Do = func(ctx context.Context) error {
			if err := c.exemptBerthFromAAQ(ctx); err != nil {
				return err
			}
			return launch(ctx)
		}
	}
	// If Berth can stand by, a bad image shows before AAQ has been touched.
	validates := slices.Contains(in.webhooks, Validator)
	add(validates, connection.Step{Title: start.Title + ", standing by", Do: start.Do})
	stop(Operator, "Stop AAQ's operator", func(context.Context) error { return nil })
	// An operator that still runs may put back what has been seen to be gone.
	add(len(in.owned) > 0 || in.finalized() || in.active[Operator] != nil, connection.Step{
		Title: fmt.Sprintf("Write the mode %s into the AAQ object, free the CRDs from it, and remove its finalizer", in.Mode()),
		Do: func(ctx context.Context) error {
			if err := c.writeMode(ctx, in); err != nil {
				return err
			}
			return c.removeOwnersAndFinalizer(ctx)
		},
	})
	add(true, crds)
	stop(aaqController, "Stop AAQ's controller; new pods wait from here until Berth leads", c.exemptBerthFromAAQ)
	add(validates, connection.Step{
		Title: "Guard the gate with Berth's policy, and remove " + Validator.String(),
		Do:    c.replaceValidator,
	})
	add(!validates, start)
	add(slices.Contains(in.webhooks, aaqMutator), connection.Step{
		Title: "Wait until Berth gates pods, and remove " + aaqMutator.String(),
		Do:    c.replaceMutator,
	})
	// Every API server must have stopped calling it, even if an earlier run has only just removed the webhooks.
	stop(aaqServer, "Stop AAQ's server", install.Settle)
	return plan
}

// writeMode stores the mode that AAQ goes by, since Berth has another default. It writes one that seems to
// be set too, which may only be the default of AAQ's CRD.
func (c migration) writeMode(ctx context.Context, in AAQ) error {
	if len(in.Objects) == 0 {
		return nil
	}
	patch := fmt.Appendf(nil, `{"spec":{"configuration":{"vmiCalculatorConfiguration":{"configName":%q}}}}`, in.Mode())
	return client.IgnoreNotFound(c.Client.Patch(ctx, new(specs.InForce(in.Objects)), client.RawPatch(types.MergePatchType, patch)))
}

// removeOwnersAndFinalizer frees the CRDs first: an AAQ object that is being deleted goes with its finalizer.
func (c migration) removeOwnersAndFinalizer(ctx context.Context) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		crds, err := ownedCRDs(ctx, c.Client)
		if err != nil {
			return err
		}
		for _, crd := range crds {
			before := client.MergeFromWithOptions(crd.DeepCopy(), client.MergeFromWithOptimisticLock{})
			crd.OwnerReferences = slices.DeleteFunc(crd.OwnerReferences, isAAQ)
			if err := c.Client.Patch(ctx, crd, before); err != nil {
				return err
			}
		}
		objects, err := lookup.AAQObjects(ctx, c.Client)
		if err != nil {
			return err
		}
		for _, object := range objects {
			before := client.MergeFromWithOptions(object.DeepCopy(), client.MergeFromWithOptimisticLock{})
			if controllerutil.RemoveFinalizer(&object, aaqFinalizer) {
				if err := c.Client.Patch(ctx, &object, before); client.IgnoreNotFound(err) != nil {
					return err
				}
			}
		}
		return nil
	})
}

// exemptBerthFromAAQ keeps AAQ's gate off Berth's own pods, which nobody could release between the two controllers.
func (c migration) exemptBerthFromAAQ(ctx context.Context) error {
	spared := metav1.LabelSelectorRequirement{
		Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{install.Namespace},
	}
	isSpared := func(r metav1.LabelSelectorRequirement) bool { return reflect.DeepEqual(r, spared) }
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var mutator admissionv1.MutatingWebhookConfiguration
		if err := c.Client.Get(ctx, client.ObjectKey{Name: aaqMutator.Name}, &mutator); err != nil {
			return client.IgnoreNotFound(err)
		}
		before := client.MergeFromWithOptions(mutator.DeepCopy(), client.MergeFromWithOptimisticLock{})
		for _, webhook := range mutator.Webhooks {
			// The API server has filled in the selector.
			if s := webhook.NamespaceSelector; !slices.ContainsFunc(s.MatchExpressions, isSpared) {
				s.MatchExpressions = append(s.MatchExpressions, spared)
			}
		}
		return c.Client.Patch(ctx, &mutator, before)
	})
}

func (c migration) replaceValidator(ctx context.Context) error {
	in, err := Detect(ctx, c.Client)
	if err != nil {
		return err
	}
	for _, name := range []string{Operator, aaqController} {
		if in.active[name] != nil {
			return fmt.Errorf("something has started %s again; turn that off first", name)
		}
	}
	settings, err := lookup.Settings(ctx, c.Client)
	if err != nil {
		return err
	}
	if err := install.Guard(ctx, c.Client, settings.GatedNamespaces); err != nil {
		return err
	}
	if err := install.Settle(ctx); err != nil {
		return err
	}
	return install.Delete(ctx, c.Client, Validator)
}

func (c migration) replaceMutator(ctx context.Context) error {
	if err := c.Await(ctx, func(ctx context.Context) error {
		if err := readiness.Leader(ctx, c.Client); err != nil {
			return err
		}
		if err := readiness.Gating(ctx, c.Client); !errors.Is(err, readiness.ErrNoGatedNamespace) {
			return err
		}
		return nil
	}); err != nil {
		return err
	}
	// The probes reached one API server, and the pause is for the others.
	if err := install.Settle(ctx); err != nil {
		return err
	}
	return install.Delete(ctx, c.Client, aaqMutator)
}
