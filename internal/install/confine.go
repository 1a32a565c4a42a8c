package install

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	admission "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	metaconfig "k8s.io/client-go/applyconfigurations/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/gang/framework"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// RBAC can limit neither the fields of a write nor the name in a create, so two policies narrow the
// controller's roles. The installer applies them, and the controller has no right to edit them.
const (
	clusterConfinement   = Controller + "-cluster"
	namespaceConfinement = Controller + "-namespace"
)

// Confinement returns the policies that limit the writes of the controller's account.
func Confinement() []runtime.ApplyConfiguration {
	return slices.Concat(confineInCluster(), confineInNamespace())
}

// confineInCluster narrows the ClusterRole.
func confineInCluster() []runtime.ApplyConfiguration {
	const updates, deletes = `request.operation != "UPDATE" || `, `request.operation != "DELETE" || `
	matches := admission.MatchResources().WithResourceRules(
		writesTo(corev1.GroupName, charge.Pods, admissionv1.Update, admissionv1.Delete),
		writesTo(device.Classes.Group, device.Classes.Resource, admissionv1.Create, admissionv1.Update)).WithResourceRules(updatesOfOwners()...)
	return policy(clusterConfinement, confinement().
		WithMatchConstraints(matches).
		WithValidations(
			limit(charge.Pods, updates+allOf(
				sameBut("variables.new.spec", "variables.old.spec", "schedulingGates", "affinity"),
				sameBut(affinityOf("variables.new"), affinityOf("variables.old"), "nodeAffinity"),
				sameBut(nodeAffinityOf("variables.new"), nodeAffinityOf("variables.old"), "requiredDuringSchedulingIgnoredDuringExecution"),
				fmt.Sprintf("(%s || %s == %s)", hasGate("variables.old"), affinityOf("variables.new"), affinityOf("variables.old")),
				fmt.Sprintf("(%[1]s == %[2]s || %[1]s == %[2]s.filter(gate, gate.name != %[3]q))", gatesOf("variables.new"), gatesOf("variables.old"), aaq.SchedulingGate),
				sameMetadataBut([]string{"finalizers"}, "variables.new", "variables.old", contract.ReceiptAnnotation, aaq.EvictingAnnotation),
				otherFinalizers("variables.new")+" == "+otherFinalizers("variables.old")),
				"change nothing in a pod but to remove the scheduling gate "+aaq.SchedulingGate+", to narrow its node affinity meanwhile, to write the annotations "+contract.ReceiptAnnotation+
					" and "+aaq.EvictingAnnotation+", and to remove or put back the finalizer "+batchv1.JobTrackingFinalizer+
					"; an admission plugin that changes pods when they are updated must leave out this account's requests"),
			limit(charge.Pods, deletes+allOf(hasGate("variables.old"), controlledBy("StatefulSet"))+" || "+
				allOf(isInGang("variables.old"), controlledBy("StatefulSet", "ReplicaSet"))+" || "+
				allOf("size("+gatesOf("variables.old")+") == 0", "!has(variables.old.spec.nodeName)", controlledBy("StatefulSet", "ReplicaSet", "DaemonSet", "Job")),
				"delete only a StatefulSet's pod that still has the scheduling gate "+aaq.SchedulingGate+", a gang's pod that a StatefulSet or a ReplicaSet makes again,"+
					" and a released pod that has no node and that its owner makes again"),
			forbid(fmt.Sprintf("request.resource.resource in [%q, %q] || %s", charge.Pods, device.Classes.Resource, onlySuspends),
				"Berth's account may change nothing in the owner of a gang but to suspend and resume it, with the annotation "+aaq.RequeuedAnnotation),
			limit(device.Classes.Resource, fmt.Sprintf(`[variables.new, variables.old].all(class, class == null || %q in class.metadata.?labels.orValue({})`+
				` || class.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == "DeviceRule"))`, berth.RuleLabel),
				"write only the DeviceClasses of DeviceRules")))
}

func affinityOf(pod string) string     { return pod + ".spec.?affinity.orValue({})" }
func nodeAffinityOf(pod string) string { return pod + ".spec.?affinity.?nodeAffinity.orValue({})" }

