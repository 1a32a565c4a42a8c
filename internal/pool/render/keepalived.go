package render

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/pool/supply"
)

// KeepalivedConfig is where the distributions' services look.
const KeepalivedConfig = "/etc/keepalived/keepalived.conf"

const (
	keepalivedCheck = "/usr/libexec/keepalived/berth-check" // the folder from which SELinux lets it run scripts
	keepalivedPod   = "/etc/kubernetes/manifests/berth-keepalived.yaml"
	kubectl         = "/usr/local/bin/kubectl"
)

// The scheduler's kubeconfig names the local API server, and works with anonymous requests turned off.
const checkScript = "#!/bin/sh\n" + Header +
	"exec " + kubectl + " --kubeconfig /etc/kubernetes/scheduler.conf --request-timeout 4s get --raw /readyz >/dev/null 2>&1\n"

// All masters have one priority, so a master that comes back does not take the address from a healthy
// one. A failing check only lowers it: the first master must hold the address before its API answers.
const keepalivedLayout = `global_defs {
  enable_script_security
  script_user root
}

vrrp_script berth_api {
  script "` + keepalivedCheck + `"
  interval 3
  timeout 5
  fall 2
  rise 2
  weight -50
  init_fail
}

vrrp_instance berth {
  state BACKUP
  priority 100
  interface %s
  virtual_router_id %d
%s  virtual_ipaddress {
    %s
  }
  track_script {
    berth_api
  }
}
`

// RunsKeepalived reports whether a node may hold the virtual IP.
func (p *Pool) RunsKeepalived(n *Node) bool { return p.Spec.VirtualIP != nil && n.Master() }

// KeepalivedIsPackaged reports whether it is the distribution's service, and not a static pod.
func (p *Pool) KeepalivedIsPackaged() bool { return p.Spec.Keepalived.Image == "" }

func (p *Pool) keepalived(n *Node) []File {
	var more strings.Builder
	settings := p.Spec.Keepalived.Settings
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(&more, "  %s %s\n", name, settings[name])
	}
	peers := slices.DeleteFunc(slices.Clone(p.Masters), func(address string) bool { return address == n.Address })
	if p.Spec.Keepalived.Unicast && len(peers) > 0 {
		fmt.Fprintf(&more, "  unicast_src_ip %s\n  unicast_peer {\n    %s\n  }\n", n.Address, strings.Join(peers, "\n    "))
	}
	address := p.Spec.VirtualIP.Address
	if strings.Contains(address, ":") {
		// Or the kernel may choose it as the source of the host's own connections.
		address += " preferred_lft 0"
	}
	config := Header + fmt.Sprintf(keepalivedLayout, n.VIPNetworkInterface, p.Spec.VirtualIP.RouterID, more.String(), address)
	files := []File{{keepalivedCheck, 0o755, checkScript}, {KeepalivedConfig, 0o644, config}}
	if !p.KeepalivedIsPackaged() {
		files = append(files, File{keepalivedPod, 0o600, Header + documents(p.keepalivedPod(config))})
	}
	return files
}

func (p *Pool) keepalivedPod(config string) *corev1.Pod {
	container := corev1.Container{
		Name: "keepalived", Image: supply.KeepalivedImage(p.Spec), ImagePullPolicy: corev1.PullIfNotPresent,
		Command:         []string{"keepalived", "--dont-fork", "--log-console", "--vrrp", "--use-file", KeepalivedConfig},
		SecurityContext: &corev1.SecurityContext{Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_ADMIN", "NET_BROADCAST", "NET_RAW"}}},
	}
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		// The digest makes the kubelet restart it when its configuration changes.
		ObjectMeta: metav1.ObjectMeta{Name: "berth-keepalived", Namespace: metav1.NamespaceSystem, Annotations: map[string]string{DigestAnnotation: Digest(config)}},
		Spec:       corev1.PodSpec{HostNetwork: true, PriorityClassName: "system-node-critical"},
	}
	for i, place := range []string{path.Dir(KeepalivedConfig), path.Dir(keepalivedCheck), "/etc/kubernetes", kubectl} {
		name := fmt.Sprint("host-", i)
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: place}}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: place, ReadOnly: true})
	}
	pod.Spec.Containers = []corev1.Container{container}
	return pod
}
