package install

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	apps "k8s.io/client-go/applyconfigurations/apps/v1"
	core "k8s.io/client-go/applyconfigurations/core/v1"
	metaconfig "k8s.io/client-go/applyconfigurations/meta/v1"
	policyconfig "k8s.io/client-go/applyconfigurations/policy/v1"

	"github.com/berth-dev/berth/evaluator"
	"github.com/berth-dev/berth/internal/terms"
)

const (
	// WebhookPort is that of a replica.
	WebhookPort = 9443
	// MetricsPort also has the probes.
	MetricsPort = 8443
	// ServiceHost is the name by which the API server knows the replicas.
	ServiceHost = Controller + "." + Namespace + ".svc"
	// HealthPath answers once a replica has what it needs to serve.
	HealthPath = "/healthz"

	// versionAnnotation on Berth's pods has the release that installed them.
	versionAnnotation = "berth.dev/version"
	gatingFlag        = "--gating="
	socketsVolume     = "sockets-dir"
	// nonRoot is the image's user.
	nonRoot = 65532
)

// appLabel has the value app on the workloads and on what monitors them.
const appLabel, app = "app.kubernetes.io/name", "berth"

// ControllerLabels select the replicas.
var ControllerLabels = map[string]string{appLabel: app, "app.kubernetes.io/component": "controller"}

// A Workload is what an installation chooses. The rest comes from the AAQ object: see ApplySettings.
type Workload struct {
	Image       string
	PullSecrets []string
	Gating      Gating
	Version     string
}

// OwnNamespace admits only pods that meet the restricted Pod Security level.
func OwnNamespace() runtime.ApplyConfiguration {
	return core.Namespace(Namespace).WithLabels(map[string]string{"pod-security.kubernetes.io/enforce": "restricted"})
}

// Rights returns the service account and the roles.
func Rights() []runtime.ApplyConfiguration {
	return append([]runtime.ApplyConfiguration{core.ServiceAccount(ServiceAccount, Namespace)}, roles()...)
}

// Objects returns the Service, the disruption budget and the Deployment.
func (w Workload) Objects() []runtime.ApplyConfiguration {
	replicas := metaconfig.LabelSelector().WithMatchLabels(ControllerLabels)
	probe := func(seconds, failures int32) *core.ProbeApplyConfiguration {
		return core.Probe().WithHTTPGet(core.HTTPGetAction().WithScheme(corev1.URISchemeHTTPS).WithPort(intstr.FromString("metrics")).WithPath(HealthPath)).
			WithPeriodSeconds(seconds).WithTimeoutSeconds(seconds).WithFailureThreshold(failures)
	}
	// There is no memory limit: use grows with the cluster's pods, and a kill would stop all releases.
	pod := w.Pod(core.Container().
		WithArgs("controller", "--ip=$(POD_IP)", gatingFlag+string(w.Gating)).
		WithEnv(fieldVariable("POD_IP", "status.podIP")).
		WithPorts(core.ContainerPort().WithName("webhooks").WithContainerPort(WebhookPort), core.ContainerPort().WithName("metrics").WithContainerPort(MetricsPort)).
		WithVolumeMounts(core.VolumeMount().WithName(socketsVolume).WithMountPath(evaluator.DefaultDir)).
		WithStartupProbe(probe(2, 150)).WithReadinessProbe(probe(3, 2)).WithLivenessProbe(probe(10, 6))).
		WithVolumes(core.Volume().WithName(socketsVolume).WithEmptyDir(core.EmptyDirVolumeSource()))
	for _, key := range []string{corev1.LabelHostname, corev1.LabelTopologyZone} {
		pod.WithTopologySpreadConstraints(core.TopologySpreadConstraint().WithTopologyKey(key).WithMaxSkew(1).WithWhenUnsatisfiable(corev1.ScheduleAnyway).
			WithLabelSelector(replicas).WithMatchLabelKeys(appsv1.DefaultDeploymentUniqueLabelKey))
	}
	one, none := intstr.FromInt32(1), intstr.FromInt32(0)
	return []runtime.ApplyConfiguration{
		core.Service(Controller, Namespace).WithLabels(ControllerLabels).WithSpec(core.ServiceSpec().WithSelector(ControllerLabels).WithPorts(
			core.ServicePort().WithName("webhooks").WithPort(443).WithTargetPort(intstr.FromString("webhooks")),
			core.ServicePort().WithName("metrics").WithPort(MetricsPort).WithTargetPort(intstr.FromString("metrics")))),
		policyconfig.PodDisruptionBudget(Controller, Namespace).WithLabels(ControllerLabels).WithSpec(policyconfig.PodDisruptionBudgetSpec().
			WithSelector(replicas).WithMaxUnavailable(one).WithUnhealthyPodEvictionPolicy(policyv1.AlwaysAllow)),
		// No replica goes before its successor has stayed up, so a bad image or setting leaves the old ones in charge.
		apps.Deployment(Controller, Namespace).WithLabels(ControllerLabels).WithSpec(apps.DeploymentSpec().
			WithReplicas(2).WithSelector(replicas).WithMinReadySeconds(3).
			WithStrategy(apps.DeploymentStrategy().WithType(appsv1.RollingUpdateDeploymentStrategyType).
				WithRollingUpdate(apps.RollingUpdateDeployment().WithMaxSurge(one).WithMaxUnavailable(none))).
			WithTemplate(core.PodTemplateSpec().WithLabels(ControllerLabels).
				WithAnnotations(map[string]string{versionAnnotation: w.Version, "kubectl.kubernetes.io/default-container": terms.ControllerContainer}).
				WithSpec(pod))),
	}
}

