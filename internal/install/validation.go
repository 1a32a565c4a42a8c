package install

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	admission "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	metaconfig "k8s.io/client-go/applyconfigurations/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/vm"
)

type webhook = admission.ValidatingWebhookApplyConfiguration

// validation returns the validating webhooks.
func (a Admission) validation(gated *metaconfig.LabelSelectorApplyConfiguration, rules contract.Rules) runtime.ApplyConfiguration {
	config := admission.ValidatingWebhookConfiguration(ValidateName).
		WithWebhooks(a.podsWebhook(gated), a.objectsWebhook(gated, rules.Counted), a.hotPlugsWebhook(gated)).
		WithWebhooks(a.termsWebhooks()...)
	if rules.Sidecars {
		config.WithWebhooks(a.changesWebhook(gated))
	}
	if rules.Claims {
		config.WithWebhooks(a.claimsWebhook(gated))
	}
	if len(rules.Bindings) > 0 {
		config.WithWebhooks(a.bindingsWebhook(rules.GatedNamespaces, rules.Bindings))
	}
	if len(rules.NearMaxWaiting) > 0 {
		config.WithWebhooks(a.waitingWebhook(rules.NearMaxWaiting))
	}
	return config
}

// waitingWebhook gets the new pods that have the gate, in namespaces where too many may wait. Pods must
// still be accepted while Berth is down.
func (a Admission) waitingWebhook(namespaces []string) *webhook {
	return a.validator("waiting", contract.PathWaiting).WithNamespaceSelector(metaconfig.LabelSelector().WithMatchExpressions(namedIn(namespaces))).
		WithRules(rule(corev1.GroupName, charge.Pods).WithOperations(admissionv1.Create)).
		WithMatchConditions(when("has-gate", hasGate("object"))).
		WithFailurePolicy(admissionv1.Ignore).WithTimeoutSeconds(3)
}

// bindingsWebhook gets the bindings of pods, in the gated namespaces under a quota with a nodeSelector.
func (a Admission) bindingsWebhook(gated metav1.LabelSelector, namespaces []string) *webhook {
	return a.validator("bindings", contract.PathBind).WithNamespaceSelector(selector(gated).WithMatchExpressions(namedIn(namespaces))).
		WithRules(rule(corev1.GroupName, charge.Pods+"/binding", "bindings").WithOperations(admissionv1.Create))
}

func namedIn(namespaces []string) *metaconfig.LabelSelectorRequirementApplyConfiguration {
	return metaconfig.LabelSelectorRequirement().WithKey(corev1.LabelMetadataName).WithOperator(metav1.LabelSelectorOpIn).WithValues(namespaces...)
}

// podsWebhook gets all the writes, other than a release, that leave a pod without a gate and may raise
// its cost. Validation sees a pod after every mutation.
func (a Admission) podsWebhook(gated *metaconfig.LabelSelectorApplyConfiguration) *webhook {
	return a.validator("pods", contract.PathReserve).WithNamespaceSelector(gated).
		WithRules(
			rule(corev1.GroupName, charge.Pods).WithOperations(admissionv1.Create, admissionv1.Update),
			rule(corev1.GroupName, charge.Pods+"/resize").WithOperations(admissionv1.Update)).
		WithMatchConditions(when("cannot-wait", `size(`+gatesOf("object")+`) == 0 && (oldObject == null`+
			` || request.?subResource.orValue("") == "resize"`+
			` || has(object.spec.activeDeadlineSeconds) != has(oldObject.spec.activeDeadlineSeconds)`+
			` || size(`+gatesOf("oldObject")+`) > 0 && !(`+isBerth+`) && !`+isForced+`)`))
}

// objectsWebhook gets the writes to the resources that cluster quotas count.
func (a Admission) objectsWebhook(gated *metaconfig.LabelSelectorApplyConfiguration, resources []schema.GroupResource) *webhook {
	objects := a.validator("objects", contract.PathReserve).WithNamespaceSelector(gated)
	for _, resource := range resources {
		counted := rule(resource.Group, resource.Resource).WithOperations(admissionv1.Create).WithScope(admissionv1.NamespacedScope)
		if charge.Varies(resource) {
			counted.WithOperations(admissionv1.Update)
		}
		objects.WithRules(counted)
	}
	// Updates that cannot raise a cost, such as the removal of a finalizer, must not need Berth.
	return objects.WithMatchConditions(when("may-grow", "oldObject == null || "+changed("?spec")))
}

