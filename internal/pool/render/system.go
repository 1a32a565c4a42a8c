package render

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/facts"
)

const (
	modulesFile   = "/etc/modules-load.d/berth.conf"
	sysctlFile    = "/etc/sysctl.d/99-zz-berth.conf" // after 99-sysctl.conf, where hardened images turn forwarding off
	kubeletUnit   = "/etc/systemd/system/kubelet.service"
	kubeletDropIn = kubeletUnit + ".d/10-kubeadm.conf" // the name in Kubernetes' packages, so that it hides theirs
)

// Modules are those of the kernel that a host loads. kube-proxy ends without nf_conntrack, which the
// kubelet happens to load only on a host that has iptables.
var Modules = []string{"overlay", "br_netfilter", "nf_conntrack"}

// NeededModules are [Modules], and those that the kernel loads by itself for the pods' network.
func (p *Pool) NeededModules() []string { return slices.Concat(Modules, p.NetworkModules()) }

var trustFolders = map[facts.Family]string{facts.Debian: "/usr/local/share/ca-certificates", facts.RHEL: "/etc/pki/ca-trust/source/anchors"}

// IPv6 reports whether the cluster's addresses are of that family.
func (p *Pool) IPv6() bool {
	pods, _ := netip.ParsePrefix(p.Spec.Network.Pods)
	return pods.Addr().Is6()
}

func (p *Pool) kernel() []File {
	settings := "net.ipv4.ip_forward = 1\nnet.bridge.bridge-nf-call-iptables = 1\n"
	if p.IPv6() {
		settings += "net.ipv6.conf.all.forwarding = 1\nnet.ipv6.conf.default.forwarding = 1\nnet.bridge.bridge-nf-call-ip6tables = 1\n"
	}
	return []File{{modulesFile, 0o644, Header + strings.Join(Modules, "\n") + "\n"}, {sysctlFile, 0o644, Header + settings}}
}

// trust gives each certificate a file, since Debian's tool indexes only the first of a file.
func (p *Pool) trust(n *Node) (files []File) {
	for _, text := range p.Spec.TrustedCAs {
		for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
			files = append(files, File{fmt.Sprintf("%s/berth-%d.crt", trustFolders[n.Family], len(files)+1), 0o644, string(pem.EncodeToMemory(block))})
		}
	}
	return files
}

func (p *Pool) kubelet(n *Node) []File {
	// Turning swap off at each start holds over a reboot, and leaves fstab alone.
	swap := "ExecStartPre=-/sbin/swapoff -a\n"
	if allowed := p.kubeletSettings(n).FailSwapOn; allowed != nil && !*allowed {
		swap = ""
	}
	return []File{
		{kubeletUnit, 0o644, Header + `[Unit]
Description=Kubernetes node agent
Wants=network-online.target containerd.service
After=network-online.target containerd.service
StartLimitIntervalSec=0

[Service]
ExecStart=/usr/local/bin/kubelet
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target
`},
		{kubeletDropIn, 0o644, Header + `[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
` + swap + `ExecStart=
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS
`},
	}
}

type kubeletSettings struct {
	FailSwapOn   *bool `json:"failSwapOn"`
	FailCgroupV1 *bool `json:"failCgroupV1"`
}

func (p *Pool) kubeletSettings(n *Node) (s kubeletSettings) {
	for _, given := range slices.Insert(p.groupKubelets(n), 0, p.Spec.Kubelet) {
		if given != nil {
			_ = json.Unmarshal(given.Raw, &s) // checked when the pool file was read
		}
	}
	return s
}

// AllowsCgroupV1 reports whether the kubelet is told to start on such a host.
func (p *Pool) AllowsCgroupV1(n *Node) bool {
	fail := p.kubeletSettings(n).FailCgroupV1
	return fail != nil && !*fail
}
