package install

import (
	"context"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	admission "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	metaconfig "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
)

// The names of the admission objects.
const (
	GateName      = "berth-gate"
	guardName     = "berth-guard"
	launchersName = "berth-launchers"
	helpersName   = "berth-vm-helpers"
	ValidateName  = "berth-validate"
	fenceName     = "berth-fence"
)

// Propagation is how long the API servers get to take up a change of the admission configuration. Each
// loads its policies once a second.
const Propagation = 3 * time.Second

// ReleasedByAnnotation names the administrator who has let a pod past its quotas.
const ReleasedByAnnotation = "berth.dev/released-by"

// ReleaseRight lets its holder do so. It is checked for the whole cluster, so no role in a namespace gives it.
var ReleaseRight = authorizationv1.ResourceAttributes{Verb: "release", Group: "berth.dev", Resource: "gates"}

// aksOptOut keeps AKS from adding to the webhooks' namespace selectors, which the leader would undo for ever.
var aksOptOut = map[string]string{"admissions.enforcer/disabled": "true"}

// Admission says how the API server reaches a controller.
type Admission struct {
	// Gating is GatingPolicy or GatingWebhook.
	Gating Gating
	// Address is where the webhooks are served, or empty for the Service. Prefix begins their paths.
	Address, Prefix string
	CABundle        []byte
}

// Apply configures admission, then removes the other way of gating if it was in use.
func (a Admission) Apply(ctx context.Context, c client.Client, rules contract.Rules) error {
	gated := selector(rules.GatedNamespaces)
	validation := a.validation(gated, rules).(*admission.ValidatingWebhookConfigurationApplyConfiguration).WithLabels(aksOptOut)
	objects := append(slices.Concat(launcherGuard(rules.KubeVirtNamespace), helperGuard(rules.KubeVirtNamespace), guard(gated)), validation)
	unused := gatingObjects(GatingPolicy)
	if a.Gating == GatingPolicy {
		objects, unused = append(objects, gatingPolicy(gated)...), gatingObjects(GatingWebhook)
	} else {
		objects = append(objects, a.gatingWebhook(gated))
	}
	if err := enforce(ctx, c, append(objects, a.reviewWebhook())...); err != nil {
		return err
	}
	if present, err := Existing(ctx, c, unused); err != nil || len(present) == 0 {
		return err
	}
	if err := Settle(ctx); err != nil {
		return err
	}
	return Delete(ctx, c, unused...)
}

// Settle returns after Propagation.
func Settle(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(Propagation):
		return nil
	}
}

// Guard applies only the policy that lets nobody but Berth remove the gate.
func Guard(ctx context.Context, c client.Client, gated metav1.LabelSelector) error {
	return Apply(ctx, c, guard(selector(gated))...)
}

func gatingPolicy(gated *metaconfig.LabelSelectorApplyConfiguration) []runtime.ApplyConfiguration {
	return []runtime.ApplyConfiguration{
		admission.MutatingAdmissionPolicy(GateName).WithSpec(admission.MutatingAdmissionPolicySpec().
			WithMatchConstraints(podsIn(gated, admissionv1.Create)).
			WithMatchConditions(when("gate-is-wrong", fmt.Sprintf("size(%s.filter(gate, gate.name == %q)) != (%s ? 1 : 0)", gatesOf("object"), aaq.SchedulingGate, canWait))).
			WithMutations(admission.Mutation().WithPatchType(admissionv1.PatchTypeJSONPatch).WithJSONPatch(admission.JSONPatch().WithExpression(
				fmt.Sprintf(`[JSONPatch{op: "add", path: "/spec/schedulingGates", value:
  (%[1]s.map(gate, gate.name).filter(name, name != %[2]q) + (%[3]s ? [%[2]q] : [])).map(name, Object.spec.schedulingGates{name: name})}]`,
					gatesOf("object"), aaq.SchedulingGate, canWait)))).
			WithFailurePolicy(admissionv1.Fail).
			WithReinvocationPolicy(admissionv1.IfNeededReinvocationPolicy)),
		admission.MutatingAdmissionPolicyBinding(GateName).WithSpec(admission.MutatingAdmissionPolicyBindingSpec().WithPolicyName(GateName)),
	}
}