// otherFinalizers lists a pod's finalizers without that of the Job controller.
func otherFinalizers(pod string) string {
	return fmt.Sprintf("%s.metadata.?finalizers.orValue([]).filter(name, name != %q)", pod, batchv1.JobTrackingFinalizer)
}

// controlledBy is true if the stored pod's controller is of one of some kinds in the group apps or batch.
func controlledBy(kinds ...string) string {
	return fmt.Sprintf(`variables.old.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)`+
		` && owner.kind in %s && owner.apiVersion.matches("^(apps|batch)/"))`, listOf(kinds))
}

func isInGang(pod string) string {
	return fmt.Sprintf("(has(%[1]s.spec.schedulingGroup) || %[2]s.exists(key, key in %[1]s.metadata.?labels.orValue({}))"+
		" || %[3]s.exists(key, key in %[1]s.metadata.?annotations.orValue({})))", pod, listOf(framework.ServiceLabels), listOf(framework.ServiceAnnotations))
}

// onlySuspends is true of an update that changes no more than Berth's annotation and one of the fields that suspend a gang's owner.
var onlySuspends = allOf(
	sameBut("variables.new", "variables.old", "metadata", "spec"),
	sameMetadata("variables.new", "variables.old", aaq.RequeuedAnnotation),
	fmt.Sprintf("%q in variables.new.metadata.?annotations.orValue({})", aaq.RequeuedAnnotation),
	sameBut("variables.new.spec", "variables.old.spec", "suspend", "runPolicy"),
	sameBut("variables.new.spec.?runPolicy.orValue({})", "variables.old.spec.?runPolicy.orValue({})", "suspend"))

// confineInNamespace narrows the Role. A Secret of another type could be filled with another account's
// token, and a Service with an external address could take other pods' traffic.
func confineInNamespace() []runtime.ApplyConfiguration {
	named := func(name string) string { return fmt.Sprintf("variables.new.metadata.name == %q", name) }
	const newPod, oldPod = "variables.new.spec.template", "variables.old.spec.template"
	controllerOf := func(pod string) string {
		return fmt.Sprintf("%s.spec.containers.filter(c, c.name == %q)[0]", pod, specs.ControllerContainer)
	}
	return policy(namespaceConfinement, confinement().
		WithMatchConstraints(admission.MatchResources().
			WithNamespaceSelector(metaconfig.LabelSelector().WithMatchLabels(map[string]string{corev1.LabelMetadataName: Namespace})).
			WithResourceRules(
				writesTo(corev1.GroupName, "secrets", admissionv1.Create, admissionv1.Update),
				writesTo(corev1.GroupName, "services", admissionv1.Create, admissionv1.Update),
				writesTo(corev1.GroupName, "configmaps", admissionv1.Create),
				writesTo(corev1.GroupName, "serviceaccounts", admissionv1.Create),
				writesTo(coordinationv1.GroupName, "leases", admissionv1.Create),
				writesTo(appsv1.GroupName, "deployments", admissionv1.Update))).
		WithValidations(
			limit("secrets", allOf(named(Certificates), `variables.new.type == "Opaque"`), "write only the Opaque Secret "+Certificates),
			limit("configmaps", named(contract.RecentUse), "create only the ConfigMap "+contract.RecentUse),
			limit("leases", named(Controller), "create only the Lease "+Controller),
			limit("serviceaccounts", named(ServiceAccount), "create only the service account "+ServiceAccount),
			limit("services", allOf(named(Controller), `variables.new.spec.type == "ClusterIP"`, "size(variables.new.spec.?externalIPs.orValue([])) == 0"),
				"write only the Service "+Controller+", with no address but a cluster IP"),
			limit("deployments", allOf(
				sameMetadata("variables.new", "variables.old"),
				sameBut("variables.new.spec", "variables.old.spec", "replicas", "template"),
				fmt.Sprintf("(variables.new.spec.replicas == variables.old.spec.replicas || variables.new.spec.replicas in [0, %d])", Replicas),
				sameMetadata(newPod, oldPod, accountAnnotation),
				sameBut(newPod+".spec", oldPod+".spec", "affinity", "containers", "nodeSelector", "priorityClassName", "tolerations"),
				sameBut(controllerOf(newPod), controllerOf(oldPod), "imagePullPolicy")),
				"change nothing in its Deployment but the number of replicas and what the AAQ object sets"),
			limit("deployments", fmt.Sprintf("%s.spec.containers.all(c, c.name == %q || c in %s.spec.containers || %s)", newPod, specs.ControllerContainer, oldPod, isHarmless),
				"add only sidecars that are unprivileged, use no port of the host, and mount no volume but "+socketsVolume)))
}

