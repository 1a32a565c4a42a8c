package install

import (
	"maps"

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
	"github.com/berth-dev/berth/internal/quota/specs"
)

const (
	// Replicas is the number of the controller's pods.
	Replicas = 2
	// ServiceHost is the name by which the API server knows the replicas.
	ServiceHost = Controller + "." + Namespace + ".svc"
	// HealthPath answers once a replica has what it needs to serve.
	HealthPath = "/healthz"
	// MetricsPath serves the metrics. A caller needs the right to get it, as a non-resource URL.
	MetricsPath = "/metrics"

	// versionAnnotation on Berth's pods has the release that installed them.
	versionAnnotation = "berth.dev/version"
	gatingFlag        = "--gating="
	socketsVolume     = "sockets-dir"
	tokenVolume       = "controller-token"
	tokenDir          = "/var/run/secrets/kubernetes.io/serviceaccount"
	// tokenSeconds is what Kubernetes asks for in the volume that it would add.
	tokenSeconds = 3607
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
	Network     Network
	// FixedUser names the image's user for the whole pod. An upgrade keeps that where it is installed, since a
	// sidecar may need it to start before a new leader has given it that user.
	FixedUser bool
	// Stopped gives the Deployment no replicas.
	Stopped bool
}

// OwnNamespace is the namespace of an installation with the defaults.
func OwnNamespace() runtime.ApplyConfiguration { return Workload{}.Namespace() }

// Namespace admits only pods that meet the restricted Pod Security level, unless they need the host's
// network, which only the privileged level allows.
func (w Workload) Namespace() runtime.ApplyConfiguration {
	level := "restricted"
	if w.Network.Host {
		level = "privileged"
	}
	return core.Namespace(Namespace).WithLabels(map[string]string{"pod-security.kubernetes.io/enforce": level})
}

// ServiceSpec returns the fields of the Service that Berth sets, and that the leader puts back.
func ServiceSpec() corev1.ServiceSpec {
	port := func(name string, number int32) corev1.ServicePort {
		return corev1.ServicePort{Name: name, Protocol: corev1.ProtocolTCP, Port: number, TargetPort: intstr.FromString(name)}
	}
	return corev1.ServiceSpec{
		Type: corev1.ServiceTypeClusterIP, Selector: maps.Clone(ControllerLabels),
		Ports: []corev1.ServicePort{port(webhooksPortName, 443), port(metricsPortName, MetricsPort)},
	}
}

func service() runtime.ApplyConfiguration {
	wanted := ServiceSpec()
	spec := core.ServiceSpec().WithSelector(wanted.Selector)
	for _, port := range wanted.Ports {
		spec.WithPorts(core.ServicePort().WithName(port.Name).WithPort(port.Port).WithTargetPort(port.TargetPort))
	}
	return core.Service(Controller, Namespace).WithLabels(ControllerLabels).WithSpec(spec)
}

