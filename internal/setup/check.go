package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdconfig "k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration/apiextensions/v1"
	semver "k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/certs"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/terms"
	"github.com/berth-dev/berth/internal/version"
)

// A State is how a check came out.
type State string

// The states.
const (
	Passed State = "ok"
	Warned State = "warning"
	Failed State = "failed"
)

// A Finding is the result of one check. It is output for programs, so fields may be added but not changed.
type Finding struct {
	Check   string `json:"check"`
	State   State  `json:"state"`
	Message string `json:"message"`
}

// A Report says whether a cluster is fit for Berth and, if Berth is installed, whether it is healthy.
type Report struct {
	Installed bool      `json:"installed"`
	Items     []Finding `json:"items"`
}

// Failures counts the checks that failed.
func (r Report) Failures() (n int) {
	for _, finding := range r.Items {
		if finding.State == Failed {
			n++
		}
	}
	return n
}

// A warning is a finding that needs no action for Berth to work.
type warning struct{ error }

func warn(format string, args ...any) (string, error) {
	return "", warning{fmt.Errorf(format, args...)}
}

type check struct {
	name string
	run  func(context.Context) (string, error)
}

func finding(name, message string, err error) Finding {
	switch {
	case errors.As(err, &warning{}):
		return Finding{name, Warned, err.Error()}
	case err != nil:
		return Finding{name, Failed, err.Error()}
	}
	return Finding{name, Passed, message}
}

// Check changes nothing.
func (c *Cluster) Check(ctx context.Context) (r Report) {
	if r.Items = []Finding{c.checkVersion()}; r.Failures() > 0 {
		return r
	}
	roles, err := install.Existing(ctx, c.client, []install.Ref{{Kind: rbacv1.SchemeGroupVersion.WithKind("ClusterRole"), Name: install.Controller}})
	if err != nil {
		r.Items = append(r.Items, finding("rights", "", err))
		return r
	}
	r.Installed = len(roles) > 0
	checks := []check{{"nodes", c.checkNodes}, {"aaq", func(ctx context.Context) (string, error) { return c.checkAAQ(ctx, r.Installed) }}}
	if r.Installed {
		checks = append(checks, []check{
			{"crds", c.checkCRDs}, {"replicas", c.checkReplicas}, {"leader", c.checkLeader}, {"admission", c.checkAdmission},
			{"gating", c.checkGating}, {"certificates", c.checkCertificates}, {"settings", c.checkSettings},
		}...)
	} else {
		checks = append(checks, check{"rights", c.checkRights}, check{"leftovers", c.checkLeftovers})
	}
	for _, check := range checks {
		message, err := check.run(ctx)
		r.Items = append(r.Items, finding(check.name, message, err))
	}
	return r
}

// The releases of Kubernetes that Berth is made for.
var oldest, newest = semver.MajorMinor(1, 34), semver.MajorMinor(1, 37)

func (c *Cluster) checkVersion() Finding {
	const name = "kubernetes"
	info, err := c.kube.Discovery().ServerVersion()
	if err != nil {
		return finding(name, "", fmt.Errorf("cannot reach the cluster: %w", err))
	}
	release := info.GitVersion
	if info.EmulationMinor != "" && info.EmulationMinor != strings.TrimSuffix(info.Minor, "+") {
		release = "v" + info.EmulationMajor + "." + info.EmulationMinor
	}
	parsed, err := semver.ParseMajorMinor(release)
	if err != nil {
		return finding(name, "", err)
	}
	gating, err := install.ChooseGating(install.GatingAuto, c.client.RESTMapper())
	switch {
	case parsed.LessThan(oldest):
		err = fmt.Errorf("the cluster runs Kubernetes %s, and Berth needs %s or later", release, oldest)
	case err == nil && parsed.GreaterThan(newest):
		_, err = warn("%s is later than %s, the last release that this Berth was tested with", release, newest)
	}
	return finding(name, fmt.Sprintf("%s, where pods are gated by %s unless you choose", release, gating), err)
}

func (c *Cluster) checkNodes(ctx context.Context) (string, error) {
	var nodes corev1.NodeList
	if err := c.client.List(ctx, &nodes); err != nil {
		return "", err
	}
	open := slices.DeleteFunc(nodes.Items, func(node corev1.Node) bool {
		return node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
	})
	switch len(open) {
	case 0:
		return warn("every node is tainted or cordoned, so the controller needs spec.infra.tolerations in the AAQ object")
	case 1:
		return warn("one node is without a taint, so both replicas may share it")
	}
	return fmt.Sprintf("%d can take the controller", len(open)), nil
}

func (c *Cluster) checkAAQ(ctx context.Context, installed bool) (string, error) {
	in, err := c.findAAQ(ctx)
	if err != nil || len(in.traces()) == 0 {
		return "not installed", err
	}
	if err := in.unmanaged(); err != nil {
		return "", err
	}
	err = fmt.Errorf("found %s; take over with: berth install --replace-aaq", strings.Join(in.traces(), ", "))
	if !installed {
		err = warning{err}
	}
	return "", err
}

