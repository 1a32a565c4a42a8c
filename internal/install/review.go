package install

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	admission "k8s.io/client-go/applyconfigurations/admissionregistration/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
)

// reviewName names the objects through which QueueReviews reach the leader.
const reviewName = "berth-queue-review"

// ReviewWebhook names the configuration of their webhook. Pods are gated and released without it.
var ReviewWebhook = AdmissionRef("MutatingWebhookConfiguration", reviewName)

// reviewWebhook has the leader fill in the status of each QueueReview.
func (a Admission) reviewWebhook() runtime.ApplyConfiguration {
	return admission.MutatingWebhookConfiguration(reviewName).WithLabels(aksOptOut).WithWebhooks(admission.MutatingWebhook().
		WithName("queue-review.berth.dev").
		WithClientConfig(a.endpoint(contract.PathReview)).
		WithRules(rule(berth.GroupName, berth.QueueReviews).WithOperations(admissionv1.Create)).
		WithFailurePolicy(admissionv1.Fail).
		WithSideEffects(admissionv1.SideEffectClassNone).
		WithAdmissionReviewVersions("v1"))
}

// reviewPolicy keeps those who may only view from storing QueueReviews, also before any leader has set up its webhook.
func reviewPolicy() []runtime.ApplyConfiguration {
	return policy(reviewName, admission.ValidatingAdmissionPolicySpec().
		WithMatchConstraints(admission.MatchResources().WithResourceRules(writesTo(berth.GroupName, berth.QueueReviews, admissionv1.Create))).
		WithValidations(forbid("request.?dryRun.orValue(false)", contract.ReviewNotStored)))
}