// Objects returns the priority class, the FlowSchema, the Service, the disruption budget and the Deployment.
func (w Workload) Objects() []runtime.ApplyConfiguration {
	replicas := metaconfig.LabelSelector().WithMatchLabels(ControllerLabels)
	probe := func(seconds, failures int32) *core.ProbeApplyConfiguration {
		return core.Probe().WithHTTPGet(core.HTTPGetAction().WithScheme(corev1.URISchemeHTTPS).WithPort(intstr.FromString(metricsPortName)).WithPath(HealthPath)).
			WithPeriodSeconds(seconds).WithTimeoutSeconds(seconds).WithFailureThreshold(failures)
	}
	// There is no memory limit: use grows with the cluster's pods, and a kill would stop all releases.
	pod := w.Pod(core.Container().
		WithArgs("controller", "--ip=$(POD_IP)", gatingFlag+string(w.Gating)).WithArgs(w.Network.args()...).
		WithEnv(fieldVariable("POD_IP", "status.podIP")).
		WithPorts(
			core.ContainerPort().WithName(webhooksPortName).WithContainerPort(w.Network.webhookPort()),
			core.ContainerPort().WithName(metricsPortName).WithContainerPort(w.Network.metricsPort())).
		WithVolumeMounts(core.VolumeMount().WithName(socketsVolume).WithMountPath(evaluator.DefaultDir)).
		WithStartupProbe(probe(2, 150)).WithReadinessProbe(probe(3, 2)).WithLivenessProbe(probe(10, 6))).
		WithVolumes(core.Volume().WithName(socketsVolume).WithEmptyDir(core.EmptyDirVolumeSource())).
		// For zones, see acrossZones.
		WithTopologySpreadConstraints(core.TopologySpreadConstraint().WithTopologyKey(corev1.LabelHostname).WithMaxSkew(1).
			WithWhenUnsatisfiable(corev1.ScheduleAnyway).WithLabelSelector(replicas).WithMatchLabelKeys(appsv1.DefaultDeploymentUniqueLabelKey))
	if w.FixedUser {
		pod.SecurityContext.WithRunAsUser(imageUser).WithRunAsGroup(imageUser)
	}
	// No replica goes before its successor has stayed up, so a bad image or setting leaves the old ones in charge.
	one, none := intstr.FromInt32(1), intstr.FromInt32(0)
	update := apps.RollingUpdateDeployment().WithMaxSurge(one).WithMaxUnavailable(none)
	if w.Network.Host {
		pod.WithHostNetwork(true).WithDNSPolicy(corev1.DNSClusterFirstWithHostNet)
		// Each replica takes its node's ports, and there may be no third node. So one goes first, and the other stays in charge.
		update.WithMaxUnavailable(one)
	}
	count := int32(Replicas)
	if w.Stopped {
		count = 0
	}
	return []runtime.ApplyConfiguration{
		priorityClass(), flowSchema(), service(),
		policyconfig.PodDisruptionBudget(Controller, Namespace).WithLabels(ControllerLabels).WithSpec(policyconfig.PodDisruptionBudgetSpec().
			WithSelector(replicas).WithMaxUnavailable(one).WithUnhealthyPodEvictionPolicy(policyv1.AlwaysAllow)),
		apps.Deployment(Controller, Namespace).WithLabels(ControllerLabels).WithSpec(apps.DeploymentSpec().
			WithReplicas(count).WithSelector(replicas).WithMinReadySeconds(3).
			WithStrategy(apps.DeploymentStrategy().WithType(appsv1.RollingUpdateDeploymentStrategyType).WithRollingUpdate(update)).
			WithTemplate(core.PodTemplateSpec().WithLabels(ControllerLabels).
				WithAnnotations(map[string]string{versionAnnotation: w.Version, "kubectl.kubernetes.io/default-container": specs.ControllerContainer}).
				WithSpec(pod))),
	}
}

// token is the volume that Kubernetes would mount in every container of a pod, sidecars included.
func token() *core.VolumeApplyConfiguration {
	return core.Volume().WithName(tokenVolume).WithProjected(core.ProjectedVolumeSource().WithSources(
		core.VolumeProjection().WithServiceAccountToken(core.ServiceAccountTokenProjection().WithPath(corev1.ServiceAccountTokenKey).WithExpirationSeconds(tokenSeconds)),
		core.VolumeProjection().WithConfigMap(core.ConfigMapProjection().WithName("kube-root-ca.crt").
			WithItems(core.KeyToPath().WithKey(corev1.ServiceAccountRootCAKey).WithPath(corev1.ServiceAccountRootCAKey))),
		core.VolumeProjection().WithDownwardAPI(core.DownwardAPIProjection().WithItems(core.DownwardAPIVolumeFile().WithPath(corev1.ServiceAccountNamespaceKey).
			WithFieldRef(core.ObjectFieldSelector().WithAPIVersion("v1").WithFieldPath("metadata.namespace"))))))
}

// Pod runs a container of Berth's image at the restricted Pod Security level, and gives it alone the token of
// the controller's account. It names no user: the image has one, and OpenShift insists on choosing its own.
func (w Workload) Pod(container *core.ContainerApplyConfiguration) *core.PodSpecApplyConfiguration {
	container.WithVolumeMounts(core.VolumeMount().WithName(tokenVolume).WithMountPath(tokenDir).WithReadOnly(true))
	return core.PodSpec().WithServiceAccountName(ServiceAccount).WithAutomountServiceAccountToken(false).WithVolumes(token()).
		WithImagePullSecrets(w.pullSecrets()...).WithOS(core.PodOS().WithName(corev1.Linux)).
		WithSecurityContext(core.PodSecurityContext().WithRunAsNonRoot(true).
			WithSeccompProfile(core.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault))).
		WithContainers(restrict(container.WithName(specs.ControllerContainer).WithImage(w.Image).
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
