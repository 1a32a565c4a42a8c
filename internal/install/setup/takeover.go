package setup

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
	"github.com/berth-dev/berth/internal/quota/terms"
)

// takeOver plans what is left of the way from AAQ to Berth. The order keeps three promises wherever it
// is cut off:
//
//   - No new pod escapes its quotas. AAQ's operator, which empties its webhooks when another part stops,
//     goes first, and its gating goes only after Berth's has been seen to work.
//   - At most one controller releases pods. No replica of Berth leads while AAQ's validator exists, and
//     that goes after AAQ's controller.
//   - Nobody else can remove a gate. Berth's guard comes before the validator goes.
func (c *Cluster) takeOver(in incumbent, crds, start step) (plan []step) {
	add := func(needed bool, s step) {
		if needed {
			plan = append(plan, s)
		}
	}
	stop := func(name, title string, first func(context.Context) error) {
		d := in.active[name]
		add(d != nil, step{title, func(ctx context.Context) error {
			if err := first(ctx); err != nil {
				return err
			}
			if err := c.client.Patch(ctx, d, scaleToZero); err != nil {
				return err
			}
			return c.await(ctx, func(ctx context.Context) error { return c.stopped(ctx, d.Namespace, d.Spec.Selector.MatchLabels) })
		}})
	}
	if launch := start.do; in.active[aaqOperator] == nil {
		// AAQ's controller may have stopped too.
		start.do = func(ctx context.Context) error {
			if err := c.spareBerth(ctx); err != nil {
				return err
			}
			return launch(ctx)
		}
	}
	// If Berth can stand by, a bad image shows before AAQ has been touched.
	validates := slices.Contains(in.webhooks, aaqValidator)
	add(validates, step{start.title + ", standing by", start.do})
	stop(aaqOperator, "Stop AAQ's operator", func(context.Context) error { return nil })
	// An operator that still runs may put back what has been seen to be gone.
	add(len(in.owned) > 0 || in.finalized() || in.active[aaqOperator] != nil, step{
		fmt.Sprintf("Write the mode %s into the AAQ object, free the CRDs from it, and remove its finalizer", in.mode()),
		func(ctx context.Context) error {
			if err := c.writeMode(ctx, in); err != nil {
				return err
			}
			return c.disown(ctx)
		},
	})
	add(true, crds)
	stop(aaqController, "Stop AAQ's controller; new pods wait from here until Berth leads", c.spareBerth)
	add(validates, step{"Guard the gate with Berth's policy, and remove " + aaqValidator.String(), c.replaceValidator})
	add(!validates, start)
	add(slices.Contains(in.webhooks, aaqMutator), step{"Wait until Berth gates pods, and remove " + aaqMutator.String(), c.replaceMutator})
	// Every API server must have stopped calling it, even if an earlier run has only just removed the webhooks.
	stop(aaqServer, "Stop AAQ's server", install.Settle)
	return plan
}

// writeMode stores the mode that AAQ goes by, since Berth has another default. It writes one that seems to
// be set too, which may only be the default of AAQ's CRD.
func (c *Cluster) writeMode(ctx context.Context, in incumbent) error {
	if len(in.installations) == 0 {
		return nil
	}
	patch := fmt.Appendf(nil, `{"spec":{"configuration":{"vmiCalculatorConfiguration":{"configName":%q}}}}`, in.mode())
	return client.IgnoreNotFound(c.client.Patch(ctx, new(terms.InForce(in.installations)), client.RawPatch(types.MergePatchType, patch)))
}

// disown frees the CRDs first: an AAQ object that is being deleted goes with its finalizer.
func (c *Cluster) disown(ctx context.Context) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		crds, err := c.ownedCRDs(ctx)
		if err != nil {
			return err
		}
		for _, crd := range crds {
			before := client.MergeFromWithOptions(crd.DeepCopy(), client.MergeFromWithOptimisticLock{})
			crd.OwnerReferences = slices.DeleteFunc(crd.OwnerReferences, isAAQ)
			if err := c.client.Patch(ctx, crd, before); err != nil {
				return err
			}
		}
		objects, err := c.installations(ctx)
		if err != nil {
			return err
		}
		for _, object := range objects {
			before := client.MergeFromWithOptions(object.DeepCopy(), client.MergeFromWithOptimisticLock{})
			if controllerutil.RemoveFinalizer(&object, aaqFinalizer) {
				if err := c.client.Patch(ctx, &object, before); client.IgnoreNotFound(err) != nil {
					return err
				}
			}
		}
		return nil
	})
}

// spareBerth keeps AAQ's gate off Berth's own pods, which nobody could release between the two controllers.
func (c *Cluster) spareBerth(ctx context.Context) error {
	spared := metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{install.Namespace}}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var mutator admissionv1.MutatingWebhookConfiguration
		if err := c.client.Get(ctx, client.ObjectKey{Name: aaqMutator.Name}, &mutator); err != nil {
			return client.IgnoreNotFound(err)
		}
		before := client.MergeFromWithOptions(mutator.DeepCopy(), client.MergeFromWithOptimisticLock{})
		for _, webhook := range mutator.Webhooks {
			// The API server has filled in the selector.
			if s := webhook.NamespaceSelector; !slices.ContainsFunc(s.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return reflect.DeepEqual(r, spared) }) {
				s.MatchExpressions = append(s.MatchExpressions, spared)
			}
		}
		return c.client.Patch(ctx, &mutator, before)
	})
}

func (c *Cluster) replaceValidator(ctx context.Context) error {
	in, err := c.findAAQ(ctx)
	if err != nil {
		return err
	}
	for _, name := range []string{aaqOperator, aaqController} {
		if in.active[name] != nil {
			return fmt.Errorf("something has started %s again; turn that off first", name)
		}
	}
	settings, err := c.settings(ctx)
	if err != nil {
		return err
	}
	if err := install.Guard(ctx, c.client, settings.GatedNamespaces); err != nil {
		return err
	}
	if err := install.Settle(ctx); err != nil {
		return err
	}
	return install.Delete(ctx, c.client, aaqValidator)
}

func (c *Cluster) replaceMutator(ctx context.Context) error {
	if err := c.await(ctx, func(ctx context.Context) error {
		if err := c.probeLeader(ctx); err != nil {
			return err
		}
		if err := c.probeGate(ctx); !errors.Is(err, errNothingToProbe) {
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
	return install.Delete(ctx, c.client, aaqMutator)
}
