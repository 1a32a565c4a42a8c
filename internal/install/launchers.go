package install

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	admission "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	metaconfig "k8s.io/client-go/applyconfigurations/meta/v1"
	kubevirt "kubevirt.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// launcherIdentity is vm.LauncherOf in CEL: the instance and the migration of a launcher, and an empty
// list for any other pod.
func launcherIdentity(pod string) string {
	return fmt.Sprintf(`%[1]s != null && %[2]s
  ? [string(%[1]s.metadata.ownerReferences[0].name), string(%[1]s.metadata.ownerReferences[0].uid), string(%[1]s.metadata.labels[?%[3]q].orValue(""))] : []`,
		pod, isLauncher(pod), kubevirt.MigrationJobLabel)
}

func isLauncher(pod string) string {
	return fmt.Sprintf(`%[1]s.metadata.?labels[?%[2]q].orValue("") == %[3]q && %[1]s.metadata.?ownerReferences[?0].kind.orValue("") == %[4]q`,
		pod, kubevirt.AppLabel, vm.LauncherLabelValue, kubevirt.VirtualMachineInstanceGroupVersionKind.Kind)
}

// launcherGuard lets only KubeVirt make, unmake or resize a launcher, so that every pod which looks
// like one is real or is older than Berth. It covers all namespaces, because a pod outlives the labels
// of its own, and counts in cluster quotas without them.
func launcherGuard(kubeVirtNamespace string) []runtime.ApplyConfiguration {
	controller := serviceaccount.MakeUsername(kubeVirtNamespace, vm.ControllerAccount)
	isKubeVirt := isAccount(kubeVirtNamespace, vm.ControllerAccount)
	// Deleting an instance with --cascade=orphan has the garbage collector take the owner off its pods.
	isCollector := isKubernetesController("generic-garbage-collector")
	overhead := fmt.Sprintf("metadata.?annotations[?%q]", vm.OverheadAnnotation)
	return policy(launchersName, admission.ValidatingAdmissionPolicySpec().
		WithMatchConstraints(admission.MatchResources().
			WithObjectSelector(metaconfig.LabelSelector().WithMatchLabels(map[string]string{kubevirt.AppLabel: vm.LauncherLabelValue})).
			WithResourceRules(
				coreRule(admissionv1.Create, charge.Pods, charge.Pods+"/binding", "bindings"),
				coreRule(admissionv1.Update, charge.Pods, charge.Pods+"/resize", charge.Pods+"/status"))).
		WithVariables(
			admission.Variable().WithName("now").WithExpression(launcherIdentity("object")),
			admission.Variable().WithName("before").WithExpression(launcherIdentity("oldObject"))).
		WithValidations(
			forbid("variables.now == variables.before || "+isKubeVirt+" || size(variables.now) == 0 && "+isCollector,
				"only "+controller+" may make a pod the launcher of a virtual machine, or change which machine and migration it is for"),
			forbid(`request.?subResource.orValue("") != "resize" || size(variables.now) == 0 || `+isKubeVirt,
				"only "+controller+" may resize a launcher; change the virtual machine instead"),
			forbid(fmt.Sprintf("oldObject == null || size(variables.before) == 0 || !(%s) || %s", changed(overhead), isKubeVirt),
				"only "+controller+" may change the annotation "+vm.OverheadAnnotation+" of a launcher"),
			forbid(`request.kind.kind != "Binding"`, "a binding may not have the label of a launcher, since its labels are copied to the pod"),
			keepsReceipt()))
}
