package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/testhost"
)

const (
	apply        = "pool apply --bundle pool-bundle.zip"
	sudoPassword = `it's "$(secret)"`
)

// A life is that of one cluster. Each part starts from where the last has left it.
type life struct {
	*operator
	hosts map[string]*testhost.Host
	// machines has the line of each that is in the file.
	machines map[string]string
	settings string
	ca       []byte
	// stored names the objects that are in the backup.
	stored []string
}

type part struct {
	name string
	play func()
}

// TestLifeOfAPool builds a pool against all odds, and keeps it up.
func TestLifeOfAPool(t *testing.T) {
	inLaneFirst(t)
	l := newLife(t)
	l.live(t, []part{
		{"preflight", l.preflight},
		{"a build that is cut off three times", l.build},
		{"what was built", l.inspect},
		{"labels and taints follow the file", l.relabel},
		{"the certificates expire", l.expire},
		{"a master and a worker are rebooted", l.reboot},
		{"the holder of the virtual IP is cut off and replaced", l.replace},
		{"a worker leaves", l.drain},
	})
}

// TestDisastersOfAPool has a pool of its own, so that it can run beside TestLifeOfAPool.
func TestDisastersOfAPool(t *testing.T) {
	inLaneFirst(t)
	l := newLife(t)
	l.live(t, []part{
		{"a build", l.buildAtOnce},
		{"a backup", l.backUp},
		{"a master is wiped", l.wipe},
		{"the masters are stopped", l.stop},
		{"two of three masters are lost", l.recover},
		{"a master leaves", l.leave},
		{"the backup is restored onto a blank host", l.restore},
		{"reset", l.reset},
	})
}

// newLife has three blank masters in its file.
func newLife(t *testing.T) *life {
	l := &life{operator: newOperator(t), hosts: map[string]*testhost.Host{}, machines: map[string]string{}}
	var key []byte
	l.ca, key = l.newCA()
	l.write("secrets.yaml", fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: ops}, stringData: {sudo-password: %q}}
---
{apiVersion: v1, kind: Secret, metadata: {name: ca}, stringData: {tls.crt: %q, tls.key: %q}}
`, sudoPassword, l.ca, key))
	l.settings = fmt.Sprintf(`  secretsFile: secrets.yaml
  certificates: {apiServerCASecret: ca, extraNames: [api.example.com]}
  kubeAPIServer: {secure-port: 7443, audit-log-path: "/tmp/$(touch /tmp/run); 'x'"}
  kubelet: {maxPods: 77}
  kubeProxy: {mode: nftables}
  kubeadm: {ignorePreflightErrors: [NumCPU]}
  registryMirrors: {docker.io: ["https://mirror.example.com"]}
  proxy: {https: "http://proxy.example.com:3128"}
  trustedCAs: [%q]`, l.ca)
	l.add("m1", "roles: [Master]")
	l.add("m2", "roles: [Master, Node], credentialSecret: ops", testhost.SudoUser("ops", sudoPassword), testhost.Strict())
	l.add("m3", "roles: [Master, Node]", testhost.RHEL())
	return l
}

func (l *life) live(t *testing.T, parts []part) {
	for _, part := range parts {
		if !t.Run(part.name, func(t *testing.T) { l.TB = t; part.play() }) {
			return
		}
	}
	l.TB = t
	l.has(l.said.String(), "!controller-runtime", "!secret\\)", "!PRIVATE KEY", `!\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)
}

func (l *life) add(name, fields string, options ...testhost.Option) {
	l.hosts[name] = l.AddHost(name, append(options, testhost.WithKeepalived())...)
	l.list(name, fields)
}

// list puts a machine in the file or, without fields, takes it out.
func (l *life) list(name, fields string) {
	l.machines[name] = fmt.Sprintf("{host: %s, %s}", name, fields)
	if fields == "" {
		delete(l.machines, name)
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(l.machines)) {
		lines = append(lines, l.machines[name])
	}
	l.describe(l.settings, lines...)
}

func (l *life) listed(prefix string) (hosts []*testhost.Host) {
	for _, name := range slices.Sorted(maps.Keys(l.machines)) {
		if strings.HasPrefix(name, prefix) {
			hosts = append(hosts, l.hosts[name])
		}
	}
	return hosts
}

