package install

import (
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	admission "k8s.io/client-go/applyconfigurations/admissionregistration/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// A helperPod is one kind of the pods that work on a virtual machine's disks, and that quotas may not count.
type helperPod struct {
	// purpose ends the sentence "a pod that".
	purpose string
	// marked is true of the object if it is such a pod, as package vm tells them apart.
	marked string
	// isMaker is true of a request by the maker, who alone may create one.
	maker, isMaker string
}

// isCDI is true of CDI's controller, and of the cluster's administrators. No object says in which namespace CDI runs, so
// it is known by a right that no role in a namespace gives.
const isCDI = `authorizer.group("cdi.kubevirt.io").resource("cdiconfigs").check("update").allowed()`

// isRecovery is true of the spec of a pod that recovers a migration.
func isRecovery(spec string) string {
	return fmt.Sprintf("%s.containers.exists(c, %q in c.?args.orValue([]))", spec, vm.RecoveryScript)
}

// helperGuard lets only a helper's real maker create one, and nobody else run a program of their own in it. Like
// launcherGuard, it covers all namespaces.
func helperGuard(kubeVirtNamespace string) []runtime.ApplyConfiguration {
	const (
		isPod        = `request.kind.kind == "Pod"`
		keepsProgram = `request.?subResource.orValue("") == ""` +
			` && object.spec.containers.map(c, c.?image) == oldObject.spec.containers.map(c, c.?image)` +
			` && object.spec.?initContainers.orValue([]).map(c, c.?image) == oldObject.spec.?initContainers.orValue([]).map(c, c.?image)`
	)
	kubeVirt, isKubeVirt := serviceaccount.MakeUsername(kubeVirtNamespace, vm.ControllerAccount), isAccount(kubeVirtNamespace, vm.ControllerAccount)
	var (
		marks       []string
		validations []*admission.ValidationApplyConfiguration
	)
	for _, h := range []helperPod{
		{"attaches a virtual machine's disks", fmt.Sprintf("object.spec.containers.exists(c, c.name == %q)", vm.AttachmentContainer), kubeVirt, isKubeVirt},
		{"recovers a virtual machine's migration", isRecovery("object.spec"), "the Job controller", isKubernetesController("job-controller")},
		{"has the volume " + vm.ImporterVolume, fmt.Sprintf("object.spec.?volumes.orValue([]).exists(v, v.name == %q)", vm.ImporterVolume), "CDI", isCDI},
	} {
		unconcerned := fmt.Sprintf("!(%s && %s)", isPod, h.marked)
		marks = append(marks, h.marked)
		validations = append(validations,
			forbid(unconcerned+" || oldObject != null || "+h.isMaker, "only "+h.maker+" may create a pod that "+h.purpose),
			forbid(unconcerned+" || oldObject == null || "+keepsProgram+" || "+h.isMaker,
				"only "+h.maker+" may change the images or the resources of a pod that "+h.purpose))
	}
	return policy(helpersName, admission.ValidatingAdmissionPolicySpec().
		WithMatchConstraints(admission.MatchResources().WithResourceRules(
			coreRule(admissionv1.Create, charge.Pods),
			coreRule(admissionv1.Update, charge.Pods, charge.Pods+"/resize", charge.Pods+"/ephemeralcontainers"),
			writesTo(batchv1.GroupName, "jobs", admissionv1.Create, admissionv1.Update))).
		WithMatchConditions(when("is-helper", fmt.Sprintf("%s ? %s : %s", isPod, strings.Join(marks, " || "), isRecovery("object.spec.template.spec")))).
		WithValidations(validations...).
		WithValidations(forbid(isPod+" || oldObject != null && object.spec == oldObject.spec || "+isKubeVirt,
			"only "+kubeVirt+" may create or change a Job that recovers a virtual machine's migration")))
}
