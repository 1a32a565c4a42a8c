package check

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
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdconfig "k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration/apiextensions/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/controller/certs"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/install/readiness"
	"github.com/berth-dev/berth/internal/packaging/version"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// The checks of an installation.

func (c checker) checkCRDs(ctx context.Context) (string, error) {
	crds, err := install.CRDs()
	if err != nil {
		return "", err
	}
	for _, crd := range crds {
		var stored apiextensionsv1.CustomResourceDefinition
		name := install.RefOf(crd).Name
		err := c.Client.Get(ctx, client.ObjectKey{Name: name}, &stored)
		if install.Absent(err) && strings.HasSuffix(name, "."+berth.GroupName) {
			return warn("%s is missing, which releasing pods does not need: the installation is older than Berth %s, "+
				"or Helm has upgraded it without its CRDs", name, version.String())
		} else if err != nil {
			return "", err
		}
		if err := c.Client.Apply(ctx, crd, install.FieldOwner, client.ForceOwnership, client.DryRunAll); err != nil {
			return warn("cannot compare %s with this program's: %w", stored.Name, err)
		}
		if *crd.(*crdconfig.CustomResourceDefinitionApplyConfiguration).Generation != stored.Generation {
			return warn("%s differs from that of Berth %s; Helm does not upgrade CRDs by itself", stored.Name, version.String())
		}
	}
	return "those of Berth " + version.String(), nil
}

func (c checker) checkReplicas(ctx context.Context) (string, error) {
	d, err := lookup.Deployment(ctx, c.Client, install.Namespace, install.Controller)
	if err != nil {
		return "", err
	}
	if d == nil {
		return warn("there is no Deployment, as in the sandbox, where the controller runs outside the cluster")
	}
	if err := readiness.Replicas(ctx, c.Client); err != nil {
		if d.Status.AvailableReplicas >= *d.Spec.Replicas && install.RolloutTrouble(d) == "" {
			err = warning{err} // a rollout, with the old replicas in charge
		}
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

func (c checker) checkLeader(ctx context.Context) (string, error) {
	leader, err := lookup.Leader(ctx, c.Client)
	if err != nil {
		return "", err
	}
	if err := c.mayRelease(ctx); err != nil {
		return "", err
	}
	if err := readiness.Leader(ctx, c.Client); err != nil {
		return "", fmt.Errorf("%s: %w", cmp.Or(leader, "no replica leads"), err)
	}
	return cmp.Or(leader, "the leader") + " has counted everything, and answers the API server", nil
}

// mayRelease asks the API server, since a leader that has lost its rights cannot write that in a status.
func (c checker) mayRelease(ctx context.Context) error {
	for _, right := range install.RightsToRelease {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               serviceaccount.MakeUsername(install.Namespace, install.ServiceAccount),
			Groups:             append(serviceaccount.MakeGroupNames(install.Namespace), user.AllAuthenticated),
			ResourceAttributes: &right,
		}}
		if err := c.Client.Create(ctx, review); err != nil {
			return err
		}
		if !review.Status.Allowed {
			return fmt.Errorf("the controller may not %s %s, so it releases none; install Berth again to put back its roles",
				right.Verb, right.Resource)
		}
	}
	return nil
}

// checkConfinement warns if a policy that limits the controller's account is missing. No leader can put it back.
func (c checker) checkConfinement(ctx context.Context) error {
	wanted := install.RefsOf(install.Confinement())
	present, err := install.Existing(ctx, c.Client, wanted)
	if err != nil {
		return err
	}
	for _, ref := range wanted {
		if !slices.Contains(present, ref) {
			return warning{fmt.Errorf("%s is missing, so the controller's account can change more than it needs to; "+
				"installing Berth %s applies it", ref, version.String())}
		}
	}
	return nil
}

func (c checker) checkAdmission(ctx context.Context) (string, error) {
	d, err := lookup.Deployment(ctx, c.Client, install.Namespace, install.Controller)
	if err != nil {
		return "", err
	}
	gating, err := install.ChooseGating(install.WorkloadOf(d).Gating, c.Client.RESTMapper())
	if err != nil {
		return "", err
	}
	present, err := install.Existing(ctx, c.Client, install.AllAdmissionObjects())
	if err != nil {
		return "", err
	}
	missing := func(gating install.Gating) []install.Ref {
		return slices.DeleteFunc(install.AdmissionObjects(gating), func(ref install.Ref) bool { return slices.Contains(present, ref) })
	}
	// The leader may be older than the Deployment's choice.
	for _, way := range []install.Gating{gating, install.GatingPolicy, install.GatingWebhook} {
		if len(missing(way)) == 0 {
			return "complete, and gates by " + string(way), c.checkConfinement(ctx)
		}
		if slices.Equal(missing(way), []install.Ref{install.ReviewWebhook}) {
			return warn("%s is missing, so berth queue and berth why cannot ask the leader; a leader of Berth %s applies it",
				install.ReviewWebhook, version.String())
		}
	}
	return "", fmt.Errorf("%s is missing; a leader applies it", missing(gating)[0])
}

func (c checker) checkGating(ctx context.Context) (string, error) {
	err := readiness.Gating(ctx, c.Client)
	if errors.Is(err, readiness.ErrNoGatedNamespace) {
		settings, err := lookup.Settings(ctx, c.Client)
		if err != nil {
			return "", err
		}
		return warn("no namespace is gated. %s", settings.HowToGate("NAME"))
	} else if errors.Is(err, readiness.ErrInconclusive) {
		err = warning{err}
	}
	return "a new pod gets the gate", err
}

func (c checker) checkCertificates(ctx context.Context) (string, error) {
	var secret corev1.Secret
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: install.Namespace, Name: install.Certificates}, &secret); err != nil {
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

func (c checker) checkSettings(ctx context.Context) (string, error) {
	objects, err := lookup.AAQObjects(ctx, c.Client)
	if err != nil || len(objects) == 0 {
		return "there is no AAQ object, so the defaults apply", err
	}
	object := specs.InForce(objects)
	if err := readiness.Deployed(object.Status); err != nil {
		if slices.ContainsFunc(object.Status.Conditions, func(c aaq.AAQCondition) bool {
			return c.Reason == aaq.ReasonDeployStarted || c.Reason == aaq.ReasonUpgradeStarted
		}) {
			err = warning{err}
		}
		return "", err
	}
	if exists, err := lookup.HasPriorityClass(ctx, c.Client, object.Spec); err != nil {
		return "", err
	} else if !exists && object.Spec.PriorityClass != nil {
		return warn("the priority class %s does not exist, so the controller's pods have %s",
			install.PriorityClass(object.Spec), install.OwnPriorityClass)
	}
	if len(objects) > 1 {
		return warn("there are %d AAQ objects, and only %s counts", len(objects), object.Name)
	}
	return fmt.Sprintf("the AAQ object %s is deployed, at %s", object.Name, object.Status.ObservedVersion), nil
}