// api goes through the virtual IP, on a new connection.
func (l *life) api() kubernetes.Interface {
	config, err := clientcmd.BuildConfigFromFlags("", l.path("kubeconfig"))
	l.must(err)
	config.Timeout, config.Dial = 10*time.Second, dialer.DialContext
	return kubernetes.NewForConfigOrDie(config)
}

// call makes a request to the API until it succeeds, since a busy etcd can stall for longer than a request waits. An
// attempt that timed out may have been stored, so the request must be safe to repeat.
func (l *life) call(request func(context.Context, kubernetes.Interface) error) {
	l.Helper()
	l.eventually(func(ctx context.Context) error { return request(ctx, l.api()) })
}

func (l *life) status() (status pool.Status) {
	l.eventually(func(context.Context) error {
		stdout, all, err := l.run("pool status -o json")
		if err != nil {
			return errors.New(all)
		}
		return json.Unmarshal([]byte(stdout), &status)
	})
	return status
}

// whole checks that the file, the Nodes, the records and etcd agree.
func (l *life) whole() {
	l.Helper()
	status, want := l.status(), slices.Sorted(maps.Keys(l.machines))
	if masters := len(l.listed("m")); *status.Etcd != (pool.EtcdStatus{Members: masters, Up: masters, Spare: (masters - 1) / 2}) {
		l.Errorf("etcd is %+v", *status.Etcd)
	}
	var (
		nodes   *corev1.NodeList
		records berth.ProvisionedMachineList
		text    []byte
	)
	l.call(func(ctx context.Context, api kubernetes.Interface) (err error) {
		if nodes, err = api.CoreV1().Nodes().List(ctx, metav1.ListOptions{}); err == nil {
			text, err = api.Discovery().RESTClient().Get().AbsPath("/apis/berth.dev/v1alpha1/provisionedmachines").DoRaw(ctx)
		}
		return err
	})
	l.must(json.Unmarshal(text, &records))
	l.has(string(text), "!secret\\)", "!PRIVATE")
	if len(nodes.Items) != len(want) || len(records.Items) != len(want) {
		l.Fatalf("there are %d Nodes and %d records, for %v", len(nodes.Items), len(records.Items), want)
	}
	for i, name := range want {
		got, member := records.Items[i].Status, ""
		if got.EtcdMember != nil {
			member = got.EtcdMember.ID
		}
		if _, err := strconv.ParseUint(member, 16, 64); nodes.Items[i].Name != name || got.Node != name || got.Versions.Kubernetes != l.KubernetesVersion() ||
			(err == nil) != (name[0] == 'm') || member != status.Machines[i].EtcdMember {
			l.Errorf("%s has the Node %s, the record %+v and the status %+v", name, nodes.Items[i].Name, got, status.Machines[i])
		}
	}
}

func (l *life) preflight() {
	l.settings += workerGroup
	l.add("w1", "roles: [Node], labels: {gpu: h100}, taints: [{key: gpu, effect: NoSchedule}]")
	l.bundle()

	l.hosts["m1"].Run("mkdir -p /var/lib/etcd/member")
	l.hosts["w1"].Run("mv /etc/os-release /etc/os-release.real; echo ID=alpine >/etc/os-release")
	l.unchanged(l.listed(""), func() {
		l.fails(apply, "nothing was changed", "m1: it has files of a cluster that Berth did not build", "w1: it runs alpine")
	})
	l.hosts["m1"].Run("rmdir /var/lib/etcd/member")
	l.hosts["w1"].Run(inUse)
	l.hosts["m1"].Run("echo 'export https_proxy=http://127.0.0.1:1' >>/root/.bashrc")
	l.hosts["w1"].Run("mv /etc/os-release.real /etc/os-release")
	l.refuseVirtualIPs()
	l.unchanged(l.listed(""), func() {
		l.fails(apply, "take over a host that is in use: it has containerd, /etc/cni/net.d/05-other.conflist", "The plan takes over w1: ", "To consent, add --yes")
		l.succeeds(apply+" --dry-run", "kubeadm init", "install Berth from", "dry run")
		l.fails("pool status", `m1 +New`)
		l.fails("pool kubeconfig", "m1: it has not joined")
	})
}

