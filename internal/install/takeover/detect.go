package takeover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// The parts of an installation of AAQ.
const (
	Operator      = "aaq-operator"
	aaqController = "aaq-controller"
	aaqServer     = "aaq-server"
	aaqFinalizer  = "operator.aaq.kubevirt.io"
	// aaqVersionLabel is on all that AAQ's operator has made.
	aaqVersionLabel = "operator.aaq.kubevirt.io/createVersion"
)

var (
	aaqParts   = []string{Operator, aaqController, aaqServer}
	aaqMutator = install.AdmissionRef("MutatingWebhookConfiguration", "gating-mutator")
	// Validator is the configuration of the webhook with which AAQ guards its gate.
	Validator = install.AdmissionRef("ValidatingWebhookConfiguration", install.AAQValidator)
)

// An AAQ is what a cluster still has of an installation of AAQ.
type AAQ struct {
	// active has, by name, the Deployments that want or still have pods.
	active   map[string]*appsv1.Deployment
	webhooks []install.Ref
	// owned has the CRDs that would be deleted with an AAQ object.
	owned []*metav1.PartialObjectMetadata
	// Objects has the AAQ objects, which may also be Berth's.
	Objects []aaq.AAQ
}

// Detect looks for the parts of AAQ. It changes nothing.
func Detect(ctx context.Context, c client.Client) (in AAQ, err error) {
	in.webhooks, err = install.Existing(ctx, c, []install.Ref{aaqMutator, Validator})
	if err != nil {
		return in, err
	}
	in.Objects, err = lookup.AAQObjects(ctx, c)
	if err != nil {
		return in, err
	}
	in.owned, err = ownedCRDs(ctx, c)
	if err != nil {
		return in, err
	}
	namespaces, err := aaqNamespaces(ctx, c)
	if err != nil {
		return in, err
	}
	in.active = map[string]*appsv1.Deployment{}
	for _, namespace := range namespaces {
		for _, name := range aaqParts {
			d, err := lookup.Deployment(ctx, c, namespace, name)
			if err != nil {
				return in, err
			}
			if d == nil {
				continue
			}
			pods, err := lookup.RunningPods(ctx, c, namespace, d.Spec.Selector.MatchLabels)
			if err != nil {
				return in, err
			}
			if *d.Spec.Replicas > 0 || len(pods) > 0 {
				in.active[name] = d
			}
		}
	}
	return in, nil
}

// aaqNamespaces goes by service accounts: any tenant can name a Deployment as AAQ does, but only an
// administrator can bind a cluster role. The bindings' own names are no guide, since OLM generates them.
func aaqNamespaces(ctx context.Context, c client.Client) ([]string, error) {
	var bindings rbacv1.ClusterRoleBindingList
	err := c.List(ctx, &bindings)
	namespaces := sets.New[string]()
	for _, binding := range bindings.Items {
		for _, subject := range binding.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind && slices.Contains(aaqParts, subject.Name) {
				namespaces.Insert(subject.Namespace)
			}
		}
	}
	return sets.List(namespaces), err
}

func isAAQ(owner metav1.OwnerReference) bool { return owner.Kind == "AAQ" }

func ownedCRDs(ctx context.Context, c client.Client) (owned []*metav1.PartialObjectMetadata, err error) {
	crds, err := install.CRDs()
	if err != nil {
		return nil, err
	}
	for _, ref := range install.RefsOf(crds) {
		crd := ref.Object()
		if err := c.Get(ctx, client.ObjectKeyFromObject(crd), crd); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if slices.ContainsFunc(crd.OwnerReferences, isAAQ) {
			owned = append(owned, crd)
		}
	}
	return owned, nil
}

// HasWebhooks reports whether one of AAQ's webhook configurations exists.
func (in AAQ) HasWebhooks() bool { return len(in.webhooks) > 0 }

// ControllerRuns reports whether AAQ's controller wants or still has pods.
func (in AAQ) ControllerRuns() bool { return in.active[aaqController] != nil }

func (in AAQ) finalized() bool {
	return slices.ContainsFunc(in.Objects, func(object aaq.AAQ) bool { return slices.Contains(object.Finalizers, aaqFinalizer) })
}

// Mode returns the way in which AAQ charges virtual machines.
func (in AAQ) Mode() aaq.VmiCalcConfigName {
	if set := specs.InForce(in.Objects).Spec.Configuration.VmiCalculatorConfiguration.ConfigName; set != "" {
		return set
	}
	// AAQ's operator writes its default into the AAQ object before it makes the controller. So if it has
	// made one, the mode was removed later, and that controller falls back on VmiPodUsage.
	if d := in.active[aaqController]; d != nil && d.Labels[aaqVersionLabel] != "" {
		return aaq.VmiPodUsage
	}
	return aaq.DedicatedVirtualResources
}

// Remains names what there is of AAQ. An AAQ object alone is not among them, since Berth has one too.
func (in AAQ) Remains() (remains []string) {
	for _, name := range aaqParts {
		if d := in.active[name]; d != nil {
			remains = append(remains, "Deployment "+d.Namespace+"/"+d.Name)
		}
	}
	for _, ref := range in.webhooks {
		remains = append(remains, ref.String())
	}
	if len(in.owned) > 0 {
		remains = append(remains, "CRDs that the AAQ object owns")
	}
	if in.finalized() {
		remains = append(remains, "the finalizer "+aaqFinalizer)
	}
	return remains
}

// CheckUnmanaged returns an error that says what to turn off first, if another tool would put AAQ back.
func (in AAQ) CheckUnmanaged() (err error) {
	if len(in.Remains()) == 0 {
		return nil
	}
	const managedBy = "app.kubernetes.io/managed-by"
	for _, object := range in.Objects {
		owner := metav1.GetControllerOf(&object)
		switch {
		case object.Labels[managedBy] == "hco-operator":
			// That operator sets no owner, and deletes only what has its label app.
			err = errors.Join(err, fmt.Errorf("the HyperConverged operator manages the AAQ object %[1]s, "+
				"and would overwrite or delete it. "+
				"First scale hco-operator to 0 (under OLM, in its ClusterServiceVersion), and take the labels app and %[2]s off %[1]s. "+
				"Only then turn off application-aware quota in the HyperConverged object: "+
				"with the labels on, that deletes the AAQ object, and every quota with it", object.Name, managedBy))
		case owner != nil:
			err = errors.Join(err, fmt.Errorf("%s %s manages the AAQ object %s. First stop its operator, and take the owner reference off",
				owner.Kind, owner.Name, object.Name))
		}
	}
	d := in.active[Operator]
	if d == nil || *d.Spec.Replicas == 0 {
		return err
	}
	manager, source := "", "the manifest that it applies"
	switch {
	case d.Labels["olm.owner"] != "":
		manager, source = "OLM", "the ClusterServiceVersion "+d.Labels["olm.owner"]
	case len(d.OwnerReferences) > 0:
		manager, source = d.OwnerReferences[0].Kind+" "+d.OwnerReferences[0].Name, "that object"
	case d.Labels["kustomize.toolkit.fluxcd.io/name"] != "" || d.Labels["helm.toolkit.fluxcd.io/name"] != "":
		manager = "Flux"
	case d.Annotations["argocd.argoproj.io/tracking-id"] != "":
		manager = "Argo CD"
	default:
		return err
	}
	return errors.Join(err, fmt.Errorf("%s manages the Deployment %s/%s, and would start it again. "+
		"First set its replicas to 0 in %s. Leave the CRDs and the AAQ object in place", manager, d.Namespace, d.Name, source))
}