func (a Admission) hotPlugsWebhook(gated *metaconfig.LabelSelectorApplyConfiguration) *webhook {
	return a.validator("hot-plugs", contract.PathHotPlug).WithNamespaceSelector(gated).
		WithRules(rule(vm.Instances.Group, vm.Instances.Resource).WithOperations(admissionv1.Update)).
		WithMatchConditions(when("size-changes", changed("?spec.domain.cpu")+" || "+changed("?spec.domain.memory")+" || "+changed("?spec.domain.resources")))
}

// termsWebhooks get the writes to quotas, the AAQ object and namespaces.
func (a Admission) termsWebhooks() []*webhook {
	terms := a.validator("quotas", contract.PathSpec).
		WithRules(rule(aaq.GroupName, quotas, clusterQuotas).WithOperations(admissionv1.Create, admissionv1.Update)).
		WithMatchConditions(when("terms-change", "oldObject == null || "+changed("?spec")+" || "+changed("metadata.?annotations")))

	// A sidecar or a placement can keep Berth from starting, so it must be possible to mend those without it.
	changesQuota := "(oldObject == null || " + changed("?spec.namespaceSelector") + ")"
	ofAAQ := rule(aaq.GroupName, installations).WithOperations(admissionv1.Create, admissionv1.Update)
	selection := a.validator("selection", contract.PathSpec).WithRules(ofAAQ).WithMatchConditions(when("quota-changes", changesQuota))
	settings := a.validator("settings", contract.PathSpec).WithRules(ofAAQ).
		WithMatchConditions(when("settings-change", "!"+changesQuota+" && "+changed("?spec"))).
		WithFailurePolicy(admissionv1.Ignore).WithTimeoutSeconds(5)

	// This one only lets the gate hear of a change early, so no namespace update depends on it.
	namespaces := a.validator("namespaces", contract.PathSpec).
		WithRules(rule(corev1.GroupName, "namespaces").WithOperations(admissionv1.Update)).
		WithMatchConditions(when("selection-changes", changed("metadata.?labels")+" || "+changed("metadata.?annotations"))).
		WithFailurePolicy(admissionv1.Ignore).WithTimeoutSeconds(2)
	return []*webhook{terms, selection, settings, namespaces}
}

// changesWebhook gets the changes that a sidecar may charge for. Networks and controllers must be able
// to mark running pods while Berth is down.
func (a Admission) changesWebhook(gated *metaconfig.LabelSelectorApplyConfiguration) *webhook {
	return a.validator("changes", contract.PathChange).WithNamespaceSelector(gated).
		WithRules(rule(corev1.GroupName, charge.Pods).WithOperations(admissionv1.Update)).
		WithMatchConditions(when("price-may-change", "!("+isBerth+") && size("+gatesOf("oldObject")+") == 0 && ("+changed("spec")+" || "+
			changed("metadata.?labels")+" || "+changed("metadata.?annotations")+" || "+changed("metadata.?ownerReferences")+")")).
		WithFailurePolicy(admissionv1.Ignore).WithTimeoutSeconds(3)
}

// claimsWebhook gets all the writes that give a pod a claim, or a claim devices. A claim's spec cannot change.
func (a Admission) claimsWebhook(gated *metaconfig.LabelSelectorApplyConfiguration) *webhook {
	claims := rule(device.Claims.Group, device.Claims.Resource).WithOperations(admissionv1.Create, admissionv1.Update)
	status := rule(device.Claims.Group, device.Claims.Resource+"/status").WithOperations(admissionv1.Update)
	claims.APIVersions, status.APIVersions = []string{device.Claims.Version}, []string{device.Claims.Version}
	return a.validator("claims", contract.PathClaim).WithNamespaceSelector(gated).WithRules(claims, status).
		WithMatchConditions(when("may-grow", "oldObject == null || !oldObject.?status.allocation.hasValue() && (object.?status.allocation.hasValue() || "+
			"has(object.metadata.ownerReferences) && ("+changed("metadata.?ownerReferences")+" || "+changed("metadata.?annotations")+"))"))
}

func (a Admission) validator(name, path string) *webhook {
	return admission.ValidatingWebhook().
		WithName(name + ".berth.dev").
		WithClientConfig(a.endpoint(path)).
		WithFailurePolicy(admissionv1.Fail).
		WithSideEffects(admissionv1.SideEffectClassNoneOnDryRun).
		WithAdmissionReviewVersions("v1")
}
