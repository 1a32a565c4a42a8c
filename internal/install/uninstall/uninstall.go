// Package uninstall is "berth uninstall": it stops Berth, releases every waiting pod and deletes the installation. It can be
// interrupted and run again.
package uninstall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/connection"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/install/nodeagent"
	"github.com/berth-dev/berth/internal/install/takeover"
	"github.com/berth-dev/berth/internal/quota/contract"
)

// Options is what Run needs.
type Options struct {
	// Purge also deletes the CRDs, and so every quota and device rule, and the namespace.
	Purge bool
	// ReleaseOnly leaves the objects of the installation to the tool that applied them. The controller's own
	// rights are enough for that.
	ReleaseOnly bool
	DryRun      bool
	// Confirm asks before a purge. If it is nil, the purge goes ahead.
	Confirm func(question string) (bool, error)
	// WriteTimeout replaces contract.DefaultWriteTimeout, unless it is zero.
	WriteTimeout time.Duration
}

// An uninstaller has the steps of an uninstall as its methods.
type uninstaller struct{ *connection.Conn }

// Run stops Berth and releases every waiting pod.
func Run(ctx context.Context, conn *connection.Conn, options Options) error {
	c := uninstaller{conn}
	wasInstalled := true
	if !options.ReleaseOnly {
		d, err := lookup.Deployment(ctx, c.Client, install.Namespace, install.Controller)
		if err := errors.Join(err, lookup.RefuseHelm(d, "uninstall")); err != nil {
			return err
		}
		wasInstalled, err = lookup.IsInstalled(ctx, c.Client)
		if err != nil {
			return err
		}
	}
	leaveToAAQ, err := c.aaqInCharge(ctx, options)
	if err != nil {
		return err
	}
	admission, err := install.Existing(ctx, c.Client, install.AllAdmissionObjects())
	if err != nil {
		return err
	}
	// The agent goes first, since the pods that are released could take its devices.
	plan, agentStays, err := c.planAgent(ctx, options)
	if err != nil {
		return err
	}
	wasInstalled = wasInstalled || len(plan) > 0
	if agentStays != nil {
		c.Say("The agent stays: %s. Once they are gone, run berth uninstall again.", agentStays)
	}
	plan = append(plan, connection.Step{
		Title: "Stop the controller, and remove its admission configuration",
		Do:    c.stopController,
	})
	if leaveToAAQ {
		c.Say("AAQ is in charge of this cluster, so its waiting pods and quotas are left alone.")
	} else {
		plan = append(plan, connection.Step{Title: "Release every waiting pod", Do: c.releaseAfter(install.Propagation)})
		if len(admission) > 0 {
			writeTimeout := cmp.Or(options.WriteTimeout, contract.DefaultWriteTimeout)
			plan = append(plan, connection.Step{
				Title: fmt.Sprintf("Wait %s for pods that were still being created, and release them", writeTimeout),
				Do:    c.releaseAfter(writeTimeout),
			})
		}
		plan = append(plan, connection.Step{Title: "Resume the jobs that Berth has suspended", Do: c.resumeOwners}, connection.Step{
			Title: "Restore the pods that Berth was about to evict",
			Do:    func(ctx context.Context) error { return c.Await(ctx, c.restorePods) },
		})
		if !options.Purge {
			plan = append(plan, connection.Step{
				Title: "Mark the quotas as not enforced",
				Do:    func(ctx context.Context) error { return c.Await(ctx, c.markUninstalled) },
			})
		}
	}

	objects, err := install.Workload{}.Manifest(true)
	if err != nil {
		return err
	}
	var installed, data []install.Ref
	for _, ref := range slices.Backward(install.RefsOf(objects)) {
		if ref.Kind.Kind == "CustomResourceDefinition" || ref.Kind.Kind == "Namespace" {
			data = append(data, ref)
		} else {
			installed = append(installed, ref)
		}
	}
	if !options.ReleaseOnly {
		plan = append(plan, connection.Step{
			Title: "Delete the Deployment, the Service, the roles and their policies",
			Do:    func(ctx context.Context) error { return install.Delete(ctx, c.Client, installed...) },
		})
	}
	if options.Purge {
		if err := c.announcePurge(ctx, data, options); err != nil {
			return err
		}
		plan = append(plan, connection.Step{
			Title: "Delete the CRDs with every quota and device rule, the rules' DeviceClasses, and namespace " + install.Namespace,
			Do:    func(ctx context.Context) error { return c.purge(ctx, data) },
		})
	}
	if options.DryRun {
		c.ShowPlan(plan)
		return nil
	}
	if err := c.RunPlan(ctx, plan); err != nil {
		return err
	}
	switch {
	case options.ReleaseOnly:
		c.Say("Berth is stopped, and no pod waits for it. Its Deployment and roles are still there.")
	case agentStays != nil:
		c.Say("Berth is uninstalled, but for its agent, which still runs in namespace %s.", install.AgentNamespace)
	case !wasInstalled:
		c.Say("Berth was not installed in this cluster.")
	case options.Purge:
		c.Say("Berth is uninstalled.")
	default:
		c.Say("Berth is uninstalled. The quotas, the device rules, their CRDs and namespace %s stay; --purge deletes them.",
			install.Namespace)
	}
	return nil
}

