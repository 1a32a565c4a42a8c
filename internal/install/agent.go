package install

import (
	"errors"
	"fmt"
	"path"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	admission "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	apps "k8s.io/client-go/applyconfigurations/apps/v1"
	core "k8s.io/client-go/applyconfigurations/core/v1"
	metaconfig "k8s.io/client-go/applyconfigurations/meta/v1"
	rbac "k8s.io/client-go/applyconfigurations/rbac/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
)

const (
	// Agent names the DaemonSet, its service account, its role and its policy.
	Agent = "berth-agent"
	// AgentNamespace is never gated, and admits privileged pods, which Namespace does not.
	AgentNamespace = metav1.NamespaceSystem
	// DefaultKubeletDir is the kubelet's --root-dir on most clusters.
	DefaultKubeletDir = "/var/lib/kubelet"

	agentContainer = "agent"
	registryVolume = "registry"
)

// AgentLabels select the agent's pods.
var AgentLabels = map[string]string{appLabel: app, "app.kubernetes.io/component": "agent"}

// ValidateKubeletDir returns why a folder cannot be given to AgentObjects.
func ValidateKubeletDir(dir string) error {
	switch {
	case !path.IsAbs(dir) || dir == "/":
		return errors.New("it must be an absolute path, such as " + DefaultKubeletDir)
	case path.Clean(dir) != dir:
		return errors.New("write it as " + path.Clean(dir))
	case strings.Contains(dir, "$"):
		return errors.New("it may not have a $, which Kubernetes would expand in the agent's arguments")
	}
	return nil
}

// AgentObjects returns AgentRights and the DaemonSet. They come after those of Manifest.
func (w Workload) AgentObjects(kubeletDir string) []runtime.ApplyConfiguration {
	return append(AgentRights(), w.agentDaemonSet(kubeletDir))
}

// AgentRights returns the agent's service account and its role, after the policy that narrows the role.
func AgentRights() []runtime.ApplyConfiguration {
	claims := device.Claims.Resource
	return append(agentGuard(),
		core.ServiceAccount(Agent, AgentNamespace),
		rbac.ClusterRole(Agent).WithRules(
			allow(berth.GroupName, deviceRules).WithVerbs("get", "list", "watch"),
			// OwnerReferencesPermissionEnforcement demands delete of whoever gives a report a new owner, as after a restore.
			allow(berth.GroupName, deviceReports).WithVerbs("get", "list", "watch", "create", "update", "delete"),
			allow(corev1.GroupName, "nodes").WithVerbs("get", "list", "watch"),
			allow(resourceapi.GroupName, device.Slices.Resource).WithVerbs("get", "list", "watch", "create", "update", "delete"),
			allow(resourceapi.GroupName, claims).WithVerbs("get"),
			allow(resourceapi.GroupName, claims+"/status").WithVerbs("patch"),
			allow(resourceapi.GroupName, claims+"/"+resourceapi.SubresourceDriver).WithResourceNames(berth.DriverName).WithVerbs(resourceapi.VerbPrefixAssociatedNode+"patch")),
		rbac.ClusterRoleBinding(Agent).WithRoleRef(roleRef("ClusterRole", Agent)).WithSubjects(account(AgentNamespace, Agent)))
}

// agentGuard keeps whoever has one node from speaking for another, or for another driver.
func agentGuard() []runtime.ApplyConfiguration {
	writes := func(group, resource string) *admission.NamedRuleWithOperationsApplyConfiguration {
		return admission.NamedRuleWithOperations().WithAPIGroups(group).WithAPIVersions("*").WithResources(resource).
			WithOperations(admissionv1.Create, admissionv1.Update, admissionv1.Delete)
	}
	// all is true of a write to another resource, or if the object passes a test both before and after it.
	all := func(resource, test string) string {
		return fmt.Sprintf("request.resource.resource != %q || [dyn(object), dyn(oldObject)].all(o, o == null || %s)", resource, test)
	}
	return policy(Agent, admission.ValidatingAdmissionPolicySpec().
		WithMatchConstraints(admission.MatchResources().WithResourceRules(writes(resourceapi.GroupName, device.Slices.Resource), writes(berth.GroupName, deviceReports))).
		WithMatchConditions(when("is-agent", isAccount(AgentNamespace, Agent))).
		WithVariables(admission.Variable().WithName("node").WithExpression(fmt.Sprintf(`request.userInfo.?extra[?%q][?0].orValue("")`, serviceaccount.NodeNameKey))).
		WithValidations(
			forbid(`variables.node != ""`, "the agent's token must be that of a pod on a node"),
			forbid(all(device.Slices.Resource, fmt.Sprintf(`o.spec.driver == %q && o.spec.?nodeName.orValue("") == variables.node`, berth.DriverName)),
				"an agent may write only the ResourceSlices of driver "+berth.DriverName+" on its own node"),
			forbid(all(deviceReports, "o.metadata.name == variables.node"), "an agent may write only the DeviceReport of its own node")))
}

