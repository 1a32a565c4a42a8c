package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	semver "k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/quota/terms"
	"github.com/berth-dev/berth/internal/release/version"
)

// ErrNoImage tells a newcomer where to get one.
var ErrNoImage = errors.New("--image must name Berth's image, since none is published yet. To build one from a checkout and push it: " +
	"go run ./tools/image --push REGISTRY/berth")

// InstallOptions is what Install needs. What is left empty stays as it is installed.
type InstallOptions struct {
	Image       string
	PullSecrets []string
	Gating      *install.Gating
	// Monitoring is, by default, whether the cluster has the Prometheus operator's CRDs.
	Monitoring *bool
	Agent      *bool
	// KubeletDir is the kubelets' folder, for the agent. It must pass install.ValidateKubeletDir.
	KubeletDir string
	Network    NetworkOptions

	ReplaceAAQ, AllowDowngrade, DryRun bool
	// Yes consents to an upgrade that changes what quotas hold back. Without it, Confirm is asked, which is
	// nil if there is nobody to ask.
	Yes     bool
	Confirm func(question string) (bool, error)
}

// Install installs or upgrades Berth, and returns once it is ready.
func (c *Cluster) Install(ctx context.Context, options InstallOptions) error {
	if fit := c.checkVersion(); fit.State == Failed {
		return errors.New(fit.Message)
	}
	incumbent, err := c.findAAQ(ctx)
	if err != nil {
		return err
	}
	if traces := incumbent.traces(); len(traces) > 0 && !options.ReplaceAAQ {
		return fmt.Errorf("AAQ is installed (%s). To take over its quotas and waiting pods, add --replace-aaq; with --dry-run that only shows the plan", strings.Join(traces, ", "))
	}
	if err := incumbent.unmanaged(); err != nil {
		return err
	}
	// The list comes ahead of the checks below, so that a dry run shows it for a Helm release too.
	changes, err := c.quotaChanges(ctx, incumbent)
	if err != nil {
		return fmt.Errorf("work out what the upgrade would do to the quotas: %w", err)
	}
	if options.DryRun {
		c.showQuotaChanges(changes)
	}
	agent, err := c.agent(ctx)
	if err != nil {
		return err
	}
	workload, err := c.chooseWorkload(ctx, agent, options)
	if err != nil {
		return err
	}
	if _, err := install.ChooseGating(workload.Gating, c.client.RESTMapper()); err != nil {
		return err
	}
	monitoring, err := c.monitoringStep(options.Monitoring)
	if err != nil {
		return err
	}
	agentStep, err := c.agentStep(ctx, agent, workload, options)
	if err != nil {
		return err
	}

	crds := step{"Apply the CRDs", func(ctx context.Context) error { return install.ApplyCRDs(ctx, c.client) }}
	start := step{fmt.Sprintf("Start Berth %s from %s in namespace %s", workload.Version, workload.Image, install.Namespace),
		func(ctx context.Context) error { return c.start(ctx, workload) }}
	plan := []step{crds, start}
	takingOver := len(incumbent.traces()) > 0
	if takingOver {
		plan = c.takeOver(incumbent, crds, start)
	}
	// The agent comes last, so a bad image shows before it reaches the nodes.
	plan = slices.Concat(plan, monitoring, []step{{"Wait until Berth is in charge", c.awaitReady}}, agentStep)
	if takingOver || options.DryRun {
		c.show(plan)
	}
	if options.DryRun {
		return nil
	}
	if err := c.consentTo(changes, options); err != nil {
		return err
	}
	if err := c.run(ctx, plan); err != nil {
		return err
	}
	settings, err := c.settings(ctx)
	if err != nil {
		return err
	}
	c.say("Berth is ready. %s", settings.DescribeGating())
	return nil
}

func refuseHelm(d *appsv1.Deployment, command string) error {
	if d != nil && d.Annotations["meta.helm.sh/release-name"] != "" {
		return fmt.Errorf("this installation is the Helm release %q; use helm %s", d.Annotations["meta.helm.sh/release-name"], command)
	}
	return nil
}

