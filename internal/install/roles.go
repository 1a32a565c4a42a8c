package install

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourceapi "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	admission "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	core "k8s.io/client-go/applyconfigurations/core/v1"
	rbac "k8s.io/client-go/applyconfigurations/rbac/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/gang/framework"
	"github.com/berth-dev/berth/internal/quota/vm"
)

const (
	installations = "aaqs"
	quotas        = "applicationawareresourcequotas"
	clusterQuotas = "applicationawareclusterresourcequotas"
	views         = "applicationawareappliedclusterresourcequotas"
	queues        = "aaqjobqueueconfigs"
	evictions     = "pods/eviction"
	deviceRules   = "devicerules"
	deviceReports = "devicereports"
)

func allow(group string, resources ...string) *rbac.PolicyRuleApplyConfiguration {
	return rbac.PolicyRule().WithAPIGroups(group).WithResources(resources...)
}

// RightsToRelease are those without which a leader that runs can release no pod.
var RightsToRelease = []authorizationv1.ResourceAttributes{{Verb: "watch", Resource: "pods"}, {Verb: "patch", Resource: "pods"}}

// Rights returns the service account and the roles, after the policies that narrow them.
func Rights() []runtime.ApplyConfiguration { return rights() }

// RightsWithConfigMaps is Rights for a cluster where a cluster quota counts ConfigMaps.
func RightsWithConfigMaps() []runtime.ApplyConfiguration { return rights("configmaps") }

func rights(alsoCounted ...string) []runtime.ApplyConfiguration {
	return slices.Concat(Confinement(), reviewPolicy(), []runtime.ApplyConfiguration{core.ServiceAccount(ServiceAccount, Namespace)}, roles(alsoCounted))
}

func roles(alsoCounted []string) []runtime.ApplyConfiguration {
	// Deleting is for a change of gating, and for the chart's hook, which uninstalls under this account.
	keep := []string{"get", "list", "watch", "create", "patch", "update", "delete"}
	published := []string{device.Classes.Resource, device.Slices.Resource, device.TaintRules.Resource, device.Claims.Resource}
	controller := rbac.ClusterRole(Controller).WithRules(
		allow(corev1.GroupName, "pods").WithVerbs("list", "watch", "patch", "delete"),
		allow(corev1.GroupName, evictions).WithVerbs("create"),
		allow(policyv1.GroupName, "poddisruptionbudgets").WithVerbs("list", "watch"),
		allow(corev1.GroupName, "nodes", "persistentvolumeclaims", "persistentvolumes").WithVerbs("list", "watch"),
		allow(appsv1.GroupName, "daemonsets", "deployments", "statefulsets").WithVerbs("list", "watch"),
		allow(vm.Instances.Group, "virtualmachines").WithVerbs("list", "watch"),
		allow(corev1.GroupName, "namespaces").WithVerbs("get", "list", "watch"),
		allow(corev1.GroupName, "events").WithVerbs("list", "watch", "create", "update"),
		allow(corev1.GroupName, "resourcequotas").WithVerbs("get", "list", "watch", "create", "update", "delete"),
		allow(aaq.GroupName, installations, quotas, clusterQuotas).WithVerbs("get", "list", "watch"),
		allow(aaq.GroupName, installations+"/status", quotas+"/status", clusterQuotas+"/status", queues+"/status").WithVerbs("update"),
		allow(aaq.GroupName, views).WithVerbs("list", "watch", "create", "update", "delete"),
		allow(aaq.GroupName, queues).WithVerbs("list", "watch", "create", "update"),
		allow(apiextensionsv1.GroupName, "customresourcedefinitions").WithVerbs("list", "watch"),
		allow(vm.Instances.Group, vm.Instances.Resource).WithVerbs("get", "list", "watch"),
		allow(vm.Instances.Group, vm.Migrations.Resource, vm.Platforms.Resource).WithVerbs("list", "watch"),
		allow(resourceapi.GroupName, append([]string{device.Templates.Resource}, published...)...).WithVerbs("list", "watch"),
		// OwnerReferencesPermissionEnforcement demands delete of whoever gives a class a new owner, as after a restore.
		allow(resourceapi.GroupName, device.Classes.Resource).WithVerbs("create", "patch", "delete"),
		allow(berth.GroupName, deviceRules, deviceReports).WithVerbs("list", "watch"),
		allow(berth.GroupName, deviceRules+"/status").WithVerbs("update"),
		allow(authenticationv1.GroupName, "tokenreviews").WithVerbs("create"),
		allow(authorizationv1.GroupName, "subjectaccessreviews").WithVerbs("create"),
		allow(schedulingv1.GroupName, "priorityclasses").WithVerbs("list", "watch"),
		allow(admissionv1.GroupName,
			"mutatingwebhookconfigurations", "mutatingadmissionpolicies", "mutatingadmissionpolicybindings",
		).WithResourceNames(GateName).WithVerbs(keep...),
		allow(admissionv1.GroupName, "mutatingwebhookconfigurations").WithResourceNames(reviewName).WithVerbs(keep...),
		allow(admissionv1.GroupName, "validatingadmissionpolicies", "validatingadmissionpolicybindings").
			WithResourceNames(guardName, launchersName, helpersName, fenceName).WithVerbs(keep...),
		allow(admissionv1.GroupName, "validatingwebhookconfigurations").WithResourceNames(ValidateName).WithVerbs(keep...),
		allow(admissionv1.GroupName, "validatingwebhookconfigurations").WithResourceNames(AAQValidator).WithVerbs("get"),
	).WithRules(gangRules()...)
	// A right to create cannot be limited to a name here, so Confinement does that.
	own := rbac.Role(Controller, Namespace).WithRules(
		allow(corev1.GroupName, "configmaps", "secrets", "serviceaccounts", "services").WithVerbs("create"),
		allow(corev1.GroupName, "configmaps").WithResourceNames(contract.RecentUse).WithVerbs("get", "update", "delete"),
		allow(corev1.GroupName, "serviceaccounts").WithResourceNames(ServiceAccount).WithVerbs("get", "list", "watch"),
		allow(corev1.GroupName, "services").WithResourceNames(Controller).WithVerbs("list", "watch", "update"),
		allow(corev1.GroupName, "secrets").WithResourceNames(Certificates).WithVerbs("list", "watch", "update", "delete"),
		allow(coordinationv1.GroupName, "leases").WithVerbs("create"),
		allow(coordinationv1.GroupName, "leases").WithResourceNames(Controller).WithVerbs("get", "list", "watch", "update", "delete"),
		allow(appsv1.GroupName, "deployments").WithResourceNames(Controller).WithVerbs("list", "watch", "patch"),
	)
	ownBinding := rbac.RoleBinding(Controller, Namespace).WithRoleRef(roleRef("Role", Controller)).WithSubjects(account(Namespace, ServiceAccount))
	// These are what a cluster quota can count with no further grant. Secrets and ConfigMaps are not among
	// them, since a right to list them is a right to read them.
	counter := rbac.ClusterRole("berth-count-objects").WithRules(
		allow(corev1.GroupName, alsoCounted...).WithResources("persistentvolumeclaims", "replicationcontrollers", "services").WithVerbs("list", "watch"),
		allow(appsv1.GroupName, "daemonsets", "deployments", "replicasets", "statefulsets").WithVerbs("list", "watch"),
		allow(batchv1.GroupName, "cronjobs", "jobs").WithVerbs("list", "watch"),
		allow(vm.Instances.Group, "virtualmachines").WithVerbs("list", "watch"),
	)
	// The edit and admin roles take in what the view role has.
	tenant := rbac.ClusterRole("berth-view").
		WithLabels(map[string]string{"rbac.authorization.k8s.io/aggregate-to-view": "true"}).
		WithRules(
			allow(aaq.GroupName, quotas, views, queues).WithVerbs("get", "list", "watch"),
			allow(berth.GroupName, berth.QueueReviews).WithVerbs("create"), // which only asks a question: see reviewPolicy
		)
	// This one shows the claims of every team, so it is bound to nobody.
	viewer := rbac.ClusterRole(device.ViewRole).WithRules(
		allow(resourceapi.GroupName, published...).WithVerbs("list"),
		allow(corev1.GroupName, "nodes").WithVerbs("list"),
		allow(berth.GroupName, deviceRules, deviceReports).WithVerbs("get", "list"),
	)
	scraper := rbac.ClusterRole(MetricsReader).WithRules(rbac.PolicyRule().WithNonResourceURLs(MetricsPath).WithVerbs("get"))

	return []runtime.ApplyConfiguration{controller, BindToController(*controller.Name), own, ownBinding, counter, BindToController(*counter.Name), tenant, viewer, scraper}
}

