package render

import (
	"encoding/json"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/version"
	apps "k8s.io/client-go/applyconfigurations/apps/v1"
	core "k8s.io/client-go/applyconfigurations/core/v1"
	meta "k8s.io/client-go/applyconfigurations/meta/v1"
	rbac "k8s.io/client-go/applyconfigurations/rbac/v1"

	"github.com/berth-dev/berth/internal/pool/supply"
)

// The names are flannel's own, so that its documentation holds.
const (
	FlannelNamespace = "kube-flannel"
	FlannelDaemonSet = "kube-flannel-ds"
	FlannelCNIConfig = "/etc/cni/net.d/10-flannel.conflist"
	FlannelConfigMap = "kube-flannel-cfg"
	FlannelConfigKey = "net-conf.json"
)

const (
	loopback = "127.0.0.1"
	// flanneld ends if its port is taken, and upstream's 8081 is a likely one for a host's own services.
	flannelHealthPort = 10271
)

// The annotations from which an apply learns what was applied last.
const (
	DigestAnnotation  = "berth.dev/digest"
	VersionAnnotation = "berth.dev/version"
)

const cniConfig = `{"name":"cbr0","cniVersion":"1.0.0","plugins":[` +
	`{"type":"flannel","delegate":{"hairpinMode":true,"isDefaultGateway":true}},{"type":"portmap","capabilities":{"portMappings":true}}]}`

type flannelConfig struct {
	Network     string `json:",omitempty"`
	IPv6Network string `json:",omitempty"`
	EnableIPv4  bool
	EnableIPv6  bool
	// Each type of backend has fields of its own.
	Backend map[string]json.RawMessage
}

func (p *Pool) flannelConfig() string {
	config := flannelConfig{EnableIPv4: !p.IPv6(), EnableIPv6: p.IPv6(), Backend: map[string]json.RawMessage{"Type": []byte(`"vxlan"`)}}
	if p.IPv6() {
		config.IPv6Network = p.Spec.Network.Pods
	} else {
		config.Network = p.Spec.Network.Pods
	}
	for name, value := range p.Spec.Network.Backend {
		typed := must(json.Marshal(value))
		// The pool file has only strings, and flannel wants its numbers and switches without quotes.
		if number, err := strconv.Atoi(value); (err == nil && strconv.Itoa(number) == value || value == "true" || value == "false") && !strings.EqualFold(name, "PSK") {
			typed = []byte(value)
		}
		if strings.EqualFold(name, "Type") {
			name = "Type"
		}
		config.Backend[name] = typed
	}
	return string(must(json.Marshal(config)))
}

// FlannelLabels select its pods.
func FlannelLabels() map[string]string { return map[string]string{"app": "flannel"} }

// FlannelDigest changes with flannel's version and configuration.
func (p *Pool) FlannelDigest() string {
	text := p.Versions.Flannel + cniConfig + p.flannelConfig()
	if p.flannelHasProbes() {
		text += strconv.Itoa(flannelHealthPort)
	}
	return Digest(text)
}

// flannelHasProbes reports whether this version serves /readyz.
func (p *Pool) flannelHasProbes() bool { return !p.flannelIsBefore("0.28.9") }

func (p *Pool) flannelIsBefore(release string) bool {
	v, err := version.ParseGeneric(p.Versions.Flannel)
	return err == nil && v.LessThan(version.MustParseGeneric(release))
}

// flannelProbe allows for a host that is busy: the default timeout is one second.
func flannelProbe(path string, delay, period int32) *core.ProbeApplyConfiguration {
	return core.Probe().WithHTTPGet(core.HTTPGetAction().WithHost(loopback).WithPort(intstr.FromInt32(flannelHealthPort)).WithPath(path)).
		WithInitialDelaySeconds(delay).WithPeriodSeconds(period).WithTimeoutSeconds(10)
}

func flannelNamespace() runtime.ApplyConfiguration {
	return core.Namespace(FlannelNamespace).WithLabels(map[string]string{"pod-security.kubernetes.io/enforce": "privileged"})
}

