// Package rollout is "berth install": it applies the objects of package install, for a first installation, an upgrade or a
// takeover, and waits until Berth is in charge. It can be interrupted and run again.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	semver "k8s.io/apimachinery/pkg/util/version"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/check"
	"github.com/berth-dev/berth/internal/install/connection"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/install/nodeagent"
	"github.com/berth-dev/berth/internal/install/quotaimpact"
	"github.com/berth-dev/berth/internal/install/readiness"
	"github.com/berth-dev/berth/internal/install/takeover"
	"github.com/berth-dev/berth/internal/packaging/version"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// ErrNoImage tells a newcomer where to get one.
var ErrNoImage = errors.New("--image must name Berth's image, since none is published yet. To build one from a checkout and push it: " +
	"go run ./tools/image --push REGISTRY/berth")

// Options is what Run needs. What is left empty stays as it is installed.
type Options struct {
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

// An installer has the steps of an install as its methods.
type installer struct{ *connection.Conn }

// Run installs or upgrades Berth, and returns once it is ready.
func Run(ctx context.Context, conn *connection.Conn, options Options) error {
	c := installer{conn}
	if fit := check.KubernetesVersion(conn); fit.State == check.Failed {
		return errors.New(fit.Message)
	}
	existing, err := takeover.Detect(ctx, c.Client)
	if err != nil {
		return err
	}
	if remains := existing.Remains(); len(remains) > 0 && !options.ReplaceAAQ {
		return fmt.Errorf("AAQ is installed (%s). To take over its quotas and waiting pods, add --replace-aaq; "+
			"with --dry-run that only shows the plan", strings.Join(remains, ", "))
	}
	if err := existing.CheckUnmanaged(); err != nil {
		return err
	}
	// The list comes ahead of the checks below, so that a dry run shows it for a Helm release too.
	changes, err := quotaimpact.Find(ctx, c.Client, existing)
	if err != nil {
		return fmt.Errorf("work out what the upgrade would do to the quotas: %w", err)
	}
	if options.DryRun {
		quotaimpact.Show(c.Conn, changes)
	}
	agent, err := lookup.Agent(ctx, c.Client)
	if err != nil {
		return err
	}
	workload, err := c.chooseWorkload(ctx, agent, options)
	if err != nil {
		return err
	}
	if _, err := install.ChooseGating(workload.Gating, c.Client.RESTMapper()); err != nil {
		return err
	}
	monitoring, err := c.monitoringStep(options.Monitoring)
	if err != nil {
		return err
	}
	agentStep, err := nodeagent.Plan(ctx, conn, agent, workload, nodeagent.Options{Enabled: options.Agent, KubeletDir: options.KubeletDir})
	if err != nil {
		return err
	}

	crds := connection.Step{
		Title: "Apply the CRDs",
		Do:    func(ctx context.Context) error { return install.ApplyCRDs(ctx, c.Client) },
	}
	start := connection.Step{
		Title: fmt.Sprintf("Start Berth %s from %s in namespace %s", workload.Version, workload.Image, install.Namespace),
		Do:    func(ctx context.Context) error { return c.start(ctx, workload) },
	}
	plan := []connection.Step{crds, start}
	takingOver := len(existing.Remains()) > 0
	if takingOver {
		plan = takeover.Plan(conn, existing, crds, start)
	}
	// The agent comes last, so a bad image shows before it reaches the nodes.
	plan = slices.Concat(plan, monitoring, []connection.Step{{Title: "Wait until Berth is in charge", Do: c.awaitReady}}, agentStep)
	if takingOver || options.DryRun {
		c.ShowPlan(plan)
	}
	if options.DryRun {
		return nil
	}
	if err := c.consentTo(changes, options); err != nil {
		return err
	}
	if err := c.RunPlan(ctx, plan); err != nil {
		return err
	}
	settings, err := lookup.Settings(ctx, c.Client)
	if err != nil {
		return err
	}
	c.Say("Berth is ready. %s", settings.DescribeGating())
	return nil
}

// chooseWorkload fills in the options from the installation that is there.
func (c installer) chooseWorkload(ctx context.Context, agent *appsv1.DaemonSet, options Options) (w install.Workload, err error) {
	d, err := lookup.Deployment(ctx, c.Client, install.Namespace, install.Controller)
	if err := errors.Join(err, lookup.RefuseHelm(d, "upgrade")); err != nil {
		return w, err
	}
	installed := install.WorkloadOf(d)
	if d == nil {
		installed, _ = install.AgentOf(agent) // an uninstall may have left it
	}
	w = install.Workload{
		Image: cmp.Or(options.Image, installed.Image), Version: version.String(),
		PullSecrets: installed.PullSecrets, Gating: installed.Gating, FixedUser: installed.FixedUser,
	}
	w.Network, err = options.Network.Over(installed.Network)
	if err != nil {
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
		return w, fmt.Errorf("the cluster has Berth %s, and this program is the earlier %s. "+
			"Its CRDs may lack fields that are in use; to go back anyway, add --allow-downgrade", installed.Version, w.Version)
	case options.Image == "" && installed.Version != w.Version:
		return w, fmt.Errorf("the cluster has Berth %s, and this program is %s; --image must name the image of %[2]s",
			installed.Version, w.Version)
	}
	return w, nil
}

func isEarlier(a, b string) bool {
	first, errA := semver.ParseSemantic(a)
	second, errB := semver.ParseSemantic(b)
	return errA == nil && errB == nil && a != version.Unknown && b != version.Unknown && first.LessThan(second)
}

func (c installer) monitoringStep(wanted *bool) ([]connection.Step, error) {
	objects, err := install.Monitoring()
	if err != nil {
		return nil, err
	}
	served := true
	for _, ref := range install.RefsOf(objects) {
		if _, err := c.Client.RESTMapper().RESTMapping(ref.Kind.GroupKind(), ref.Kind.Version); install.Absent(err) {
			served = false
		} else if err != nil {
			return nil, err
		}
	}
	switch {
	case wanted != nil && !*wanted:
		return []connection.Step{{
			Title: "Remove the ServiceMonitor, the alert rules and the dashboard",
			Do:    func(ctx context.Context) error { return install.Delete(ctx, c.Client, install.RefsOf(objects)...) },
		}}, nil
	case served:
		return []connection.Step{{
			Title: "Apply the ServiceMonitor, the alert rules and the dashboard",
			Do:    func(ctx context.Context) error { return install.Apply(ctx, c.Client, objects...) },
		}}, nil
	case wanted != nil:
		return nil, errors.New("--monitoring needs the CRDs of the Prometheus operator, which this cluster does not have")
	}
	return nil, nil
}

// start applies the workload, and waits for its replicas.
func (c installer) start(ctx context.Context, w install.Workload) error {
	if err := c.applyWorkload(ctx, w); err != nil {
		return err
	}
	return c.Await(ctx, func(ctx context.Context) error { return readiness.Replicas(ctx, c.Client) })
}

// applySettings does what the leader does too, since the first pods may need the placement to start at all.
func (c installer) applySettings(ctx context.Context) error {
	objects, err := lookup.AAQObjects(ctx, c.Client)
	if err != nil {
		return err
	}
	spec := specs.InForce(objects).Spec
	if err := errors.Join(specs.ValidateAAQ(spec), specs.ValidateSidecars(spec)); err != nil {
		return fmt.Errorf("the AAQ object has a mistake: %w", err)
	}
	classExists, err := lookup.HasPriorityClass(ctx, c.Client, spec)
	if err != nil {
		return err
	}
	return install.ApplySettings(ctx, c.Client, spec, classExists)
}

// awaitReady makes the AAQ object if there is none, and waits until the leader is seen to work.
func (c installer) awaitReady(ctx context.Context) error {
	return c.Await(ctx, func(ctx context.Context) error {
		if err := readiness.Leader(ctx, c.Client); err != nil {
			return err
		}
		if err := readiness.Gating(ctx, c.Client); err != nil && !errors.Is(err, readiness.ErrInconclusive) {
			return err
		}
		objects, err := lookup.AAQObjects(ctx, c.Client)
		if err != nil {
			return err
		}
		if len(objects) == 0 {
			if err := c.Client.Create(ctx, &aaq.AAQ{ObjectMeta: metav1.ObjectMeta{Name: "aaq"}}); err != nil {
				return err
			}
		}
		return readiness.Deployed(specs.InForce(objects).Status)
	})
}

// consentTo returns nil if there are no changes, or the administrator has seen them and agrees.
func (c installer) consentTo(changes []quotaimpact.Change, options Options) error {
	quotaimpact.Show(c.Conn, changes)
	switch {
	case len(changes) == 0 || options.Yes:
		return nil
	case options.Confirm == nil:
		return errors.New("nothing was changed, because the quotas above would be affected and there is no terminal to ask at. " +
			"Edit them as shown and run this again, or add --yes to go ahead")
	}
	agreed, err := options.Confirm("Go ahead?")
	if err != nil {
		return fmt.Errorf("nothing was changed, because the question got no answer: %w", err)
	}
	if !agreed {
		return errors.New("nothing was changed")
	}
	return nil
}