func (l *life) build() {
	rival := make(chan string, 1)
	l.hosts["m1"].Fault("init:after-wait", func() {
		output, _ := l.command(apply).CombinedOutput()
		rival <- string(output)
	})
	l.fails(apply+" --yes", "m1: start the cluster with kubeadm init", "stopped kubeadm at init:after-wait", "safe to run the command again")
	l.has(<-rival, `is locked by \S+ on .* \(process \d+`, "!Plan")

	l.hosts["m2"].Fault("join:learner-added", nil)
	l.fails(apply, "m1: erase what it left while founding", "stopped kubeadm at join:learner-added")

	// This one is killed while kubeadm runs, which goes on without it.
	killed := l.command(apply)
	var output strings.Builder
	killed.Stdout, killed.Stderr = &output, &output
	l.must(killed.Start())
	err := awaitCall(l.Context(), l.hosts["m3"], "kubeadm join")
	l.must(killed.Process.Kill())
	_ = killed.Wait()
	l.record("$ berth " + apply + " (killed)\n" + output.String())
	l.must(err)
	l.has(output.String(), "m2: remove its etcd member", "erase what it left while joining")
	l.eventually(func(context.Context) error {
		_, err := l.hosts["m1"].Try("flock --nonblock /run/berth-pool.lock true")
		return err
	})

	l.succeeds(apply, "m3: waiting for a step", "!erase", "!join the control plane", "w1: join as a worker", "Berth is ready", "The pool is as the file says")
	l.write("kubeconfig", l.succeeds("pool kubeconfig", "current-context: lab", "server: https://"+l.VirtualIP()+":7443"))
}

func (l *life) buildAtOnce() {
	l.list("m1", "roles: [Master, Node]")
	l.bundle()
	l.succeeds(apply, "Berth is ready", "The pool is as the file says")
	l.write("kubeconfig", l.succeeds("pool kubeconfig"))
	l.whole()
}

func (l *life) inspect() {
	l.whole()
	l.unchanged(l.listed(""), func() { l.succeeds(apply, "^Nothing to do") })
	l.succeeds("pool status", `3 of 3 members are up; 1 more can fail`, "holds the virtual IP", `w1 +Ready +Node`)
	l.succeeds("check")

	for _, h := range l.listed("m") {
		if h.Run("cat /etc/kubernetes/pki/ca.crt") != string(l.ca) {
			l.Errorf("%s has another CA than the user's", h.Name)
		}
		l.has(h.Run("stat -c '%a %n' /etc/kubernetes/pki/*.key /usr/local/bin/kubelet; cat /etc/kubernetes/manifests/kube-apiserver.yaml; ls /tmp /var/lib/berth"),
			`^600 .*/ca.key`, `^600 .*/sa.key`, `^755 .*/kubelet`, `--secure-port=7443`, `\$\(touch /tmp/run\)`, "!^run$", "!https_proxy", "!^kubeadm.yaml", "!^image")
		if names := servedCertificate(l, h.Address+":7443").DNSNames; !slices.Contains(names, "api.example.com") {
			l.Errorf("%s serves the names %v", h.Name, names)
		}
	}
	l.has(l.hosts["w1"].Run("cat /var/lib/kubelet/config.yaml /etc/containerd/config.toml; ctr -n k8s.io images ls -q; ls /etc/kubernetes/pki"),
		"maxPods: 77", `sandbox = 'registry.k8s.io/pause:3\.\d+`, "enable_cdi = true", berthImage, "!kube-apiserver", "!ca.key")
	l.inspectTakenOver(l.hosts["w1"])
	l.inspectSecurity()
	l.has(strings.Join(l.hosts["m3"].Calls(), "\n"), "^update-ca-trust extract", "^modprobe -a overlay br_netfilter nf_conntrack$")

	var proxy *corev1.ConfigMap
	l.call(func(ctx context.Context, api kubernetes.Interface) (err error) {
		proxy, err = api.CoreV1().ConfigMaps("kube-system").Get(ctx, "kube-proxy", metav1.GetOptions{})
		return err
	})
	l.has(proxy.Data["config.conf"], "mode: nftables")
	l.call(func(ctx context.Context, api kubernetes.Interface) error {
		flannel, err := api.AppsV1().DaemonSets(render.FlannelNamespace).Get(ctx, render.FlannelDaemonSet, metav1.GetOptions{})
		if err == nil && flannel.Status.CurrentNumberScheduled != 4 {
			return fmt.Errorf("flannel is on %d Nodes", flannel.Status.CurrentNumberScheduled)
		}
		return err
	})
	// Only the token of the apply that was killed is left, to end by itself.
	var tokens *corev1.SecretList
	l.call(func(ctx context.Context, api kubernetes.Interface) (err error) {
		tokens, err = api.CoreV1().Secrets("kube-system").List(ctx, metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeBootstrapToken)})
		return err
	})
	for _, token := range tokens.Items {
		if description := string(token.Data["description"]); strings.HasPrefix(description, "For ") && description != "For m3 to join" {
			l.Errorf("the token %q is left", description)
		}
	}
	l.marks("m1", "control-plane:NoSchedule")
	l.marks("m2", "!NoSchedule")
	l.marks("w1", "gpu=h100", "gpu:NoSchedule")
}

