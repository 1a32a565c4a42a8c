package e2e

import (
	"os"
	"strings"

	"github.com/berth-dev/berth/internal/pool/testhost"
)

// inUse gives a host a containerd of its own that runs, another network's files, and a file that the pool has too.
const inUse = `mkdir -p /etc/containerd /etc/cni/net.d /opt/cni/bin
echo mine | tee /etc/containerd/config.toml /etc/cni/net.d/05-other.conflist /opt/cni/bin/bridge /usr/local/bin/runc /etc/licence
printf '[Service]\nExecStart=/usr/bin/sleep 7777\n' >/usr/lib/systemd/system/containerd.service
systemctl enable --now containerd`

const workerGroup = `
  machineGroups: [{machines: [w1], kubelet: {podPidsLimit: 4321}, files: [{path: /etc/licence, secret: {name: ops, key: sudo-password}}]}]`

const ownFiles = "/etc/containerd/config.toml /etc/cni/net.d/05-other.conflist /opt/cni/bin/bridge /usr/local/bin/runc /etc/licence"

// refuseVirtualIPs tries addresses that keepalived would take from something else.
func (l *life) refuseVirtualIPs() {
	original, err := os.ReadFile(l.path("pool.yaml"))
	l.must(err)
	subnet := strings.TrimSuffix(l.VirtualIP(), ".0.2")
	printer := l.AddHost("printer")
	l.unchanged(l.listed(""), func() {
		for address, refusal := range map[string]string{
			subnet + ".0.1": "is the gateway of m1", subnet + ".255.255": "is the broadcast address", subnet + ".0.0": "is the network address",
			printer.Address: "is in use by the device with the hardware address 02:00:",
		} {
			l.write("taken.yaml", strings.Replace(string(original), l.VirtualIP(), address, 1))
			l.fails(apply+" --yes -f taken.yaml", "nothing was changed", "the virtual IP "+address+" "+refusal)
		}
	})
}

func (l *life) inspectTakenOver(h *testhost.Host) {
	l.has(h.Run("cat /etc/containerd/config.toml.before-berth"), "^mine$")
	l.has(h.Run("cat "+ownFiles+" 2>/dev/null || true; echo; ls /etc/cni/net.d; stat -c '%a %n' /etc/licence; cat /var/lib/kubelet/config.yaml"),
		"!^mine$", "!05-other", "^600 /etc/licence", "podPidsLimit: 4321")
	l.has(l.hosts["m3"].Run("cat /var/lib/kubelet/config.yaml; ls /etc"), "!podPidsLimit", "!^licence")
}

func (l *life) inspectGivenBack(h *testhost.Host) {
	l.has(h.Run("cat "+ownFiles), `\A(mine\n){5}\z`)
	l.has(h.Run("ls /usr/local/bin /opt/cni/bin /etc/systemd/system /etc/sysctl.d /usr/local/share/ca-certificates; systemctl is-enabled containerd; cat /proc/[0-9]*/cmdline | tr '\\0' ' '"),
		"!^kube", "!^containerd", "!^portmap", "!berth", "^enabled", "sleep 7777")
}