// Pod runs a container of Berth's image under the controller's account, at the restricted Pod Security level.
func (w Workload) Pod(container *core.ContainerApplyConfiguration) *core.PodSpecApplyConfiguration {
	return core.PodSpec().WithServiceAccountName(ServiceAccount).WithImagePullSecrets(w.pullSecrets()...).WithOS(core.PodOS().WithName(corev1.Linux)).
		WithSecurityContext(core.PodSecurityContext().WithRunAsNonRoot(true).WithRunAsUser(nonRoot).WithRunAsGroup(nonRoot).
			WithSeccompProfile(core.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault))).
		WithContainers(restrict(container.WithName(terms.ControllerContainer).WithImage(w.Image).
			WithTerminationMessagePolicy(corev1.TerminationMessageFallbackToLogsOnError).
			WithSecurityContext(core.SecurityContext().WithReadOnlyRootFilesystem(true)).
			WithResources(core.ResourceRequirements().WithRequests(corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("256Mi"),
			}))))
}

func (w Workload) pullSecrets() (secrets []*core.LocalObjectReferenceApplyConfiguration) {
	for _, secret := range w.PullSecrets {
		secrets = append(secrets, core.LocalObjectReference().WithName(secret))
	}
	return secrets
}

// fieldVariable gives a container one field of its pod.
func fieldVariable(name, field string) *core.EnvVarApplyConfiguration {
	return core.EnvVar().WithName(name).WithValueFrom(core.EnvVarSource().WithFieldRef(core.ObjectFieldSelector().WithAPIVersion("v1").WithFieldPath(field)))
}

// restrict fills in what the restricted level asks of a container, where it has not chosen.
func restrict(container *core.ContainerApplyConfiguration) *core.ContainerApplyConfiguration {
	if container.SecurityContext == nil {
		container.WithSecurityContext(core.SecurityContext())
	}
	security := container.SecurityContext
	if security.AllowPrivilegeEscalation == nil {
		security.WithAllowPrivilegeEscalation(false)
	}
	if security.Capabilities == nil {
		security.WithCapabilities(core.Capabilities().WithDrop("ALL"))
	}
	return container
}