func (l *life) marks(name string, patterns ...string) {
	l.Helper()
	var node *corev1.Node
	l.call(func(ctx context.Context, api kubernetes.Interface) (err error) {
		node, err = api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		return err
	})
	text := metav1.FormatLabelSelector(&metav1.LabelSelector{MatchLabels: node.Labels})
	for _, taint := range node.Spec.Taints {
		text += " " + taint.ToString()
	}
	l.has(fmt.Sprint(text, " unschedulable=", node.Spec.Unschedulable), patterns...)
}

func (l *life) relabel() {
	l.hosts["m1"].Run("kubectl --kubeconfig /etc/kubernetes/admin.conf label node w1 by=hand; echo changed >>/etc/containerd/config.toml")
	l.list("w1", "roles: [Node], labels: {rack: b}")
	l.list("m1", "roles: [Master, Node]")
	l.succeeds(apply, "m1: configure containerd", "!m2")
	l.marks("w1", "rack=b", "by=hand", "!gpu")
	l.marks("m1", "!NoSchedule")
}

func (l *life) replace() {
	masters := l.listed("m")
	holder := masters[slices.IndexFunc(masters, (*testhost.Host).HoldsVirtualIP)]
	holder.Cut()
	l.call(func(ctx context.Context, api kubernetes.Interface) error {
		_, err := api.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "after-"}}, metav1.CreateOptions{})
		return err
	})

	l.collectLogs(slices.DeleteFunc(l.listed(""), func(h *testhost.Host) bool { return h == holder }), holder.Name)

	healthy := masters[slices.IndexFunc(masters, func(h *testhost.Host) bool { return h != holder })].Name
	line := l.machines[healthy]
	l.list(healthy, "")
	l.fails(apply+" --yes", healthy+": taking it out would cost etcd its quorum", holder.Name+": it is left out")
	l.machines[healthy] = line

	l.list(holder.Name, "")
	l.add("m4", "roles: [Master, Node]")
	l.unchanged(l.listed(""), func() { l.fails(apply, "remove its etcd member", "To consent, add --yes") })
	l.succeeds(apply+" --yes", holder.Name+": its host is not erased", holder.Name+": remove its etcd member", "m4: join the control plane")
	holder.Wipe() // to spare the processor
	l.whole()
}

