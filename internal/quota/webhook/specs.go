package webhook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/admit"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/counter"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/inflight"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price/dra"
	"github.com/berth-dev/berth/internal/quota/rules"
	"github.com/berth-dev/berth/internal/quota/specs"
	"github.com/berth-dev/berth/internal/quota/warning"
)

// Specs is what the webhook for quotas, namespaces and the AAQ object needs.
type Specs struct {
	Rules    *rules.Reconciler
	Counters *counter.Counters
	Devices  *dra.Source
	Warnings *warning.Facts
	// ServiceAccount is Berth's own.
	ServiceAccount types.NamespacedName
}

type specWebhook struct {
	Specs
	engine *engine.Engine
}

// AddSpecs adds the webhook for quotas, namespaces and the AAQ object to a manager.
func AddSpecs(m *manager.Manager, parts Specs) {
	m.AddWebhook(contract.PathSpec, specWebhook{parts, m.Engine}.validate)
}

// A specWrite is a valid write to a quota, a namespace or the AAQ object.
type specWrite struct {
	object   metav1.Object
	needs    inflight.Needs
	warnings []string
}

// validate refuses a write that has a mistake, and has the engine expect any other.
func (s specWebhook) validate(ctx context.Context, request admission.Request) admission.Response {
	w, err := s.check(ctx, request)
	if errors.Is(err, engine.ErrTryAgain) {
		return admit.TryAgain(err)
	}
	if err != nil {
		return admission.Denied(err.Error())
	}
	if request.Operation == admissionv1.Create {
		w.object.SetResourceVersion("")
	}
	if !admit.IsDryRun(request) {
		// What a quota counts must pass through admission from the moment the quota is stored.
		if w.needs.Any() {
			if err := s.Rules.Ensure(ctx, w.needs); err != nil {
				return admit.TryAgain(fmt.Errorf("cannot start counting the quota's objects; try again: %w", err))
			}
		}
		s.engine.View(func(tx *engine.Tx) {
			tx.SpecWrites.Expect(schema.GroupVersionResource(request.Resource), w.object, w.needs)
		})
	}
	return admission.Allowed("").WithWarnings(w.warnings...)
}

func (s specWebhook) check(ctx context.Context, request admission.Request) (specWrite, error) {
	switch resource := schema.GroupVersionResource(request.Resource); resource {
	case contract.Quotas:
		return s.checkQuota(request)
	case contract.ClusterQuotas:
		return s.checkClusterQuota(ctx, request)
	case contract.AAQs:
		return s.checkAAQ(request)
	case contract.Namespaces:
		namespace := &metav1.PartialObjectMetadata{}
		return specWrite{object: namespace}, json.Unmarshal(request.Object.Raw, namespace)
	default:
		return specWrite{}, fmt.Errorf("%s is not a resource that Berth validates", resource.GroupResource())
	}
}

func (s specWebhook) checkQuota(request admission.Request) (specWrite, error) {
	quota, err := specs.ParseNamespaceQuota(request.Object.Raw, request.OldObject.Raw)
	if err != nil {
		return specWrite{}, err
	}
	w := specWrite{object: quota}
	if len(quota.Spec.NodeSelector) > 0 {
		w.needs.Bindings = []string{quota.Namespace}
	}
	isOwn := func(namespace metav1.Object) bool { return namespace.GetName() == quota.Namespace }
	warnings := s.Warnings.OnSave(quota.Spec.ResourceQuotaSpec, quota.Spec.Guaranteed, quota.Spec.NodeSelector, isOwn)
	// The quota's namespace exists, even if the watch does not show it yet.
	w.warnings = specs.Messages(slices.DeleteFunc(warnings, func(w specs.Warning) bool { return w.Reason == aaq.ReasonNoNamespaceSelected }))
	w.warnings = append(w.warnings, specs.IgnoredSettings(quota)...)
	s.engine.View(func(tx *engine.Tx) {
		w.needs.Claims = s.Devices.Limits(tx, specs.Counted(quota.Spec.Hard, quota.Spec.Guaranteed))
	})
	return w, nil
}

func (s specWebhook) checkClusterQuota(ctx context.Context, request admission.Request) (specWrite, error) {
	quota, err := specs.ParseClusterQuota(request.Object.Raw, request.OldObject.Raw)
	if err != nil {
		return specWrite{}, err
	}
	spec := quota.Spec.Quota
	w := specWrite{object: quota, needs: inflight.Needs{Counted: counter.CountedBy(spec)}}
	selects, _ := specs.Members(quota.Spec.Selector) // The selector has been validated.
	s.engine.View(func(tx *engine.Tx) {
		w.needs.Claims = s.Devices.Limits(tx, specs.Counted(spec.Hard, quota.Spec.Guaranteed))
		if len(quota.Spec.NodeSelector) > 0 {
			w.needs.Bindings = slices.Collect(maps.Keys(tx.SpecWrites.LatestNamespaces(selects)))
		}
	})
	w.warnings = append(specs.Messages(s.Warnings.OnSave(spec, quota.Spec.Guaranteed, quota.Spec.NodeSelector, selects)), specs.IgnoredSettings(quota)...)
	return w, s.Counters.CheckRights(ctx, w.needs.Counted, s.ServiceAccount)
}

func (s specWebhook) checkAAQ(request admission.Request) (specWrite, error) {
	object, err := specs.ParseAAQ(request.Object.Raw)
	if err != nil {
		return specWrite{}, err
	}
	w := specWrite{object: object}
	if mistake := specs.ValidateSidecars(object.Spec); mistake != nil {
		w.warnings = append(w.warnings, mistake.Error())
	}
	s.engine.View(func(tx *engine.Tx) {
		for other := range tx.Quotas.AAQNames() {
			if request.Operation == admissionv1.Create && other != object.Name {
				err = fmt.Errorf("a cluster has one AAQ object, and this one has %q; edit that one", other)
			}
		}
	})
	return w, err
}
