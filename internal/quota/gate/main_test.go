package gate_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-dev/berth/internal/controller"
	"github.com/berth-dev/berth/internal/quota/vm"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/sandbox/kubevirt"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// Shorter than the defaults, so that tests can wait for them.
const (
	lapse        = 4 * time.Second
	eventRenewal = 12 * time.Second
)

// A cluster is a sandbox whose controller runs in the test's process, where the race detector sees it.
type cluster struct {
	*sandbox.Sandbox
	// mode is the way of gating that the controller is expected to choose.
	mode  string
	berth *rest.Config
	// metrics is the address at which the controller serves them.
	metrics    string
	kubeVirt   *kubevirt.Controller
	stopBerth  func()
	namespaces int
	mu         sync.Mutex
}

// executable holds the servers.
var executable string

// sandboxes has the clusters, which stop when ended does.
var (
	sandboxes      errgroup.Group
	ended, stopAll = context.WithCancel(context.Background())
)

// clusters starts one for each way of gating. The one that offers only what Kubernetes 1.34 does has no
// admission policies, so the controller must choose the webhook there by itself.
var clusters = sync.OnceValue(func() []*cluster { return []*cluster{startCluster("policy", ""), startCluster("webhook", "1.34")} })

func TestMain(m *testing.M) {
	var cleanUp func()
	executable, cleanUp = servers()
	flag.Parse()
	log.SetLogger(logr.Discard())
	if !testing.Verbose() {
		klog.SetLogger(logr.Discard())
	}
	// The tests mostly wait, so many can run at once.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}

	code := m.Run()
	stopAll()
	if err := sandboxes.Wait(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	cleanUp()
	os.Exit(code)
}

func startCluster(mode, version string) *cluster {
	c, started := &cluster{mode: mode}, make(chan error, 2)
	sandboxes.Go(func() error {
		err := sandbox.Temporary(context.Background(), sandbox.Options{Bare: true, Executable: executable, EmulatedVersion: version}, func(s *sandbox.Sandbox) (err error) {
			c.Sandbox = s
			if c.berth, err = s.InstallBerth(ended); err != nil {
				return err
			}
			if c.kubeVirt, err = kubevirt.Connect(s, vm.DefaultNamespace); err != nil {
				return err
			}
			defer func() { c.stopBerth() }()
			if err := c.startBerth(c.berth); err != nil {
				return err
			}
			started <- nil
			<-ended.Done()
			return nil
		})
		started <- err
		return err
	})
	if err := <-started; err != nil {
		panic(err)
	}
	return c
}

func (c *cluster) startBerth(config *rest.Config) (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	if c.metrics, err = sandbox.ReserveAddress(ctx); err != nil {
		cancel()
		return err
	}
	var running sync.WaitGroup
	running.Go(func() {
		if err := controller.Run(ctx, controller.Options{Config: config, Address: "127.0.0.1:0", MetricsAddress: c.metrics, SocketsDir: c.SocketsDir(), WriteTimeout: lapse, EventRenewal: eventRenewal}); err != nil {
			panic(err)
		}
	})
	c.stopBerth = func() {
		cancel()
		running.Wait()
	}
	readyCtx, cancelReady := context.WithTimeout(ctx, time.Minute)
	defer cancelReady()
	return c.AwaitBerth(readyCtx)
}

func (w *world) restartBerth() {
	w.Helper()
	w.stopBerth()
	w.Must(w.startBerth(w.berth))
}

// inBothModes runs a test on each cluster, beside other tests.
func inBothModes(t *testing.T, test func(*world)) {
	t.Parallel()
	aloneInBothModes(t, test)
}

// aloneInBothModes is for tests that change what all namespaces share.
func aloneInBothModes(t *testing.T, test func(*world)) {
	for _, c := range clusters() {
		t.Run(c.mode, func(t *testing.T) {
			t.Parallel()
			test(&world{T: verify.T{TB: t}, cluster: c})
		})
	}
}

// inPolicyMode is for shares, partitions, taints and extended resources, which Kubernetes 1.34 has only
// as alpha features.
func inPolicyMode(t *testing.T, test func(*world)) {
	t.Parallel()
	test(&world{T: verify.T{TB: t}, cluster: clusters()[0]})
}
