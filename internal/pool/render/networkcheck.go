package render

import (
	"fmt"
	"net"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	core "k8s.io/client-go/applyconfigurations/core/v1"
	meta "k8s.io/client-go/applyconfigurations/meta/v1"
	networking "k8s.io/client-go/applyconfigurations/networking/v1"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// The check of the pod network needs no image of its own, so it works with every bundle. Its pods have the
// pause image, which every host has, and run the host's kubectl: as a web server, and as its client.
const (
	// NetworkCheckName is that of the check's Service and NetworkPolicy, in kube-system.
	NetworkCheckName = "berth-network-check"
	// PeerContainer fetches a file from a pod on another host, by its address.
	PeerContainer = "peer"
	// DNSContainer fetches it from a pod on its own host, by a name that only the cluster's DNS knows.
	DNSContainer = "dns"

	checkPort = 8001
)

// NetworkCheckLabels select all pods of the check.
func NetworkCheckLabels() map[string]string { return map[string]string{"app": NetworkCheckName} }

// NetworkCheckObjects returns a headless Service, which gives each server its name, and a NetworkPolicy,
// without which one that denies by default would fail the check.
func NetworkCheckObjects() []runtime.ApplyConfiguration {
	return []runtime.ApplyConfiguration{
		core.Service(NetworkCheckName, metav1.NamespaceSystem).WithSpec(core.ServiceSpec().WithClusterIP(corev1.ClusterIPNone).
			WithSelector(NetworkCheckLabels()).WithPublishNotReadyAddresses(true).WithPorts(core.ServicePort().WithPort(checkPort))),
		networking.NetworkPolicy(NetworkCheckName, metav1.NamespaceSystem).WithSpec(networking.NetworkPolicySpec().
			WithPodSelector(meta.LabelSelector().WithMatchLabels(NetworkCheckLabels())).
			WithPolicyTypes(networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress).
			WithIngress(networking.NetworkPolicyIngressRule()).WithEgress(networking.NetworkPolicyEgressRule())),
	}
}

// NetworkCheckServer returns a pod that serves its own /etc, and ends by itself after its lifetime. It
// has no credentials, and passes on no request.
func (p *Pool) NetworkCheckServer(n *Node, lifetime time.Duration) *corev1.Pod {
	address := "$(POD_IP)"
	if p.IPv6() {
		address = "[" + address + "]"
	}
	pod := p.checkPod(n, "server", lifetime)
	server := p.checkContainer(n, "server", "proxy", "--address="+address, "--port="+strconv.Itoa(checkPort), "--www=/etc", "--www-prefix=/etc/", "--reject-paths=.*")
	server.Env = append(server.Env, corev1.EnvVar{Name: "POD_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}})
	server.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(checkPort)}}, PeriodSeconds: 2, TimeoutSeconds: 5}
	pod.Spec.Containers, pod.Spec.Hostname, pod.Spec.Subdomain = []corev1.Container{server}, serverHostname(n), NetworkCheckName
	return pod
}

// serverHostname is one label of DNS, which a Node's name need not be.
func serverHostname(n *Node) string { return "server-" + Digest(n.Name)[:12] }

// NetworkCheckClient returns a pod whose containers the kubelet runs again until they have succeeded.
func (p *Pool) NetworkCheckClient(n *Node, peerAddress string, withDNS bool, lifetime time.Duration) *corev1.Pod {
	fetch := func(name, host string) corev1.Container {
		// A lookup that gets no answer ends sooner, and so says that it was the lookup.
		return p.checkContainer(n, name, "get", "--raw=/etc/hostname", "--server=http://"+net.JoinHostPort(host, strconv.Itoa(checkPort)), "--request-timeout=15s")
	}
	pod := p.checkPod(n, "client", lifetime)
	pod.Spec.Containers = []corev1.Container{fetch(PeerContainer, peerAddress)}
	if withDNS {
		name := fmt.Sprintf("%s.%s.%s.svc.%s.", serverHostname(n), NetworkCheckName, metav1.NamespaceSystem, p.Spec.Network.Domain)
		pod.Spec.Containers = append(pod.Spec.Containers, fetch(DNSContainer, name))
	}
	return pod
}

// checkPod passes the scheduler by and tolerates all, so that it runs on a tainted or cordoned Node too.
func (p *Pool) checkPod(n *Node, role string, lifetime time.Duration) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, GenerateName: NetworkCheckName + "-" + role + "-", Labels: NetworkCheckLabels()},
		Spec: corev1.PodSpec{
			NodeName: n.Name, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			RestartPolicy: corev1.RestartPolicyOnFailure, ActiveDeadlineSeconds: new(int64(lifetime.Seconds())), TerminationGracePeriodSeconds: new(int64(1)),
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			SecurityContext: &corev1.PodSecurityContext{RunAsUser: new(int64(65535)), RunAsGroup: new(int64(65535)), RunAsNonRoot: new(true)},
		},
	}
	for _, mount := range checkMounts(n) {
		kind := corev1.HostPathDirectory
		if mount.MountPath == kubectl {
			kind = corev1.HostPathFile
		}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: mount.Name,
			VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: mount.MountPath, Type: &kind}}})
	}
	return pod
}

// checkMounts have the host's libraries too. Upstream's kubectl is static, but a bundle may hold another build.
func checkMounts(n *Node) []corev1.VolumeMount {
	mounts := []corev1.VolumeMount{{Name: "kubectl", MountPath: kubectl, ReadOnly: true}, {Name: "lib", MountPath: "/lib", ReadOnly: true}}
	if n.Arch == "amd64" || n.Family == facts.RHEL {
		mounts = append(mounts, corev1.VolumeMount{Name: "lib64", MountPath: "/lib64", ReadOnly: true})
	}
	return mounts
}

func (p *Pool) checkContainer(n *Node, name string, arguments ...string) corev1.Container {
	return corev1.Container{
		Name: name, Image: supply.ImageRepository(p.Spec) + "/pause:" + n.PauseTag, ImagePullPolicy: corev1.PullIfNotPresent,
		Command: []string{kubectl}, Args: arguments, VolumeMounts: checkMounts(n),
		// Go's own resolver needs none of the C library's configuration, and names the server that has failed.
		Env:                      []corev1.EnvVar{{Name: "GODEBUG", Value: "netdns=go"}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext:          &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}},
	}
}
