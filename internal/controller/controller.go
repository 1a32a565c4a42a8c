// Package controller runs one replica of the quota controller. Every replica serves the webhooks. The
// leader also runs the gate, the reporter, the operator and the keeper of device rules.
package controller

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/client/informers"
	aaqlisters "github.com/berth-dev/berth/client/listers/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/controller/certs"
	"github.com/berth-dev/berth/internal/controller/election"
	"github.com/berth-dev/berth/internal/controller/metrics"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/packaging/version"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// Options is what Run needs.
type Options struct {
	// Config authenticates as install.ServiceAccount.
	Config *rest.Config
	Gating install.Gating
	// Address is where the webhooks listen. The other replicas must reach that very address.
	Address string
	// MetricsAddress is where the metrics and the probes listen.
	MetricsAddress string
	// PprofPort is where Go's profiles are served on loopback, unless it is 0.
	PprofPort int
	// Deployed is set in the pods of the Deployment, which the API server reaches through the Service.
	// Otherwise it calls the leader's Address.
	Deployed bool
	// Client is the certificate that the API server must show to the webhooks, or nil.
	Client *certs.Client
	// SocketsDir is where the sidecar evaluators listen.
	SocketsDir string

	Timers
}

type replica struct {
	Options
	clients
	installations aaqlisters.AAQLister
	certs         *certs.Keeper
	election      *election.Election
	metrics       *metrics.Metrics
	peers         *http.Client
	parts         sync.WaitGroup

	// term is set while this replica leads, and active once it has counted everything.
	term      atomic.Pointer[election.Term]
	active    atomic.Pointer[activeLeader]
	draining  atomic.Bool
	obstacles obstacles
}

// Run works until the context ends, and then hands over.
func Run(ctx context.Context, options Options) (err error) {
	options.Timers = options.withDefaults()
	r := &replica{Options: options}
	if r.clients, err = newClients(options.Config); err != nil {
		return err
	}
	if r.Gating, err = install.ChooseGating(options.Gating, r.generic.RESTMapper()); err != nil {
		return err
	}
	webhooks, err := new(net.ListenConfig).Listen(ctx, "tcp", options.Address)
	if err != nil {
		return fmt.Errorf("serve webhooks: %w", err)
	}
	defer webhooks.Close()
	observers, err := new(net.ListenConfig).Listen(ctx, "tcp", options.MetricsAddress)
	if err != nil {
		return fmt.Errorf("serve metrics: %w", err)
	}
	defer observers.Close()
	if options.PprofPort != 0 {
		stop, err := servePprof(ctx, options.PprofPort)
		if err != nil {
			return err
		}
		defer stop()
	}
	r.Address = webhooks.Addr().String()
	klog.InfoS("Starting", "version", version.String(), "gating", r.Gating, "webhooks", r.Address, "metrics", observers.Addr())

	// What a replica needs to answer outlives the context, for the drain.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer r.parts.Wait()
	defer end()
	installations := informers.NewSharedInformerFactory(r.aaq, 0).Aaq().V1alpha1().AAQs()
	r.installations = installations.Lister()
	r.assemble(webhooks.Addr().(*net.TCPAddr))
	r.parts.Go(func() { installations.Informer().RunWithContext(life) })
	r.parts.Go(func() { r.election.Watch(life) })
	r.parts.Go(func() { paceCollector(life) })
	if !cache.WaitFor(ctx, "", installations.Informer().HasSyncedChecker()) {
		return nil
	}
	r.parts.Go(func() { r.certs.Run(life) })
	if !cache.WaitForCacheSync(ctx.Done(), func() bool { return r.certs.Current() != nil }) {
		return nil
	}

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer r.serve(webhooks, http.HandlerFunc(r.admit), r.Client, fail)()
	defer r.serve(observers, r.observe(), nil, fail)()
	for r.awaitTurn(ctx) {
		if err := r.election.Lead(ctx, func(ctx context.Context, term *election.Term) string { return r.lead(ctx, term, fail) }); err != nil {
			return err
		}
	}
	if failure := (failure{}); errors.As(context.Cause(ctx), &failure) {
		return failure.error
	}
	r.draining.Store(true)
	if r.Deployed {
		time.Sleep(r.DrainTime)
	}
	return nil
}

// A failure ends a replica for a cause of its own.
type failure struct{ error }

func (r *replica) assemble(address *net.TCPAddr) {
	leading := func() bool {
		term := r.term.Load()
		return term != nil && term.Holds()
	}
	r.certs = &certs.Keeper{
		Kube: r.kube, Secret: cache.NewObjectName(install.Namespace, install.Certificates), Host: address.IP.String(),
		Serving: r.serving, Leading: leading, FixedToken: r.Client != nil, TokenNotice: r.TokenNotice,
		Changed: func() {
			if o := r.active.Load(); o != nil {
				o.gate.ReapplyRules()
			}
		},
	}
	if r.Deployed {
		r.certs.Host = install.ServiceHost
	}
	r.election = election.New(election.Options{
		Kube: r.kube, Lease: cache.NewObjectName(install.Namespace, install.Controller), Address: r.Address,
		LastTerm: func(ctx context.Context) (int32, error) { return install.FenceTerm(ctx, r.generic) },
	})
	r.metrics = metrics.New(metrics.Replica{
		Leading:            leading,
		Blocked:            func() bool { return r.health().Obstacle != "" },
		CertificateExpiry:  func() time.Time { return r.certs.Current().Server.Leaf.NotAfter },
		CertificateRenewal: func() time.Time { return certs.Renewal(r.certs.Current().Server, r.serving().Server) },
	})
	r.peers = r.newPeerClient()
}

func (r *replica) allInstallations() (objects []aaq.AAQ) {
	cached, _ := r.installations.List(labels.Everything()) // a cache has no errors
	for _, object := range cached {
		objects = append(objects, *object)
	}
	return objects
}

func (r *replica) serving() specs.Serving {
	serving, _ := specs.NewServing(specs.InForce(r.allInstallations()).Spec) // the operator reports its mistakes
	return serving
}

// awaitTurn reports whether this replica may stand for election, which it may not while AAQ is in charge.
func (r *replica) awaitTurn(ctx context.Context) bool {
	var said string
	return ctx.Err() == nil && wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		obstacle := "AAQ is installed; to take over, run: berth install --replace-aaq"
		_, err := r.kube.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, install.AAQValidator, metav1.GetOptions{})
		if install.Absent(err) {
			return true, nil
		} else if err != nil {
			obstacle = err.Error()
		}
		if obstacle != said && ctx.Err() == nil {
			said = obstacle
			klog.InfoS("Standing by", "because", obstacle)
		}
		return false, nil
	}) == nil
}
