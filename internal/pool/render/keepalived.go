package render

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/pool/supply"
)

// KeepalivedConfig is where the distributions' services look.
const KeepalivedConfig = "/etc/keepalived/keepalived.conf"

// KeepalivedStepAside makes the check fail until the time that the file holds, in seconds since 1970. It is in a
// folder that keepalived's pod has too.
const KeepalivedStepAside = "/etc/keepalived/berth-step-aside"

const (
	keepalivedCheck = "/usr/libexec/keepalived/berth-check" // the folder from which SELinux lets it run scripts
	keepalivedPod   = "/etc/kubernetes/manifests/berth-keepalived.yaml"
	kubectl         = "/usr/local/bin/kubectl"
)

// A master steps aside by failing its check while its API server still answers. It then keeps the address until a
// healthy master has announced it, so there is no moment at which nobody has it. Stopping keepalived or putting it
// into the state FAULT would drop the address at once, for the others' skew time of (256 - priority)/256 seconds,
// or for good if none of them runs.
//
// The scheduler's kubeconfig names the local API server. Both clients show a certificate, so they work with
// anonymous requests turned off. curl takes under a third of kubectl's processor time, but a host or image may lack it.
const checkScript = "#!/bin/sh\n" + Header + `exec >/dev/null 2>&1
if read -r deadline <` + KeepalivedStepAside + ` && [ "$(date +%s)" -lt "$deadline" ]; then exit 1; fi
cd /etc/kubernetes || exit
while read -r key server && [ "$key" != server: ]; do :; done <scheduler.conf
curl -q --fail --globoff --noproxy '*' --max-time 4 --cacert pki/ca.crt \
  --cert pki/apiserver-kubelet-client.crt --key pki/apiserver-kubelet-client.key "$server/readyz"
# These are curl's answers for ready, refused and timed out. After any other, kubectl decides.
case $? in 0) exit 0 ;; 7 | 28) exit 1 ;; esac
exec ` + kubectl + ` --kubeconfig scheduler.conf --request-timeout 4s get --raw /readyz
`

// KeepalivedCheck returns the script with which keepalived asks the local API server whether it is ready.
func KeepalivedCheck() File { return File{keepalivedCheck, 0o755, checkScript} }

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

// TakeoverLimit is how long another master may take to claim the virtual IP from one that steps aside.
func (p *Pool) TakeoverLimit() time.Duration {
	seconds := func(setting string, standard float64) time.Duration {
		if given, err := strconv.ParseFloat(p.Spec.Keepalived.Settings[setting], 64); err == nil {
			standard = given
		}
		return time.Duration(standard * float64(time.Second))
	}
	// Two checks must fail here, and two pass on a master that has just restarted. That one then lets the delay
	// pass, and three advertisements and its skew time.
	const checks = 30 * time.Second
	return checks + seconds("preempt_delay", 0) + 4*seconds("advert_int", 1)
}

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
	files := []File{KeepalivedCheck(), {KeepalivedConfig, 0o644, config}}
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