// chooseWorkload fills in the options from the installation that is there.
func (c *Cluster) chooseWorkload(ctx context.Context, agent *appsv1.DaemonSet, options InstallOptions) (w install.Workload, err error) {
	d, err := c.deployment(ctx, install.Namespace, install.Controller)
	if err := errors.Join(err, refuseHelm(d, "upgrade")); err != nil {
		return w, err
	}
	installed := install.WorkloadOf(d)
	if d == nil {
		installed, _ = install.AgentOf(agent) // an uninstall may have left it
	}
	w = install.Workload{Image: cmp.Or(options.Image, installed.Image), PullSecrets: installed.PullSecrets, Gating: installed.Gating, Version: version.String()}
	w.FixedUser = installed.FixedUser
	if w.Network, err = options.Network.Over(installed.Network); err != nil {
		return w, err
	}
	if options.PullSecrets != nil {
		w.PullSecrets = options.PullSecrets
	}
	if options.Gating != nil {
		w.Gating = *options.Gating
	}
	switch {
	case w.Image == "":
		return w, ErrNoImage
	case isEarlier(w.Version, installed.Version) && !options.AllowDowngrade:
		return w, fmt.Errorf("the cluster has Berth %s, and this program is the earlier %s. Its CRDs may lack fields that are in use; to go back anyway, add --allow-downgrade", installed.Version, w.Version)
	case options.Image == "" && installed.Version != w.Version:
		return w, fmt.Errorf("the cluster has Berth %s, and this program is %s; --image must name the image of %[2]s", installed.Version, w.Version)
	}
	return w, nil
}

func isEarlier(a, b string) bool {
	first, errA := semver.ParseSemantic(a)
	second, errB := semver.ParseSemantic(b)
	return errA == nil && errB == nil && a != version.Unknown && b != version.Unknown && first.LessThan(second)
}

func (c *Cluster) monitoringStep(wanted *bool) ([]step, error) {
	objects, err := install.Monitoring()
	if err != nil {
		return nil, err
	}
	served := true
	for _, ref := range refsOf(objects) {
		if _, err := c.client.RESTMapper().RESTMapping(ref.Kind.GroupKind(), ref.Kind.Version); install.Absent(err) {
			served = false
		} else if err != nil {
			return nil, err
		}
	}
	switch {
	case wanted != nil && !*wanted:
		return []step{{"Remove the ServiceMonitor, the alert rules and the dashboard", func(ctx context.Context) error { return install.Delete(ctx, c.client, refsOf(objects)...) }}}, nil
	case served:
		return []step{{"Apply the ServiceMonitor, the alert rules and the dashboard", func(ctx context.Context) error { return install.Apply(ctx, c.client, objects...) }}}, nil
	case wanted != nil:
		return nil, errors.New("--monitoring needs the CRDs of the Prometheus operator, which this cluster does not have")
	}
	return nil, nil
}

// start applies the workload, and waits for its replicas.
func (c *Cluster) start(ctx context.Context, w install.Workload) error {
	if err := c.applyWorkload(ctx, w, c.applySettings); err != nil {
		return err
	}
	return c.await(ctx, c.rolledOut)
}

// applySettings does what the leader does too, since the first pods may need the placement to start at all.
func (c *Cluster) applySettings(ctx context.Context) error {
	objects, err := c.installations(ctx)
	if err != nil {
		return err
	}
	spec := terms.InForce(objects).Spec
	if err := errors.Join(terms.ValidateAAQ(spec), terms.ValidateSidecars(spec)); err != nil {
		return fmt.Errorf("the AAQ object has a mistake: %w", err)
	}
	classExists, err := c.hasPriorityClass(ctx, spec)
	if err != nil {
		return err
	}
	return install.ApplySettings(ctx, c.client, spec, classExists)
}

func (c *Cluster) hasPriorityClass(ctx context.Context, spec aaq.AAQSpec) (bool, error) {
	err := c.client.Get(ctx, client.ObjectKey{Name: install.PriorityClass(spec)}, &schedulingv1.PriorityClass{})
	return err == nil, client.IgnoreNotFound(err)
}
