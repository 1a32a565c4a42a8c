package gate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/terms"
)

// A termsWrite is a valid write to a quota, a namespace or the AAQ object.
type termsWrite struct {
	object   metav1.Object
	checks   checks
	warnings []string
}

// admitTerms refuses a write that has a mistake, and announces any other.
func (g *Gate) admitTerms(ctx context.Context, request admission.Request) admission.Response {
	w, err := g.checkTerms(ctx, request)
	if err != nil {
		return admission.Denied(err.Error())
	}
	if request.Operation == admissionv1.Create {
		w.object.SetResourceVersion("")
	}
	if !ptr.Deref(request.DryRun, false) {
		// What a quota counts must pass through admission from the moment the quota is stored.
		if w.checks.any() {
			if err := g.armFor(ctx, w.checks); err != nil {
				return tryAgain(fmt.Errorf("cannot start counting the quota's objects; try again: %w", err))
			}
		}
		g.announce(schema.GroupVersionResource(request.Resource), w.object, w.checks)
	}
	return admission.Allowed("").WithWarnings(w.warnings...)
}

func (g *Gate) checkTerms(ctx context.Context, request admission.Request) (termsWrite, error) {
	switch resource := schema.GroupVersionResource(request.Resource); resource {
	case quotaResource:
		return g.checkQuota(request)
	case clusterQuotaResource:
		return g.checkClusterQuota(ctx, request)
	case installationResource:
		return g.checkInstallation(request)
	case namespaceResource:
		namespace := &metav1.PartialObjectMetadata{}
		return termsWrite{object: namespace}, json.Unmarshal(request.Object.Raw, namespace)
	default:
		return termsWrite{}, fmt.Errorf("%s is not a resource that Berth validates", resource.GroupResource())
	}
}

func (g *Gate) checkQuota(request admission.Request) (termsWrite, error) {
	quota, err := terms.ParseNamespaceQuota(request.Object.Raw, request.OldObject.Raw)
	if err != nil {
		return termsWrite{}, err
	}
	w := termsWrite{object: quota}
	warnings := g.warningsAbout(quota.Spec.ResourceQuotaSpec, func(namespace metav1.Object) bool { return namespace.GetName() == quota.Namespace })
	// The quota's namespace exists, even if the watch does not show it yet.
	w.warnings = terms.Messages(slices.DeleteFunc(warnings, func(w terms.Warning) bool { return w.Reason == aaq.ReasonNoNamespaceSelected }))
	g.Read(func(State) { w.checks.claims = g.limitsDevices(quota.Spec.ResourceQuotaSpec) })
	return w, nil
}

func (g *Gate) checkClusterQuota(ctx context.Context, request admission.Request) (termsWrite, error) {
	quota, err := terms.ParseClusterQuota(request.Object.Raw, request.OldObject.Raw)
	if err != nil {
		return termsWrite{}, err
	}
	spec := quota.Spec.Quota
	w := termsWrite{object: quota, checks: checks{counts: countedBy(spec)}}
	g.Read(func(State) { w.checks.claims = g.limitsDevices(spec) })
	selects, _ := terms.Members(quota.Spec.Selector) // The selector has been validated.
	w.warnings = terms.Messages(g.warningsAbout(spec, selects))
	return w, g.checkMayCount(ctx, w.checks.counts)
}

func (g *Gate) checkInstallation(request admission.Request) (termsWrite, error) {
	installation, err := terms.ParseAAQ(request.Object.Raw)
	if err != nil {
		return termsWrite{}, err
	}
	w := termsWrite{object: installation}
	if mistake := terms.ValidateSidecars(installation.Spec); mistake != nil {
		w.warnings = append(w.warnings, mistake.Error())
	}
	if request.Operation == admissionv1.Create {
		return w, g.checkSoleInstallation(installation.Name)
	}
	return w, nil
}

func (g *Gate) checkSoleInstallation(name string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for other := range g.installations {
		if other != name {
			return fmt.Errorf("a cluster has one AAQ object, and this one has %q; edit that one", other)
		}
	}
	return nil
}

// warningsAbout returns the warnings for whoever saves a quota that applies in the selected namespaces.
func (g *Gate) warningsAbout(spec corev1.ResourceQuotaSpec, selects selector) []terms.Warning {
	g.checkServed(spec.Hard)
	var around terms.Surroundings
	g.Read(func(s State) {
		members := g.latestNamespaces(selects)
		around = s.Surroundings(slices.Collect(maps.Keys(members))...)
		for i, member := range around.Members {
			around.Members[i].Gated = g.settings.Gated(members[member.Name])
		}
	})
	return around.Warnings(spec)
}

// latestNamespaces returns the selected namespaces as they are once the announced writes are stored. A
// namespace is often created or labelled just ahead of its quota, before the watch shows that.
func (g *Gate) latestNamespaces(selects selector) map[string]metav1.Object {
	selected := map[string]metav1.Object{}
	for name, namespace := range g.namespaces {
		if selects(namespace) {
			selected[name] = namespace
		}
	}
	for id, list := range g.announcements {
		latest := list[len(list)-1].object
		switch {
		case id.Resource != namespaceResource.Resource || latest == nil:
		case selects(latest):
			selected[id.Name] = latest
		default:
			delete(selected, id.Name)
		}
	}
	return selected
}