func (c *Cluster) checkRights(ctx context.Context) (string, error) {
	allowed, err := c.may(ctx, authorizationv1.ResourceAttributes{Verb: rbacv1.VerbAll, Group: rbacv1.APIGroupAll, Resource: rbacv1.ResourceAll})
	if err == nil && !allowed {
		return warn("you are not a cluster administrator, and installing creates CRDs and cluster roles")
	}
	return "you are a cluster administrator", err
}

func (c *Cluster) checkLeftovers(ctx context.Context) (string, error) {
	left, err := install.Existing(ctx, c.client, install.AdmissionObjects(install.GatingPolicy, install.GatingWebhook))
	if len(left) > 0 {
		return "", fmt.Errorf("%s holds pods back with no controller to release them; run berth install or berth uninstall", left[0])
	}
	return "none", err
}

func (c *Cluster) checkCRDs(ctx context.Context) (string, error) {
	crds, err := install.CRDs()
	if err != nil {
		return "", err
	}
	for _, crd := range crds {
		var stored apiextensionsv1.CustomResourceDefinition
		if err := c.client.Get(ctx, client.ObjectKey{Name: install.RefOf(crd).Name}, &stored); err != nil {
			return "", err
		}
		if err := c.client.Apply(ctx, crd, install.FieldOwner, client.ForceOwnership, client.DryRunAll); err != nil {
			return warn("cannot compare %s with this program's: %w", stored.Name, err)
		}
		if *crd.(*crdconfig.CustomResourceDefinitionApplyConfiguration).Generation != stored.Generation {
			return warn("%s differs from that of Berth %s; Helm does not upgrade CRDs by itself", stored.Name, version.String())
		}
	}
	return "those of Berth " + version.String(), nil
}

func (c *Cluster) checkReplicas(ctx context.Context) (string, error) {
	d, err := c.deployment(ctx, install.Namespace, install.Controller)
	if err != nil {
		return "", err
	}
	if d == nil {
		return warn("there is no Deployment, as in the sandbox, where the controller runs outside the cluster")
	}
	if err := c.rolledOut(ctx); err != nil {
		return "", err
	}
	switch w := install.WorkloadOf(d); *d.Spec.Replicas {
	case 0:
		return "", errors.New("the Deployment is scaled to 0; berth install starts it again")
	case 1:
		return warn("the Deployment has one replica")
	default:
		return fmt.Sprintf("%d of %s", *d.Spec.Replicas, w.Image), nil
	}
}

func (c *Cluster) checkLeader(ctx context.Context) (string, error) {
	leader, err := c.leader(ctx)
	if err != nil {
		return "", err
	}
	if err := c.probeLeader(ctx); err != nil {
		return "", fmt.Errorf("%s: %w", cmp.Or(leader, "no replica leads"), err)
	}
	return cmp.Or(leader, "the leader") + " has counted everything, and answers the API server", nil
}

func (c *Cluster) checkAdmission(ctx context.Context) (string, error) {
	var missing install.Ref
	for _, gating := range []install.Gating{install.GatingPolicy, install.GatingWebhook} {
		wanted := install.AdmissionObjects(gating)
		present, err := install.Existing(ctx, c.client, wanted)
		if err != nil {
			return "", err
		}
		i := slices.IndexFunc(wanted, func(ref install.Ref) bool { return !slices.Contains(present, ref) })
		if i < 0 {
			return "complete, and gates by " + string(gating), nil
		}
		if missing.Name == "" || i > 0 {
			missing = wanted[i]
		}
	}
	return "", fmt.Errorf("%s is missing; a leader applies it", missing)
}

func (c *Cluster) checkGating(ctx context.Context) (string, error) {
	err := c.probeGate(ctx)
	if errors.Is(err, errNothingToProbe) {
		settings, err := c.settings(ctx)
		if err != nil {
			return "", err
		}
		return warn("no namespace is gated. %s", settings.HowToGate("NAME"))
	} else if errors.Is(err, errInconclusive) {
		err = warning{err}
	}
	return "a new pod gets the gate", err
}

func (c *Cluster) checkCertificates(ctx context.Context) (string, error) {
	var secret corev1.Secret
	if err := c.client.Get(ctx, client.ObjectKey{Namespace: install.Namespace, Name: install.Certificates}, &secret); err != nil {
		return "", err
	}
	set, err := certs.Decode(secret.Data)
	if err != nil {
		return "", err
	}
	end := set.Server.Leaf.NotAfter
	if time.Now().After(end) {
		return "", fmt.Errorf("expired at %s; a leader renews them", end.Format(time.RFC3339))
	}
	return "valid until " + end.Format(time.RFC3339), nil
}

func (c *Cluster) checkSettings(ctx context.Context) (string, error) {
	objects, err := c.installations(ctx)
	if err != nil || len(objects) == 0 {
		return "there is no AAQ object, so the defaults apply", err
	}
	object := terms.InForce(objects)
	if err := deployed(object.Status); err != nil {
		return "", err
	}
	if len(objects) > 1 {
		return warn("there are %d AAQ objects, and only %s counts", len(objects), object.Name)
	}
	return fmt.Sprintf("the AAQ object %s is deployed, at %s", object.Name, object.Status.ObservedVersion), nil
}
