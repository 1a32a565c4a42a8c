package render

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	apps "k8s.io/client-go/applyconfigurations/apps/v1"
	core "k8s.io/client-go/applyconfigurations/core/v1"
	meta "k8s.io/client-go/applyconfigurations/meta/v1"
	rbac "k8s.io/client-go/applyconfigurations/rbac/v1"

	"github.com/berth-dev/berth/internal/pool/supply"
)

// NetworkPolicyName is that of all objects of kube-network-policies. It is not upstream's own, so that
// Berth never takes over or deletes an installation that a user has made.
const NetworkPolicyName = "flannel-network-policies"

// kube-network-policies has nftables queue the first packet of a connection to it, and keeps its verdict
// in a label of the connection.
var networkPolicyModules = []string{"nf_tables", "nft_ct", "nft_queue", "nfnetlink_queue", "nf_conntrack_netlink"}

// networkPolicyPod is apart from flannel's, so that it can be added, removed or fail with no effect on that.
func (p *Pool) networkPolicyPod() *core.PodSpecApplyConfiguration {
	return core.PodSpec().WithHostNetwork(true).WithServiceAccountName(NetworkPolicyName).WithPriorityClassName("system-node-critical").
		WithNodeSelector(map[string]string{corev1.LabelOSStable: "linux"}).WithTolerations(core.Toleration().WithOperator(corev1.TolerationOpExists)).
		WithContainers(core.Container().WithName("kube-network-policies").WithImage(supply.NetworkPolicyImage(p.Spec)).
			// As in flannel's chart, it has no socket to containerd, and learns of pods from the API.
			WithCommand("/bin/netpol", "--hostname-override=$(NODE_NAME)", "--disable-nri", "--metrics-bind-address="+loopback+":10272").
			WithEnv(fieldVariable("NODE_NAME", "spec.nodeName")).
			WithResources(core.ResourceRequirements().WithRequests(corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("50Mi")})).
			WithSecurityContext(core.SecurityContext().WithPrivileged(true)))
}

func fieldVariable(name, field string) *core.EnvVarApplyConfiguration {
	return core.EnvVar().WithName(name).WithValueFrom(core.EnvVarSource().WithFieldRef(core.ObjectFieldSelector().WithFieldPath(field)))
}

// NetworkPolicyDigest changes with the pod of kube-network-policies.
func (p *Pool) NetworkPolicyDigest() string {
	return Digest(string(must(json.Marshal(p.networkPolicyPod()))))
}

// NetworkPolicy returns the objects of kube-network-policies. The ClusterRole is the first of its own and
// the DaemonSet the last, so these two tell how far an apply has come.
func (p *Pool) NetworkPolicy() []runtime.ApplyConfiguration {
	const name = NetworkPolicyName
	labels := map[string]string{"app": name}
	return []runtime.ApplyConfiguration{
		flannelNamespace(),
		rbac.ClusterRole(name).WithRules(
			rbac.PolicyRule().WithAPIGroups("").WithResources("pods", "namespaces").WithVerbs("list", "watch"),
			rbac.PolicyRule().WithAPIGroups("networking.k8s.io").WithResources("networkpolicies").WithVerbs("list", "watch")),
		core.ServiceAccount(name, FlannelNamespace),
		rbac.ClusterRoleBinding(name).WithRoleRef(rbac.RoleRef().WithAPIGroup("rbac.authorization.k8s.io").WithKind("ClusterRole").WithName(name)).
			WithSubjects(rbac.Subject().WithKind("ServiceAccount").WithNamespace(FlannelNamespace).WithName(name)),
		apps.DaemonSet(name, FlannelNamespace).WithLabels(labels).WithAnnotations(map[string]string{DigestAnnotation: p.NetworkPolicyDigest()}).
			WithSpec(apps.DaemonSetSpec().WithSelector(meta.LabelSelector().WithMatchLabels(labels)).
				WithTemplate(core.PodTemplateSpec().WithLabels(labels).WithSpec(p.networkPolicyPod()))),
	}
}