// agentDaemonSet runs the agent on every Linux node.
func (w Workload) agentDaemonSet(kubeletDir string) runtime.ApplyConfiguration {
	const hostRoot = "/host"
	// It has no probes, since those would take a port of the host.
	container := core.Container().WithName(agentContainer).WithImage(w.Image).
		WithArgs("agent", "--node=$(NODE_NAME)", "--host-root="+hostRoot).
		WithEnv(fieldVariable("NODE_NAME", "spec.nodeName")).
		WithVolumeMounts(core.VolumeMount().WithName("host").WithMountPath(hostRoot).WithReadOnly(true).WithMountPropagation(corev1.MountPropagationHostToContainer)).
		WithTerminationMessagePolicy(corev1.TerminationMessageFallbackToLogsOnError).
		WithSecurityContext(core.SecurityContext().WithPrivileged(true).WithRunAsUser(0).WithReadOnlyRootFilesystem(true)).
		WithResources(core.ResourceRequirements().WithRequests(corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("64Mi"),
		}))
	pod := core.PodSpec().WithServiceAccountName(Agent).WithHostNetwork(true).WithDNSPolicy(corev1.DNSDefault).
		WithNodeSelector(map[string]string{corev1.LabelOSStable: string(corev1.Linux)}).
		WithTolerations(core.Toleration().WithOperator(corev1.TolerationOpExists)).
		WithPriorityClassName("system-node-critical").
		WithImagePullSecrets(w.pullSecrets()...).
		WithVolumes(core.Volume().WithName("host").WithHostPath(core.HostPathVolumeSource().WithPath("/").WithType(corev1.HostPathDirectory)))
	// The agent tells the kubelet paths in these folders, so it has them where the host does.
	share := func(volume, flag, dir string, kind corev1.HostPathType) {
		container.WithArgs(flag + "=" + dir).WithVolumeMounts(core.VolumeMount().WithName(volume).WithMountPath(dir))
		pod.WithVolumes(core.Volume().WithName(volume).WithHostPath(core.HostPathVolumeSource().WithPath(dir).WithType(kind)))
	}
	share("plugin", "--plugin-dir", path.Join(kubeletDir, "plugins", berth.DriverName), corev1.HostPathDirectoryOrCreate)
	// The kubelet makes this one, so a wrong kubeletDir keeps the pod from starting.
	share(registryVolume, "--registry-dir", path.Join(kubeletDir, "plugins_registry"), corev1.HostPathDirectory)
	share("cdi", "--cdi-dir", "/var/run/cdi", corev1.HostPathDirectoryOrCreate)

	// Two agents cannot share a node's sockets, so there is no surge. A node that is down counts as
	// unavailable, and this is the least share that leaves room beside it in a cluster of any size.
	update := apps.RollingUpdateDaemonSet().WithMaxSurge(intstr.FromInt32(0)).WithMaxUnavailable(intstr.FromString("51%"))
	return apps.DaemonSet(Agent, AgentNamespace).WithLabels(AgentLabels).WithSpec(apps.DaemonSetSpec().
		WithSelector(metaconfig.LabelSelector().WithMatchLabels(AgentLabels)).WithMinReadySeconds(3).
		WithUpdateStrategy(apps.DaemonSetUpdateStrategy().WithType(appsv1.RollingUpdateDaemonSetStrategyType).WithRollingUpdate(update)).
		WithTemplate(core.PodTemplateSpec().WithLabels(AgentLabels).WithAnnotations(map[string]string{versionAnnotation: w.Version}).
			WithSpec(pod.WithContainers(container))))
}