func (l *life) drain() {
	meta := metav1.ObjectMeta{Name: "work", Labels: map[string]string{"app": "work"}}
	l.call(func(ctx context.Context, api kubernetes.Interface) error {
		pod := &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: "w1", Containers: []corev1.Container{{Name: "main", Image: "work"}}}}
		_, err := api.CoreV1().Pods("default").Create(ctx, pod, metav1.CreateOptions{})
		return client.IgnoreAlreadyExists(err)
	})
	l.call(func(ctx context.Context, api kubernetes.Interface) error {
		spec := policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: meta.Labels}, MinAvailable: new(intstr.FromInt(1))}
		_, err := api.PolicyV1().PodDisruptionBudgets("default").Create(ctx, &policyv1.PodDisruptionBudget{ObjectMeta: meta, Spec: spec}, metav1.CreateOptions{})
		return client.IgnoreAlreadyExists(err)
	})
	l.call(func(ctx context.Context, api kubernetes.Interface) error {
		pod, err := api.CoreV1().Pods("default").Get(ctx, "work", metav1.GetOptions{})
		if err == nil && pod.Status.Phase != corev1.PodRunning {
			return errors.New("the pod does not run")
		}
		return err
	})

	l.settings = strings.TrimSuffix(l.settings, workerGroup)
	l.list("w1", "")
	l.hosts["w1"].Run("cp /var/lib/berth/membership.json /tmp; echo >/var/lib/berth/membership.json")
	l.fails(apply+" --yes", "w1: it still runs.*membership.json is damaged")
	l.hosts["w1"].Run("mv /tmp/membership.json /var/lib/berth")
	l.fails(apply+" --yes --drain-timeout 3s", "still there: .*default/work")
	l.marks("w1", "unschedulable=false")

	l.call(func(ctx context.Context, api kubernetes.Interface) error {
		return client.IgnoreNotFound(api.PolicyV1().PodDisruptionBudgets("default").Delete(ctx, "work", metav1.DeleteOptions{}))
	})
	l.succeeds(apply+" --yes", "w1: drain it", "w1: erase its Kubernetes files")
	l.call(func(ctx context.Context, api kubernetes.Interface) error {
		pods, err := api.CoreV1().Pods("default").List(ctx, metav1.ListOptions{})
		if err == nil && len(pods.Items) > 0 {
			l.Error("the pod is left")
		}
		return err
	})
	l.erased(l.hosts["w1"])
	l.inspectGivenBack(l.hosts["w1"])
	l.whole()
}

func (l *life) erased(h *testhost.Host) {
	l.Helper()
	l.has(h.Run("find /etc/kubernetes /var/lib/etcd /var/lib/berth /etc/keepalived -type f 2>/dev/null || true"),
		"!membership", "!/etc/kubernetes/", "!/var/lib/etcd/", "!keepalived.conf$", "!set-aside")
	l.has(h.Run(`grep -rlsE 'PRIVATE KEY|client-key-data|secretbox|proxy.example.com' /etc/{berth,containerd,kubernetes} /var/lib /var/log || true`), `\A\z`)
	if h.HoldsVirtualIP() {
		l.Errorf("%s still holds the virtual IP", h.Name)
	}
}

// wipe takes the first master of the file, which would be the one to start a cluster.
func (l *life) wipe() {
	first, before := l.listed("m")[0], l.status().Machines[0].EtcdMember
	// The apply then looks at the others during their election.
	l.makeEtcdLeader(before, l.listed("m"))
	first.Wipe()
	l.succeeds(apply, first.Name+": remove its etcd member "+before, first.Name+": join the control plane", "!kubeadm init")
	l.whole()
}

func (l *life) stop() {
	for _, h := range l.listed("m") {
		h.Stop()
	}
	l.fails("pool status", "etcd: +no control-plane node serves", "Stopped")
	l.succeeds(apply, "start the kubelet", "!erase", "!join")
	l.whole()
}

func (l *life) leave() {
	last := l.listed("m")[2]
	l.list(last.Name, "")
	l.succeeds(apply+" --yes", last.Name+": drain it", last.Name+": stop keepalived", last.Name+": remove its etcd member")
	l.erased(last)
	l.whole()
}

func (l *life) reset() {
	// A cluster that shuts its administrator out can still be seen and erased.
	l.call(func(ctx context.Context, api kubernetes.Interface) error {
		err := api.RbacV1().ClusterRoleBindings().Delete(ctx, "kubeadm:cluster-admins", metav1.DeleteOptions{})
		if apierrors.IsForbidden(err) {
			return nil // an attempt that timed out has deleted it
		}
		return err
	})
	l.fails("pool status", "gives admin.conf no rights")
	l.fails("pool reset "+l.listed("m")[0].Name+" --yes", "would cost etcd its quorum")
	l.fails("pool reset", "To consent, add --yes")
	l.fails("pool reset --yes", "no machine is named")
	l.fails("pool reset --all --yes", "begins with a backup, unless you add --no-backup")
	l.succeeds("pool reset --all --yes -r "+l.newKey("last"), "Wrote and verified", "delete the etcd data and keys that were set aside", "Erased")
	for _, h := range l.listed("") {
		l.erased(h)
	}
	l.succeeds("pool reset --all --yes", "Nothing to do")
	l.succeeds(apply+" --dry-run", "kubeadm init", "!install containerd")
}
