package setup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/berth-dev/berth/internal/install"
)

// takeOver plans what is left of the way from AAQ to Berth. The order keeps three promises wherever it
// is cut off:
//
//   - Every new pod is gated. AAQ's operator, which empties its webhooks when another part stops, goes
//     first, and its gating goes only after Berth's has been seen to work.
//   - At most one controller releases pods. No replica of Berth leads while AAQ's validator exists, and
//     that goes after AAQ's controller.
//   - Nobody else can remove a gate. Berth's guard comes before the validator goes.
func (c *Cluster) takeOver(in incumbent, crds, start step) (plan []step) {
	add := func(needed bool, s step) {
		if needed {
			plan = append(plan, s)
		}
	}
	stop := func(name, title string) {
		d := in.active[name]
		add(d != nil, step{title, func(ctx context.Context) error {
			if err := c.client.Patch(ctx, d, scaleToZero); err != nil {
				return err
			}
			return c.await(ctx, func(ctx context.Context) error { return c.stopped(ctx, d.Namespace, d.Spec.Selector.MatchLabels) })
		}})
	}
	// If Berth can stand by, a bad image shows before AAQ has been touched.
	validates := slices.Contains(in.webhooks, aaqValidator)
	add(validates, step{start.title + ", standing by", start.do})
	stop(aaqOperator, "Stop AAQ's operator")
	// An operator that still runs may put back what has been seen to be gone.
	add(len(in.owned) > 0 || in.finalized() || in.active[aaqOperator] != nil, step{"Free the CRDs from the AAQ object, and remove its finalizer", c.disown})
	add(true, crds)
	stop(aaqController, "Stop AAQ's controller; new pods wait from here until Berth leads")
	add(validates, step{"Guard the gate with Berth's policy, and remove " + aaqValidator.String(), c.replaceValidator})
	add(!validates, start)
	add(slices.Contains(in.webhooks, aaqMutator), step{"Wait until Berth gates pods, and remove " + aaqMutator.String(), c.replaceMutator})
	stop(aaqServer, "Stop AAQ's server")
	return plan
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
	// The probes reached one API server. The first pause is for the others, and the second lets them all
	// stop calling AAQ's server before it goes.
	if err := install.Settle(ctx); err != nil {
		return err
	}
	if err := install.Delete(ctx, c.client, aaqMutator); err != nil {
		return err
	}
	return install.Settle(ctx)
}