// Flannel returns its objects. The last has the annotations, so they are there only once all are.
func (p *Pool) Flannel() []runtime.ApplyConfiguration {
	const account, configMap = "flannel", FlannelConfigMap
	labels := FlannelLabels()
	image, plugin := supply.FlannelImages(p.Versions.Flannel)
	if p.FlannelPlugin != "" {
		plugin = p.FlannelPlugin
	}
	// Images from 0.28.6 have a program for this, and may have no cp.
	copier := "/opt/bin/install-conf"
	if p.flannelIsBefore("0.28.6") {
		copier = "cp"
	}
	mount := func(name, place string) *core.VolumeMountApplyConfiguration {
		return core.VolumeMount().WithName(name).WithMountPath(place)
	}
	fromHost := func(name, place string, kind corev1.HostPathType) *core.VolumeApplyConfiguration {
		return core.Volume().WithName(name).WithHostPath(core.HostPathVolumeSource().WithPath(place).WithType(kind))
	}
	settings := mount("settings", "/etc/kube-flannel")

	pod := core.PodSpec().WithHostNetwork(true).WithServiceAccountName(account).WithPriorityClassName("system-node-critical").
		WithNodeSelector(map[string]string{corev1.LabelOSStable: "linux"}).WithTolerations(core.Toleration().WithOperator(corev1.TolerationOpExists)).
		WithInitContainers(
			core.Container().WithName("plugin").WithImage(plugin).WithCommand("cp", "-f", "/flannel", "/opt/cni/bin/flannel").
				WithVolumeMounts(mount("plugins", "/opt/cni/bin")),
			core.Container().WithName("network").WithImage(image).WithCommand(copier, "/etc/kube-flannel/cni-conf.json", FlannelCNIConfig).
				WithVolumeMounts(mount("networks", "/etc/cni/net.d"), settings)).
		WithContainers(core.Container().WithName("kube-flannel").WithImage(image).
			// Left to itself, it may choose the virtual IP, or an interface that the other hosts do not share.
			WithCommand("/opt/bin/flanneld", "--kube-subnet-mgr", "--ip-masq", "--iface=$(POD_IP)").
			WithEnv(fieldVariable("POD_NAME", "metadata.name"), fieldVariable("POD_NAMESPACE", "metadata.namespace"), fieldVariable("POD_IP", "status.podIP")).
			WithResources(core.ResourceRequirements().WithRequests(corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("50Mi")})).
			WithSecurityContext(core.SecurityContext().WithCapabilities(core.Capabilities().WithAdd("NET_ADMIN", "NET_RAW"))).
			WithVolumeMounts(settings, mount("run", "/run/flannel"), mount("xtables", "/run/xtables.lock"))).
		WithVolumes(core.Volume().WithName("settings").WithConfigMap(core.ConfigMapVolumeSource().WithName(configMap)),
			fromHost("plugins", "/opt/cni/bin", corev1.HostPathDirectoryOrCreate), fromHost("networks", "/etc/cni/net.d", corev1.HostPathDirectoryOrCreate),
			fromHost("run", "/run/flannel", corev1.HostPathDirectoryOrCreate), fromHost("xtables", "/run/xtables.lock", corev1.HostPathFileOrCreate))
	if p.flannelHasProbes() {
		pod.Containers[0].WithCommand("--healthz-ip="+loopback, "--healthz-port="+strconv.Itoa(flannelHealthPort)).
			WithLivenessProbe(flannelProbe("/healthz", 10, 30)).WithReadinessProbe(flannelProbe("/readyz", 5, 10))
	}

	applied := map[string]string{DigestAnnotation: p.FlannelDigest(), VersionAnnotation: p.Versions.Flannel}
	return []runtime.ApplyConfiguration{
		flannelNamespace(),
		core.ServiceAccount(account, FlannelNamespace),
		rbac.ClusterRole(account).WithRules(
			rbac.PolicyRule().WithAPIGroups("").WithResources("pods").WithVerbs("get"),
			rbac.PolicyRule().WithAPIGroups("").WithResources("nodes").WithVerbs("get", "list", "watch"),
			rbac.PolicyRule().WithAPIGroups("").WithResources("nodes/status").WithVerbs("patch")),
		rbac.ClusterRoleBinding(account).WithRoleRef(rbac.RoleRef().WithAPIGroup("rbac.authorization.k8s.io").WithKind("ClusterRole").WithName(account)).
			WithSubjects(rbac.Subject().WithKind("ServiceAccount").WithNamespace(FlannelNamespace).WithName(account)),
		core.ConfigMap(configMap, FlannelNamespace).WithData(map[string]string{"cni-conf.json": cniConfig, FlannelConfigKey: p.flannelConfig()}),
		apps.DaemonSet(FlannelDaemonSet, FlannelNamespace).WithLabels(labels).WithAnnotations(applied).WithSpec(apps.DaemonSetSpec().
			WithSelector(meta.LabelSelector().WithMatchLabels(labels)).
			WithTemplate(core.PodTemplateSpec().WithLabels(labels).WithAnnotations(applied).WithSpec(pod))),
	}
}
