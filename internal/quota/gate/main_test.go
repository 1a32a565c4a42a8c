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
	"github.com/berth-dev/berth/internal/testsupport/controlplane"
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
	// tests has an element for each that runs here.
	tests chan struct{}
}

// sandboxes has the clusters, which stop when ended does.
var (
	sandboxes      errgroup.Group
	ended, stopAll = context.WithCancel(context.Background())
)

func TestMain(m *testing.M) {
	flag.Parse()
	log.SetLogger(logr.Discard())
	if !testing.Verbose() {
		klog.SetLogger(logr.Discard())
	}
	// The shards limit how many tests run at once. One that waits for its turn must not keep out the one before it.
	if err := flag.Set("test.parallel", "10000"); err != nil {
		panic(err)
	}

	code := m.Run()
	stopAll()
	if err := sandboxes.Wait(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func startCluster(mode, version string) *cluster {
	options, err := controlplane.Options(sandbox.Options{Bare: true, EmulatedVersion: version, PodGroups: version == ""})
	if err != nil {
		panic(err)
	}
	c, started := &cluster{mode: mode, tests: make(chan struct{}, testsAtOnce)}, make(chan error, 2)
	sandboxes.Go(func() error {
		err := sandbox.Temporary(context.Background(), options, func(s *sandbox.Sandbox) (err error) {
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
		if err := controller.Run(ctx, controller.Options{
			Config: config, Address: "127.0.0.1:0", MetricsAddress: c.metrics, SocketsDir: c.SocketsDir(),
			Timers: controller.Timers{WriteTimeout: lapse, EventRenewal: eventRenewal},
		}); err != nil {
			panic(err)
		}
	})
	c.stopBerth = func() {
		cancel()
		running.Wait()
	}
	readyCtx, cancelReady := context.WithTimeout(ctx, verify.Patience)
	defer cancelReady()
	return c.AwaitBerth(readyCtx)
}

func (w *world) restartBerth() {
	w.Helper()
	w.stopBerth()
	w.Must(w.startBerth(w.berth))
}