// isHarmless is true of a container c that gets nothing from its node, and not the controller's token. It
// does not rely on the namespace's Pod Security level, which Helm does not set and the host's network lifts.
var isHarmless = allOf(
	fmt.Sprintf("c.?volumeMounts.orValue([]).all(mount, mount.name == %q)", socketsVolume),
	"c.?ports.orValue([]).all(port, port.?hostPort.orValue(0) == 0)",
	"!c.?securityContext.?privileged.orValue(false)",
	"!c.?securityContext.?allowPrivilegeEscalation.orValue(true)",
	"c.?securityContext.?runAsNonRoot.orValue(true)",
	`c.?securityContext.?capabilities.?add.orValue([]).all(capability, capability == "NET_BIND_SERVICE")`,
	`c.?securityContext.?seccompProfile.?type.orValue("") != "Unconfined"`,
	`c.?securityContext.?appArmorProfile.?type.orValue("") != "Unconfined"`,
	`c.?securityContext.?seLinuxOptions.?type.orValue("container_t").startsWith("container_")`)

// confinement begins a policy for the controller's requests. Its variables have no type, so that one
// policy can cover several kinds, and can go through fields that a later Kubernetes adds.
func confinement() *admission.ValidatingAdmissionPolicySpecApplyConfiguration {
	return admission.ValidatingAdmissionPolicySpec().WithMatchConditions(when("is-berth", isBerth)).WithVariables(
		admission.Variable().WithName("new").WithExpression("dyn(object)"),
		admission.Variable().WithName("old").WithExpression("dyn(oldObject)"))
}

func writesTo(group, resource string, operations ...admissionv1.OperationType) *admission.NamedRuleWithOperationsApplyConfiguration {
	return admission.NamedRuleWithOperations().WithAPIGroups(group).WithAPIVersions("*").WithResources(resource).WithOperations(operations...)
}

// limit refuses a write to a resource unless an expression holds. The message says what the account may do.
func limit(resource, unless, may string) *admission.ValidationApplyConfiguration {
	return forbid(fmt.Sprintf("request.resource.resource != %q || %s", resource, unless), "Berth's account may "+may)
}

func allOf(expressions ...string) string { return "(" + strings.Join(expressions, " && ") + ")" }

// sameBut is true of two objects or maps that differ in nothing but the given keys.
func sameBut(a, b string, keys ...string) string {
	return fmt.Sprintf("%[1]s.all(key, key in %[3]s || key in %[2]s && %[1]s[key] == %[2]s[key]) && %[2]s.all(key, key in %[3]s || key in %[1]s)",
		a, b, listOf(keys))
}

func listOf(texts []string) string {
	var quoted []string
	for _, text := range texts {
		quoted = append(quoted, strconv.Quote(text))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// sameMetadata is true of two objects whose metadata differs only in the given annotations, and in what
// the API server itself changes.
func sameMetadata(a, b string, annotations ...string) string {
	return sameMetadataBut(nil, a, b, annotations...)
}

// sameMetadataBut also lets some other fields differ.
func sameMetadataBut(fields []string, a, b string, annotations ...string) string {
	const annotationsOf = ".metadata.?annotations.orValue({})"
	return allOf(
		sameBut(a+".metadata", b+".metadata", append([]string{"annotations", "generation", "managedFields", "resourceVersion"}, fields...)...),
		sameBut(a+annotationsOf, b+annotationsOf, annotations...))
}
