package setup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/quota/engine"
)

// UninstallOptions is what Uninstall needs.
type UninstallOptions struct {
	// Purge also deletes the CRDs, and so every quota and device rule, and the namespace.
	Purge bool
	// ReleaseOnly leaves the objects of the installation to the tool that applied them. The controller's own
	// rights are enough for that.
	ReleaseOnly bool
	DryRun      bool
	// Confirm asks before a purge. If it is nil, the purge goes ahead.
	Confirm func(question string) (bool, error)
}

// Uninstall stops Berth and releases every waiting pod.
func (c *Cluster) Uninstall(ctx context.Context, options UninstallOptions) error {
	wasInstalled := true
	if !options.ReleaseOnly {
		d, err := c.deployment(ctx, install.Namespace, install.Controller)
		if err := errors.Join(err, refuseHelm(d, "uninstall")); err != nil {
			return err
		}
		if wasInstalled, err = c.installed(ctx); err != nil {
			return err
		}
	}
	leaveToAAQ, err := c.aaqInCharge(ctx, options)
	if err != nil {
		return err
	}
	armed, err := install.Existing(ctx, c.client, allAdmissionObjects())
	if err != nil {
		return err
	}
	// The agent goes first, since the pods that are released could take its devices.
	plan, agentStays, err := c.agentFate(ctx, options)
	if err != nil {
		return err
	}
	wasInstalled = wasInstalled || len(plan) > 0
	if agentStays != nil {
		c.say("The agent stays: %s. Once they are gone, run berth uninstall again.", agentStays)
	}
	plan = append(plan, step{"Stop the controller, and remove its admission configuration", c.stopController})
	if leaveToAAQ {
		c.say("AAQ is in charge of this cluster, so its waiting pods and quotas are left alone.")
	} else {
		plan = append(plan, step{"Release every waiting pod", c.releaseAfter(install.Propagation)})
		if len(armed) > 0 {
			plan = append(plan, step{fmt.Sprintf("Wait %s for pods that were still being created, and release them", engine.DefaultWriteTimeout), c.releaseAfter(engine.DefaultWriteTimeout)})
		}
		if !options.Purge {
			plan = append(plan, step{"Mark the quotas as not enforced", func(ctx context.Context) error { return c.await(ctx, c.markUninstalled) }})
		}
	}

	objects, err := install.Workload{}.Manifest(true)
	if err != nil {
		return err
	}
	var installed, data []install.Ref
	for _, ref := range slices.Backward(refsOf(objects)) {
		if ref.Kind.Kind == "CustomResourceDefinition" || ref.Kind.Kind == "Namespace" {
			data = append(data, ref)
		} else {
			installed = append(installed, ref)
		}
	}
	if !options.ReleaseOnly {
		plan = append(plan, step{"Delete the Deployment, the Service, the roles and their policies", func(ctx context.Context) error { return install.Delete(ctx, c.client, installed...) }})
	}
	if options.Purge {
		if err := c.announcePurge(ctx, data, options); err != nil {
			return err
		}
		plan = append(plan, step{"Delete the CRDs with every quota and device rule, the rules' DeviceClasses, and namespace " + install.Namespace, func(ctx context.Context) error { return c.purge(ctx, data) }})
	}
	if options.DryRun {
		c.show(plan)
		return nil
	}
	if err := c.run(ctx, plan); err != nil {
		return err
	}
	switch {
	case options.ReleaseOnly:
		c.say("Berth is stopped, and no pod waits for it. Its Deployment and roles are still there.")
	case agentStays != nil:
		c.say("Berth is uninstalled, but for its agent, which still runs in namespace %s.", install.AgentNamespace)
	case !wasInstalled:
		c.say("Berth was not installed in this cluster.")
	case options.Purge:
		c.say("Berth is uninstalled.")
	default:
		c.say("Berth is uninstalled. The quotas, the device rules, their CRDs and namespace %s stay; --purge deletes them.", install.Namespace)
	}
	return nil
}

