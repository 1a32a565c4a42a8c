package install

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/runtime"
	flowcontrol "k8s.io/client-go/applyconfigurations/flowcontrol/v1"
	scheduling "k8s.io/client-go/applyconfigurations/scheduling/v1"
)

// OwnPriorityClass is that of the controller's pods, unless the class of the AAQ object exists.
const OwnPriorityClass = Controller

// priorityClass has the highest value that a class outside Kubernetes' own may have.
func priorityClass() runtime.ApplyConfiguration {
	return scheduling.PriorityClass(OwnPriorityClass).WithValue(1_000_000_000).
		WithDescription("For Berth's controller only. No pod in a gated namespace starts without it.")
}

// flowSchema gives the lease the priority level that Kubernetes' own controllers have for theirs.
// Otherwise a renewal would queue behind Berth's releases, and ten seconds of that end the leader's term.
func flowSchema() runtime.ApplyConfiguration {
	subject := flowcontrol.Subject().WithKind(flowcontrolv1.SubjectKindServiceAccount).
		WithServiceAccount(flowcontrol.ServiceAccountSubject().WithNamespace(Namespace).WithName(ServiceAccount))
	lease := flowcontrol.ResourcePolicyRule().WithAPIGroups(coordinationv1.GroupName).WithResources("leases").
		WithNamespaces(Namespace).WithVerbs("get", "create", "update")
	return flowcontrol.FlowSchema("berth-leader-election").WithSpec(flowcontrol.FlowSchemaSpec().
		WithPriorityLevelConfiguration(flowcontrol.PriorityLevelConfigurationReference().WithName("leader-election")).
		WithMatchingPrecedence(200).
		WithDistinguisherMethod(flowcontrol.FlowDistinguisherMethod().WithType(flowcontrolv1.FlowDistinguisherMethodByUserType)).
		WithRules(flowcontrol.PolicyRulesWithSubjects().WithSubjects(subject).WithResourceRules(lease)))
}
