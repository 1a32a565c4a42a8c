package install

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourceapi "k8s.io/api/resource/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	rbac "k8s.io/client-go/applyconfigurations/rbac/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/vm"
)

const (
	installations = "aaqs"
	quotas        = "applicationawareresourcequotas"
	clusterQuotas = "applicationawareclusterresourcequotas"
	views         = "applicationawareappliedclusterresourcequotas"
	queues        = "aaqjobqueueconfigs"
)

func allow(group string, resources ...string) *rbac.PolicyRuleApplyConfiguration {
	return rbac.PolicyRule().WithAPIGroups(group).WithResources(resources...)
}

func roles() []runtime.ApplyConfiguration {
	published := []string{device.Classes.Resource, device.Slices.Resource, device.TaintRules.Resource, device.Claims.Resource}
	controller := rbac.ClusterRole("berth-controller").WithRules(
		allow(corev1.GroupName, "pods").WithVerbs("list", "watch", "patch"),
		allow(corev1.GroupName, "namespaces").WithVerbs("get", "list", "watch"),
		allow(corev1.GroupName, "events").WithVerbs("list", "watch", "create", "update"),
		allow(corev1.GroupName, "resourcequotas").WithVerbs("get", "list", "watch", "create", "update", "delete"),
		allow(aaq.GroupName, installations, quotas, clusterQuotas).WithVerbs("get", "list", "watch"),
		allow(aaq.GroupName, quotas+"/status", clusterQuotas+"/status", queues+"/status").WithVerbs("update"),
		allow(aaq.GroupName, views).WithVerbs("list", "watch", "create", "update", "delete"),
		allow(aaq.GroupName, queues).WithVerbs("list", "watch", "create"),
		allow(apiextensionsv1.GroupName, "customresourcedefinitions").WithVerbs("list", "watch"),
		allow(vm.Instances.Group, vm.Instances.Resource).WithVerbs("get", "list", "watch"),
		allow(vm.Instances.Group, vm.Migrations.Resource, vm.Platforms.Resource).WithVerbs("list", "watch"),
		allow(resourceapi.GroupName, append([]string{device.Templates.Resource}, published...)...).WithVerbs("list", "watch"),
		allow(admissionv1.GroupName,
			"mutatingwebhookconfigurations", "mutatingadmissionpolicies", "mutatingadmissionpolicybindings",
			"validatingwebhookconfigurations", "validatingadmissionpolicies", "validatingadmissionpolicybindings",
		).WithResourceNames(gateName, guardName, launchersName, validateName).WithVerbs("list", "watch", "create", "patch", "delete"),
	)
	// A cluster quota may count any resource, so this role is as wide as that of Kubernetes' own
	// quota controller. It stands apart so that it can be narrowed to what is counted.
	counter := rbac.ClusterRole("berth-count-objects").WithRules(
		allow(rbacv1.APIGroupAll, rbacv1.ResourceAll).WithVerbs("list", "watch"),
	)
	// The edit and admin roles take in what the view role has.
	tenant := rbac.ClusterRole("berth-view").
		WithLabels(map[string]string{"rbac.authorization.k8s.io/aggregate-to-view": "true"}).
		WithRules(allow(aaq.GroupName, quotas, views, queues).WithVerbs("get", "list", "watch"))
	// This one shows the claims of every team, so it is bound to nobody.
	viewer := rbac.ClusterRole(device.ViewRole).WithRules(
		allow(resourceapi.GroupName, published...).WithVerbs("list"),
		allow(corev1.GroupName, "nodes").WithVerbs("list"),
	)

	return []runtime.ApplyConfiguration{controller, bindToController(*controller.Name), counter, bindToController(*counter.Name), tenant, viewer}
}

func bindToController(role string) runtime.ApplyConfiguration {
	return rbac.ClusterRoleBinding(role).
		WithRoleRef(rbac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName(role)).
		WithSubjects(rbac.Subject().WithKind(rbacv1.ServiceAccountKind).WithNamespace(Namespace).WithName(ServiceAccount))
}
