package testhost_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-dev/berth/internal/pool/testhost"
)

func TestMain(m *testing.M) { testhost.Main(m) }

// ssh runs a command through OpenSSH's client, and returns both of its streams.
func ssh(n *testhost.Network, host, input, command string) (string, error) {
	cmd := exec.Command("ssh", "-F", filepath.Join(n.Home(), ".ssh/config"), "-o", "BatchMode=yes", "-o", "ConnectTimeout=2", host, command)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func mustSSH(t *testing.T, n *testhost.Network, host, input, command string) string {
	t.Helper()
	output, err := ssh(n, host, input, command)
	if err != nil {
		t.Fatalf("ssh %s %s: %v\n%s", host, command, err, output)
	}
	return output
}

func expect(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, got)
		}
	}
}

func expectFailure(t *testing.T, h *testhost.Host, script string, parts ...string) {
	t.Helper()
	_, err := h.Try(script)
	if err == nil {
		t.Fatalf("%s: succeeded", script)
	}
	expect(t, "the error", err.Error(), parts...)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never: ", what)
		}
	}
}

// install puts a bundle's programs and their units on a host.
func install(t *testing.T, n *testhost.Network, h *testhost.Host, bundle string) {
	t.Helper()
	archive, err := exec.Command("tar", "-c", "-C", bundle, ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	mustSSH(t, n, h.Name, string(archive), "tar -x --no-overwrite-dir -C /usr/local/bin")
	h.Run(`cd /etc/systemd/system
		echo ExecStart=/usr/local/bin/containerd >containerd.service
		echo ExecStart=/usr/local/bin/kubelet >kubelet.service
		mkdir kubelet.service.d
		printf '%s\n' 'Environment="ARGS=--config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf"' \
			EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env ExecStart= \
			'ExecStart=/usr/local/bin/kubelet $ARGS --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS' \
			>kubelet.service.d/10-kubeadm.conf`)
}

// configure writes /root/init.yaml.
func configure(h *testhost.Host, version string) {
	h.Run(fmt.Sprintf(`cat >/root/init.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
nodeRegistration: {kubeletExtraArgs: [{name: node-ip, value: %s}]}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v%s
encryptionAlgorithm: ECDSA-P256
END`, h.Address, version))
}

func TestLogins(t *testing.T) {
	t.Parallel()
	n := testhost.NewNetwork(t)
	plain := n.AddHost("plain")
	n.AddHost("hard", testhost.SudoUser("ops", "it's secret"), testhost.Strict(), testhost.RHEL())

	expect(t, "root's login", mustSSH(t, n, plain.Address, "", "hostname; id -un; ip route show default; cat /etc/os-release"), "plain\nroot\ndefault via", "ID=debian")
	expect(t, "the user's login", mustSSH(t, n, "hard", "it's secret\n", "echo $(id -un; umask; sudo -S -p '' id -un); cat /etc/os-release"),
		"authorized use only", "ops 0077 root\n", "rhel")
	if output, err := ssh(n, "hard", "wrong\n", "sudo -S true"); err == nil {
		t.Errorf("sudo took a wrong password:\n%s", output)
	}
	if output, err := ssh(n, "root@hard", "", "true"); err == nil {
		t.Errorf("root could log in beside a sudo user:\n%s", output)
	}
}

func TestHostsKeepToThemselves(t *testing.T) {
	t.Parallel()
	n := testhost.NewNetwork(t)
	a, b := n.AddHost("a"), n.AddHost("b")

	const marks = "/etc/testhost-mark /usr/bin/testhost-mark /usr/local/bin/testhost-mark /var/lib/testhost-mark"
	a.Run("touch " + marks)
	for mark := range strings.FieldsSeq(marks) {
		b.Run("test ! -e " + mark)
		if _, err := os.Stat(mark); err == nil {
			t.Errorf("%s reached the machine", mark)
		}
	}
	a.Run("for path in /proc/sys/kernel/hostname /sys/class/net/eth0/mtu /testhost/programs/*/kubeadm /testhost/shared /etc/alternatives; do test ! -w $path; done")
	expectFailure(t, a, "mount -t tmpfs none /opt", "permission denied")
	if id := a.Run("cat /etc/machine-id"); id == b.Run("cat /etc/machine-id") {
		t.Errorf("both hosts have the machine ID %s", id)
	}

	a.Wipe()
	mustSSH(t, n, "a", "", "test ! -e /etc/testhost-mark")
}

func TestServices(t *testing.T) {
	t.Parallel()
	n := testhost.NewNetwork(t)
	h := n.AddHost("a")
	expectFailure(t, h, "systemctl start containerd", "not found")
	install(t, n, h, n.BundleFolder("example.com/berth:1"))

	expectFailure(t, h, "ctr -n k8s.io images ls -q", "containerd is not running")
	h.Run("swapoff -a; swapon -a; systemctl enable --now containerd kubelet; ctr -n k8s.io images import - </usr/local/bin/images/example.com_berth_1.tar")
	expect(t, "the state", h.Run("ctr -n k8s.io images ls -q; systemctl is-active containerd kubelet firewalld"), "example.com/berth:1\nactive\nactivating\ninactive\n")
	expect(t, "the journal", h.Run("journalctl --no-pager -u kubelet.service --since -1h -n 1; journalctl -k"), "/var/lib/kubelet/config.yaml", "No entries")
	h.Run("systemctl stop containerd")
	expectFailure(t, h, "systemctl is-active containerd", "inactive")
	if calls := h.Calls(); len(calls) < 5 || !slices.Equal(calls[2:5], []string{"swapoff -a", "swapon -a", "systemctl enable --now containerd kubelet"}) {
		t.Errorf("the calls were %q", calls)
	}
}

func TestRebootReachesOnlyItsHost(t *testing.T) {
	t.Parallel()
	n := testhost.NewNetwork(t)
	a, b := n.AddHost("a"), n.AddHost("b")
	install(t, n, a, n.BundleFolder())
	for _, h := range []*testhost.Host{a, b} {
		h.Run("touch /run/mark /etc/mark; setsid --fork flock /etc/mark sleep 600 >/dev/null 2>&1")
	}
	a.Run("systemctl enable containerd; systemctl start kubelet; ip address add " + n.VirtualIP() + " dev eth0")
	bootOfA, bootOfB := a.BootID(), b.BootID()

	mustSSH(t, n, "a", "", "systemctl reboot")
	eventually(t, "a has started its enabled unit", func() bool { _, err := ssh(n, "a", "", "systemctl is-active containerd"); return err == nil })
	a.Run("test ! -e /run/mark; test -e /etc/mark; flock --nonblock /etc/mark true; ip route show default | grep -q via")
	expectFailure(t, a, "systemctl is-active kubelet", "inactive")
	if a.BootID() == bootOfA || a.HoldsVirtualIP() {
		t.Error("a has kept its boot ID, or an address that was added")
	}
	b.Run("test -e /run/mark; ! flock --nonblock /etc/mark true")
	if b.BootID() != bootOfB {
		t.Error("b has a new boot ID")
	}
}

func TestVirtualIPLeavesAHostThatIsCutOff(t *testing.T) {
	t.Parallel()
	n := testhost.NewNetwork(t)
	a, b := n.AddHost("a"), n.AddHost("b", testhost.WithKeepalived())
	expectFailure(t, a, "command -v keepalived")
	a.Run("apt-get install -y keepalived")
	for priority, h := range []*testhost.Host{b, a} {
		h.Run(fmt.Sprintf(`printf '%%s\n' 'vrrp_instance test {' 'interface eth0' 'virtual_router_id 7' 'version 3' 'advert_int 0.2' 'priority %d' \
			'virtual_ipaddress {' %s } } >/etc/keepalived/keepalived.conf; systemctl start keepalived`, 100+priority, n.VirtualIP()))
	}
	eventually(t, "only a holds the address", func() bool { return a.HoldsVirtualIP() && !b.HoldsVirtualIP() })

	a.Cut()
	eventually(t, "only b holds the address", func() bool { return b.HoldsVirtualIP() && !a.HoldsVirtualIP() })
	if _, err := ssh(n, "a", "", "true"); err == nil {
		t.Error("a host that is cut off answered")
	}
	a.Mend()
	eventually(t, "a answers", func() bool { _, err := ssh(n, "a", "", "true"); return err == nil })
}

func TestInitThatFailsLeavesWhatOnlyResetClears(t *testing.T) {
	t.Parallel()
	n := testhost.NewNetwork(t)
	h := n.AddHost("a")
	install(t, n, h, n.BundleFolder())
	configure(h, n.KubernetesVersion())
	const start = "kubeadm init --config /root/init.yaml --skip-token-print"

	expectFailure(t, h, start, "[ERROR CRI]")
	h.Run("systemctl start containerd")
	manifests := make(chan string, 1)
	h.Fault("init:before-kubelet-start", func() { manifests <- h.Run("ls /etc/kubernetes/manifests; mkdir -p /var/lib/etcd/member") })
	expectFailure(t, h, start, "stopped kubeadm at init:before-kubelet-start")
	expect(t, "the manifests", <-manifests, "etcd.yaml", "kube-apiserver.yaml")
	expectFailure(t, h, start, "FileAvailable--etc-kubernetes-manifests-etcd.yaml")

	h.Run("mkdir -p /etc/kubernetes/tmp/copy; kubeadm reset --force --skip-phases=remove-etcd-member; test ! -e /etc/kubernetes/pki/ca.key; test -e /etc/kubernetes/tmp/copy")
	expectFailure(t, h, start, "DirAvailable--var-lib-etcd")
	h.Run("kubeadm reset --force --cleanup-tmp-dir; test ! -e /etc/kubernetes/tmp/copy")
	h.Fault("init:after-preflight", nil)
	expectFailure(t, h, start, "stopped kubeadm at init:after-preflight")
}

func TestEtcdutlSeesOnlyItsMounts(t *testing.T) {
	t.Parallel()
	n := testhost.NewNetwork(t)
	h := n.AddHost("a")
	install(t, n, h, n.BundleFolder("example.com/etcd:1"))
	run := func(options, arguments string) string {
		return "ctr -n k8s.io run --rm --mount type=bind,src=/opt,dst=/opt,options=" + options + " example.com/etcd:1 restore etcdutl " + arguments
	}

	h.Run("systemctl start containerd; touch /opt/snapshot")
	expectFailure(t, h, run("rbind:rw", "version"), `image "example.com/etcd:1": not found`)
	h.Run("ctr -n k8s.io images import /usr/local/bin/images/example.com_etcd_1.tar")
	expect(t, "the version", h.Run(run("rbind:rw", "version")), "etcdutl version: 3.")
	expectFailure(t, h, run("rbind:rw", "snapshot restore /tmp/snapshot --data-dir /optional"), `"/tmp/snapshot" is in none`, `"/optional" is in none`)
	expectFailure(t, h, run("rbind:ro", "snapshot restore /opt/snapshot --data-dir /opt/new"), "read-only file system")
	expectFailure(t, h, run("rbind:rw", "snapshot restore /opt/snapshot --data-dir /opt/new"), "restoring snapshot")
}

func TestKubeletWithAnExpiredCertificateRunsNothing(t *testing.T) {
	t.Parallel()
	n := testhost.NewNetwork(t)
	h := n.AddHost("a")
	install(t, n, h, n.BundleFolder())
	configure(h, n.KubernetesVersion())
	h.Run(`systemctl start containerd
		ctr -n k8s.io images import /usr/local/bin/images/*etcd*
		for phase in 'certs all' 'kubeconfig all' kubelet-start; do kubeadm init phase $phase --config /root/init.yaml; done
		until [ -L /var/lib/kubelet/pki/kubelet-client-current.pem ]; do systemctl is-active kubelet; sleep 0.1; done`)

	h.ExpireCertificates(h)
	if table := h.Run("kubeadm certs check-expiration --config /root/init.yaml"); strings.Count(table, "<invalid>") != 11 {
		t.Errorf("not every leaf has expired:\n%s", table)
	}
	h.Run("kubeadm certs renew all --config /root/init.yaml; kubeadm init phase etcd local --config /root/init.yaml; systemctl restart kubelet")
	expectFailure(t, h, "systemctl is-active kubelet", "activating")
	expect(t, "the journal", h.Run("journalctl -u kubelet; test ! -e /var/log/pods"), "is expired")

	h.EndCertificatesIn(1, h)
	h.Run("systemctl restart kubelet; systemctl is-active kubelet")
	eventually(t, "etcd has a log", func() bool {
		_, err := h.Try("test -s /var/log/pods/kube-system_etcd-a_*/etcd/0.log")
		return err == nil
	})
}

func TestStaticPodSeesOnlyItsVolumes(t *testing.T) {
	t.Parallel()
	n := testhost.NewNetwork(t)
	h := n.AddHost("a")
	install(t, n, h, n.BundleFolder("example.com/keepalived:1"))
	configure(h, n.KubernetesVersion())
	h.Run(`systemctl start containerd
		ctr -n k8s.io images import /usr/local/bin/images/example.com_keepalived_1.tar
		for phase in 'certs ca' 'kubeconfig kubelet' kubelet-start; do kubeadm init phase $phase --config /root/init.yaml; done
		mkdir -p /etc/kubernetes/manifests
		echo mistake >/opt/given.conf`)
	try := func(file, volume, unit, message string) {
		t.Helper()
		h.Run(fmt.Sprintf(`cat >/etc/kubernetes/manifests/pod.yaml <<<'{metadata: {name: reader}, spec: {volumes: [{name: files, hostPath: %s}], containers: [
			{name: main, image: "example.com/keepalived:1", command: [keepalived, --config-test, --use-file=%s], volumeMounts: [{name: files, mountPath: /mounted}]}]}}'`, volume, file))
		eventually(t, unit+" says "+message, func() bool { return strings.Contains(h.Run("journalctl -u "+unit), message) })
	}

	try("/opt/given.conf", "{path: /var/made, type: DirectoryOrCreate}", "kubelet", "none of the pod's hostPath volumes holds it")
	try("/mounted", "{path: /opt/missing.conf, type: File}", "kubelet", "/opt/missing.conf is not a file")
	h.Run("test -d /var/made; test ! -e /opt/missing.conf; test ! -e /var/log/pods")
	try("/mounted/given.conf", "{path: /opt, type: Directory}", "reader", "Unknown keyword 'mistake'")
}

func TestEachKubeadmKeepsItsVersion(t *testing.T) {
	t.Parallel()
	n := testhost.NewNetwork(t)
	older, h := n.OlderKubernetesVersion(), n.AddHost("a")
	install(t, n, h, n.BundleFolderOf(older))
	newer, err := os.ReadFile(filepath.Join(n.BundleFolder(), "kubeadm"))
	if err != nil {
		t.Fatal(err)
	}
	mustSSH(t, n, h.Name, string(newer), "cat >/opt/kubeadm; chmod +x /opt/kubeadm")

	expect(t, "the versions", h.Run("/opt/kubeadm version -o short; kubeadm version -o short; kubelet --version; kubectl version --client"),
		fmt.Sprintf("v%s\nv%s\nKubernetes v%[2]s\nClient Version: v%[2]s", n.KubernetesVersion(), older))
	expectFailure(t, h, "/opt/kubeadm upgrade node phase preflight", "the stand-in has no command")
}