// agentFate returns the agent's removal if anything of it is there, or else the claims for which it stays.
func (c *Cluster) agentFate(ctx context.Context, options UninstallOptions) (removal []step, stays inUse, err error) {
	if options.ReleaseOnly {
		return nil, nil, nil
	}
	if err := c.agentIdle(ctx); !options.Purge && errors.As(err, &stays) {
		return nil, stays, nil
	} else if err != nil {
		return nil, nil, err
	}
	present, err := install.Existing(ctx, c.client, append(refsOf(install.AgentRights()), agentDaemonSet))
	if len(present) == 0 {
		return nil, nil, err
	}
	return []step{c.agentRemoval()}, nil, nil
}

// aaqInCharge reports whether the waiting pods are AAQ's. It refuses an uninstall that would harm them.
func (c *Cluster) aaqInCharge(ctx context.Context, options UninstallOptions) (bool, error) {
	if options.ReleaseOnly {
		validator, err := install.Existing(ctx, c.client, []install.Ref{aaqValidator})
		return len(validator) > 0, err
	}
	switch in, err := c.findAAQ(ctx); {
	case err != nil || len(in.webhooks) == 0:
		return false, err
	case in.active[aaqController] == nil:
		return false, errors.New("AAQ's webhooks still gate pods and its controller is stopped, so nothing would release them. " +
			"First finish the takeover with berth install --replace-aaq, or start " + aaqOperator + " again")
	case options.Purge:
		return false, errors.New("AAQ is in charge of this cluster, and --purge would delete its quotas")
	}
	return true, nil
}

func (c *Cluster) stopController(ctx context.Context) error {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: install.Controller}}
	if err := c.client.Patch(ctx, d, scaleToZero); client.IgnoreNotFound(err) != nil {
		return err
	}
	// From the start, so that no write waits for a webhook that is going. A leader puts them back until it stops.
	admission := allAdmissionObjects()
	if err := c.await(ctx, func(ctx context.Context) error {
		leader, err := c.leader(ctx)
		if leader != "" {
			err = fmt.Errorf("%s still leads", leader)
		}
		return errors.Join(err, c.stopped(ctx, install.Namespace, install.ControllerLabels), install.Delete(ctx, c.client, admission...))
	}); err != nil {
		return err
	}
	secret := install.Ref{Kind: corev1.SchemeGroupVersion.WithKind("Secret"), Namespace: install.Namespace, Name: install.Certificates}
	return install.Delete(ctx, c.client, append(install.Reign(), secret)...)
}

func (c *Cluster) purge(ctx context.Context, refs []install.Ref) error {
	// The garbage collector cannot follow an owner whose kind is gone.
	var managed corev1.ResourceQuotaList
	if err := c.client.List(ctx, &managed, client.MatchingLabels{aaq.ManagedLabel: "true"}); err != nil {
		return err
	}
	for _, quota := range managed.Items {
		if owner := metav1.GetControllerOf(&quota); owner != nil && owner.APIVersion == aaq.SchemeGroupVersion.String() {
			refs = append(refs, install.Ref{Kind: corev1.SchemeGroupVersion.WithKind("ResourceQuota"), Namespace: quota.Namespace, Name: quota.Name})
		}
	}
	var classes resourceapi.DeviceClassList
	if err := c.client.List(ctx, &classes, client.HasLabels{berth.RuleLabel}); err != nil && !install.Absent(err) {
		return err
	}
	for _, class := range classes.Items {
		refs = append(refs, install.Ref{Kind: resourceapi.SchemeGroupVersion.WithKind("DeviceClass"), Name: class.Name})
	}
	if err := install.Delete(ctx, c.client, refs...); err != nil {
		return err
	}
	return c.await(ctx, func(ctx context.Context) error {
		left, err := install.Existing(ctx, c.client, refs)
		if len(left) > 0 {
			return fmt.Errorf("%s is still being deleted", left[0])
		}
		return err
	})
}
