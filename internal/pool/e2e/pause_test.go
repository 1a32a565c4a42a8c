package e2e

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/testhost"
)

// requestPeriod is how often a read and a write are begun, and so the least gap that can be measured.
const requestPeriod = 50 * time.Millisecond

// threeMasters is a pool of nothing else, behind a virtual IP.
type threeMasters struct {
	*operator
	hosts []*testhost.Host
}

func newThreeMasters(o *operator, version string) *threeMasters {
	p := &threeMasters{operator: o}
	for _, name := range []string{"m1", "m2", "m3"} {
		p.hosts = append(p.hosts, p.AddHost(name, testhost.WithKeepalived()))
	}
	p.prepare(version)
	p.apply(version, "kubeadm init")
	p.write("kubeconfig", p.succeeds("pool kubeconfig"))
	p.asks(p.hosts[0], "create configmap probe")
	return p
}

func (p *threeMasters) describe(version, settings string) {
	p.write("pool.yaml", fmt.Sprintf(`{apiVersion: berth.dev/v1alpha1, kind: Pool, metadata: {name: lab}, spec: {
  virtualIP: {address: %s}, versions: {kubernetes: %s}, berth: {skip: true}, network: {plugin: none},
  machines: [{host: m1, roles: [Master, Node]}, {host: m2, roles: [Master, Node]}, {host: m3, roles: [Master, Node]}], %s}}`, p.VirtualIP(), version, settings))
}

// prepare puts a version in the file, and makes its bundle.
func (p *threeMasters) prepare(version string) {
	p.describe(version, "")
	p.succeeds("pool bundle -o " + version + ".zip --from " + p.BundleFolderOf(version))
}

func (p *threeMasters) apply(version string, patterns ...string) {
	p.succeeds("pool apply --yes --no-backup --bundle "+version+".zip", patterns...)
}

// measure reports the longest times without a successful read and write through the virtual IP. As in a controller,
// all requests share one connection of client-go, and none waits for another.
func (p *threeMasters) measure(b *testing.B, operation func()) {
	p.TB = b
	config, err := clientcmd.BuildConfigFromFlags("", p.path("kubeconfig"))
	p.must(err)
	config.QPS, config.Timeout = -1, 10*time.Second
	configMaps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(metav1.NamespaceDefault)
	read := func(ctx context.Context) error {
		_, err := configMaps.Get(ctx, "probe", metav1.GetOptions{})
		return err
	}
	// Writes to one object would hold each other up with conflicts.
	write := func(ctx context.Context) error {
		_, err := configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-"}}, metav1.CreateOptions{})
		return err
	}
	var readGap, writeGap time.Duration
	for b.Loop() {
		p.eventually(write)
		ctx, stop := context.WithCancel(b.Context())
		var probes sync.WaitGroup
		probes.Go(func() { readGap = max(readGap, longestGap(ctx, b, "read", read)) })
		probes.Go(func() { writeGap = max(writeGap, longestGap(ctx, b, "write", write)) })
		func() {
			defer probes.Wait()
			defer stop()
			operation()
		}()
	}
	// These tell a gap that a move has made from one that the machine's load has.
	for _, h := range p.hosts {
		b.Logf("%s:\n%s", h.Name, h.Run(`journalctl -u keepalived | grep Entering | tail -n 3; journalctl -u etcd | grep -F 'became leader' | cut -c 17-180 | tail -n 2`))
	}
	b.ReportMetric(readGap.Seconds(), "s/longest-read-gap")
	b.ReportMetric(writeGap.Seconds(), "s/longest-write-gap")
}

// longestGap begins a request in each period until ctx ends, and returns the longest time in which none succeeded.
func longestGap(ctx context.Context, b *testing.B, kind string, request func(context.Context) error) (longest time.Duration) {
	var (
		mutex    sync.Mutex
		last     = time.Now()
		began    time.Time
		requests sync.WaitGroup
	)
	endGap := func() {
		mutex.Lock()
		defer mutex.Unlock()
		if gap := time.Since(last); gap > longest {
			longest, began = gap, last
		}
		last = time.Now()
	}
	for ; ctx.Err() == nil; time.Sleep(requestPeriod) {
		requests.Go(func() {
			if request(ctx) == nil {
				endGap()
			}
		})
	}
	requests.Wait()
	endGap()
	b.Logf("the longest gap between %ss began at %s", kind, began.Format("15:04:05.000"))
	return longest
}

