package install

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	kubevirt "kubevirt.io/api/core/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
)

// The parts of which the CEL expressions of admission are made.

// canWait is false of a pod that names its node, on which Kubernetes allows no gate. Another plugin may
// add the name after the gate, so the gate is also taken off such a pod. It is also false of the target of
// a migration, which would take one of KubeVirt's migration slots while it waits.
var canWait = fmt.Sprintf(`(object.spec.?nodeName.orValue("") == "" && !(%s && object.metadata.?labels[?%q].orValue("") != ""))`,
	isLauncher("object"), kubevirt.MigrationJobLabel)

func isAccount(namespace, name string) string {
	return fmt.Sprintf("request.userInfo.username == %q", serviceaccount.MakeUsername(namespace, name))
}

// isKubernetesController is true of one of kube-controller-manager's controllers, whether or not each has its own account.
func isKubernetesController(account string) string {
	return fmt.Sprintf("request.userInfo.username in [%q, %q]", serviceaccount.MakeUsername(metav1.NamespaceSystem, account), user.KubeControllerManager)
}

var isBerth = isAccount(Namespace, ServiceAccount)

// isForced is true of an administrator who says so.
var isForced = fmt.Sprintf(`(object.metadata.?annotations[?%q].orValue("") == request.userInfo.username`+
	` && authorizer.group(%q).resource(%q).check(%q).allowed())`, ReleasedByAnnotation, ReleaseRight.Group, ReleaseRight.Resource, ReleaseRight.Verb)

func gatesOf(pod string) string { return pod + ".spec.?schedulingGates.orValue([])" }

func hasGate(pod string) string {
	return fmt.Sprintf("%s.exists(gate, gate.name == %q)", gatesOf(pod), aaq.SchedulingGate)
}

func changed(field string) string { return fmt.Sprintf("object.%s != oldObject.%[1]s", field) }