// gangRules let the controller read the objects that describe gangs, and suspend those that can be: see confineInCluster.
func gangRules() (rules []*rbac.PolicyRuleApplyConfiguration) {
	for _, kinds := range gangResources(func(*framework.Kind) bool { return true }) {
		rules = append(rules, allow(kinds.group, kinds.resources...).WithVerbs("list", "watch"))
	}
	for _, kinds := range gangResources(canBeSuspended) {
		rules = append(rules, allow(kinds.group, kinds.resources...).WithVerbs("patch"))
	}
	return rules
}

// updatesOfOwners matches the updates of the objects that the controller may suspend.
func updatesOfOwners() (rules []*admission.NamedRuleWithOperationsApplyConfiguration) {
	for _, owners := range gangResources(canBeSuspended) {
		rules = append(rules, writesTo(owners.group, owners.resources[0], admissionv1.Update).WithResources(owners.resources[1:]...))
	}
	return rules
}

func canBeSuspended(kind *framework.Kind) bool { return kind.SuspendField != nil }

type resourcesOfGroup struct {
	group     string
	resources []string
}

// gangResources returns the resources of the frameworks' kinds that pass a test, by group.
func gangResources(test func(*framework.Kind) bool) (groups []resourcesOfGroup) {
	for _, kind := range framework.Kinds {
		i := slices.IndexFunc(groups, func(g resourcesOfGroup) bool { return g.group == kind.Resource.Group })
		switch {
		case !test(kind):
		case i < 0:
			groups = append(groups, resourcesOfGroup{kind.Resource.Group, []string{kind.Resource.Resource}})
		case !slices.Contains(groups[i].resources, kind.Resource.Resource):
			groups[i].resources = append(groups[i].resources, kind.Resource.Resource)
		}
	}
	return groups
}

// BindToController gives the controller a ClusterRole.
func BindToController(role string) runtime.ApplyConfiguration {
	return rbac.ClusterRoleBinding(role).WithRoleRef(roleRef("ClusterRole", role)).WithSubjects(account(Namespace, ServiceAccount))
}

func roleRef(kind, name string) *rbac.RoleRefApplyConfiguration {
	return rbac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind(kind).WithName(name)
}

func account(namespace, name string) *rbac.SubjectApplyConfiguration {
	return rbac.Subject().WithKind(rbacv1.ServiceAccountKind).WithNamespace(namespace).WithName(name)
}