// planAgent returns the agent's removal if anything of it is there, or else the claims for which it stays.
func (c uninstaller) planAgent(ctx context.Context, options Options) (removal []connection.Step, stays nodeagent.InUseError, err error) {
	if options.ReleaseOnly {
		return nil, nil, nil
	}
	if err := nodeagent.CheckUnused(ctx, c.Client); !options.Purge && errors.As(err, &stays) {
		return nil, stays, nil
	} else if err != nil {
		return nil, nil, err
	}
	present, err := install.Existing(ctx, c.Client, append(install.RefsOf(install.AgentRights()), install.AgentDaemonSet))
	if len(present) == 0 {
		return nil, nil, err
	}
	return []connection.Step{nodeagent.Removal(c.Conn)}, nil, nil
}

// aaqInCharge reports whether the waiting pods are AAQ's. It refuses an uninstall that would harm them.
func (c uninstaller) aaqInCharge(ctx context.Context, options Options) (bool, error) {
	if options.ReleaseOnly {
		validator, err := install.Existing(ctx, c.Client, []install.Ref{takeover.Validator})
		return len(validator) > 0, err
	}
	switch in, err := takeover.Detect(ctx, c.Client); {
	case err != nil || !in.HasWebhooks():
		return false, err
	case !in.ControllerRuns():
		return false, errors.New("AAQ's webhooks still gate pods and its controller is stopped, so nothing would release them. " +
			"First finish the takeover with berth install --replace-aaq, or start " + takeover.Operator + " again")
	case options.Purge:
		return false, errors.New("AAQ is in charge of this cluster, and --purge would delete its quotas")
	}
	return true, nil
}

func (c uninstaller) stopController(ctx context.Context) error {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: install.Controller}}
	if err := c.ScaleToZero(ctx, d); client.IgnoreNotFound(err) != nil {
		return err
	}
	// From the start, so that no write waits for a webhook that is going. A leader puts them back until it stops.
	admission := install.AllAdmissionObjects()
	if err := c.Await(ctx, func(ctx context.Context) error {
		leader, err := lookup.Leader(ctx, c.Client)
		if leader != "" {
			err = fmt.Errorf("%s still leads", leader)
		}
		return errors.Join(err, lookup.PodsStopped(ctx, c.Client, install.Namespace, install.ControllerLabels),
			install.Delete(ctx, c.Client, admission...))
	}); err != nil {
		return err
	}
	secret := install.Ref{Kind: corev1.SchemeGroupVersion.WithKind("Secret"), Namespace: install.Namespace, Name: install.Certificates}
	recentUse := install.Ref{Kind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), Namespace: install.Namespace, Name: contract.RecentUse}
	return install.Delete(ctx, c.Client, append(install.Reign(), secret, recentUse)...)
}