func (a Admission) gatingWebhook(gated *metaconfig.LabelSelectorApplyConfiguration) runtime.ApplyConfiguration {
	return admission.MutatingWebhookConfiguration(GateName).WithLabels(aksOptOut).WithWebhooks(admission.MutatingWebhook().
		WithName("gate.berth.dev").
		WithClientConfig(a.endpoint(contract.PathGate)).
		WithNamespaceSelector(gated).
		WithRules(rule(corev1.GroupName, charge.Pods).WithOperations(admissionv1.Create)).
		WithFailurePolicy(admissionv1.Fail).
		WithReinvocationPolicy(admissionv1.IfNeededReinvocationPolicy).
		WithSideEffects(admissionv1.SideEffectClassNoneOnDryRun).
		WithAdmissionReviewVersions("v1"))
}

// guard lets nobody but Berth, or an administrator in an emergency, remove the gate. As a policy it holds while Berth is down.
func guard(gated *metaconfig.LabelSelectorApplyConfiguration) []runtime.ApplyConfiguration {
	return policy(guardName, admission.ValidatingAdmissionPolicySpec().
		WithMatchConstraints(podsIn(gated, admissionv1.Update)).
		WithValidations(
			forbid(isBerth+" || !"+hasGate("oldObject")+" || "+hasGate("object")+" || "+isForced,
				"only Berth may remove the scheduling gate "+aaq.SchedulingGate+"; it does so when the pod's quotas have room"),
			admission.Validation().
				WithExpression("!("+isBerth+" && "+hasGate("object")+")").
				WithMessage("another admission plugin put the scheduling gate "+aaq.SchedulingGate+" back"),
			keepsReceipt()))
}

func keepsReceipt() *admission.ValidationApplyConfiguration {
	receipt := fmt.Sprintf("metadata.?annotations[?%q]", contract.ReceiptAnnotation)
	return forbid(fmt.Sprintf("oldObject == null || !(%s) || %s", changed(receipt), isBerth),
		"only Berth may write or remove the annotation "+contract.ReceiptAnnotation)
}

// forbid refuses a request unless an expression holds.
func forbid(unless, message string) *admission.ValidationApplyConfiguration {
	return admission.Validation().WithExpression(unless).WithReason(metav1.StatusReasonForbidden).WithMessage(message)
}

func policy(name string, spec *admission.ValidatingAdmissionPolicySpecApplyConfiguration) []runtime.ApplyConfiguration {
	return []runtime.ApplyConfiguration{
		admission.ValidatingAdmissionPolicy(name).WithSpec(spec.WithFailurePolicy(admissionv1.Fail)),
		admission.ValidatingAdmissionPolicyBinding(name).WithSpec(admission.ValidatingAdmissionPolicyBindingSpec().
			WithPolicyName(name).WithValidationActions(admissionv1.Deny)),
	}
}

func (a Admission) endpoint(path string) *admission.WebhookClientConfigApplyConfiguration {
	config := admission.WebhookClientConfig().WithCABundle(a.CABundle...)
	if a.Address != "" {
		return config.WithURL("https://" + a.Address + a.Prefix + path)
	}
	return config.WithService(admission.ServiceReference().WithNamespace(Namespace).WithName(Controller).WithPath(a.Prefix + path))
}

func rule(group string, resources ...string) *admission.RuleWithOperationsApplyConfiguration {
	return admission.RuleWithOperations().WithAPIGroups(group).WithAPIVersions("*").WithResources(resources...)
}

func podsIn(namespaces *metaconfig.LabelSelectorApplyConfiguration, operation admissionv1.OperationType) *admission.MatchResourcesApplyConfiguration {
	return admission.MatchResources().WithNamespaceSelector(namespaces).WithResourceRules(coreRule(operation, charge.Pods))
}

func coreRule(operation admissionv1.OperationType, resources ...string) *admission.NamedRuleWithOperationsApplyConfiguration {
	return admission.NamedRuleWithOperations().WithAPIGroups(corev1.GroupName).WithAPIVersions("v1").WithResources(resources...).WithOperations(operation)
}

func when(name, expression string) *admission.MatchConditionApplyConfiguration {
	return admission.MatchCondition().WithName(name).WithExpression(expression)
}

func selector(s metav1.LabelSelector) *metaconfig.LabelSelectorApplyConfiguration {
	config := metaconfig.LabelSelector().WithMatchLabels(s.MatchLabels)
	for _, e := range s.MatchExpressions {
		config.WithMatchExpressions(metaconfig.LabelSelectorRequirement().WithKey(e.Key).WithOperator(e.Operator).WithValues(e.Values...))
	}
	return config
}