// restartHolder restarts the control plane that has the virtual IP as a renewal does, but hands nothing over first.
func (p *threeMasters) restartHolder() {
	holder := p.hosts[slices.IndexFunc(p.hosts, (*testhost.Host).HoldsVirtualIP)]
	stamp := strconv.FormatInt(time.Now().UnixNano(), 10)
	var script strings.Builder
	for _, component := range render.ControlPlane {
		path := "/etc/kubernetes/manifests/" + component + ".yaml"
		manifest, err := render.Restarted([]byte(holder.Run("cat "+path)), stamp, false)
		p.must(err)
		fmt.Fprintf(&script, "cat >/etc/kubernetes/next <<'END'\n%sEND\nmv /etc/kubernetes/next %s\n", manifest, path)
	}
	holder.Run(script.String())
	for _, component := range render.ControlPlane {
		p.asks(holder, "get -n kube-system pod "+component+"-"+holder.Name+` -o 'jsonpath={.metadata.annotations} {.status.containerStatuses[0].ready}'`, stamp+".* true$")
	}
}

// BenchmarkAPIPause measures how long the API is away at the virtual IP while three masters are restarted. "idle"
// shows what the machine's load alone does, and "without-hand-over" what one restart of the holder costs.
func BenchmarkAPIPause(b *testing.B) {
	o := newOperator(b)
	version, rollouts := o.KubernetesVersion(), 0
	p := newThreeMasters(o, version)
	for _, operation := range []struct {
		name string
		run  func()
	}{
		{"idle", func() { time.Sleep(15 * time.Second) }},
		{"renew", func() { p.succeeds("pool renew", "hand over the virtual IP", "!keeps the virtual IP") }},
		{"settings", func() {
			rollouts++
			p.describe(version, fmt.Sprintf("kubeAPIServer: {event-ttl: %dh}", 1+rollouts))
			p.apply(version, "hand over the virtual IP", "!keeps the virtual IP")
		}},
		{"reboot", func() { p.succeeds("pool reboot --all --yes", "Rebooted", "!keeps the virtual IP") }},
		{"without-hand-over", p.restartHolder},
	} {
		b.Run(operation.name, func(b *testing.B) { p.measure(b, operation.run) })
	}
	b.Run("check", func(b *testing.B) {
		p.TB = b
		p.measureCheck(b)
	})
	p.TB = b
}

// measureCheck reports the processor time of keepalived's check, with curl and on a host that lacks it.
func (p *threeMasters) measureCheck(b *testing.B) {
	const runs = 20
	milliseconds := func(path string) float64 {
		var user, system float64
		_, err := fmt.Sscan(p.hosts[0].Run(fmt.Sprintf(`TIMEFORMAT='%%U %%S'; { time for _ in {1..%d}; do PATH=%s %s; done; } 2>&1`, runs, path, render.KeepalivedCheck().Path)), &user, &system)
		p.must(err)
		return (user + system) * 1000 / runs
	}
	for b.Loop() {
		b.ReportMetric(milliseconds("/usr/bin"), "cpu-ms/with-curl")
		b.ReportMetric(milliseconds("/nowhere"), "cpu-ms/with-kubectl")
	}
}

// BenchmarkAPIPauseInUpgrade is [BenchmarkAPIPause] for the next minor version. A pool gets there once, so it needs
// -benchtime 1x.
func BenchmarkAPIPauseInUpgrade(b *testing.B) {
	o := newOperator(b)
	p, newer := newThreeMasters(o, o.OlderKubernetesVersion()), o.KubernetesVersion()
	p.prepare(newer)
	p.measure(b, func() { p.apply(newer, "upgrade the cluster to "+newer, "!keeps the virtual IP") })
}
