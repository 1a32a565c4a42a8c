package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
)

// probeLimit outlasts an election of etcd's leader.
const probeLimit = 10 * time.Second

// Probe asks the master's etcd and API server how they are. An election fails the reads that are under
// way, and the API server's check of etcd with them, so such a failure counts only if it lasts.
func (m *Master) Probe(ctx context.Context) *facts.Serving {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	serving, mayBeElection := m.probeOnce(ctx)
	for mayBeElection {
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
		}
		var next *facts.Serving
		next, mayBeElection = m.probeOnce(ctx)
		if ctx.Err() != nil {
			break // that try was cut short, so the one before it says more
		}
		serving = next
	}
	return serving
}

// probeOnce makes all its requests at once.
func (m *Master) probeOnce(ctx context.Context) (_ *facts.Serving, mayBeElection bool) {
	var (
		agreed                []facts.Member
		own, status           etcdAnswer
		system                corev1.Namespace
		silent, alone, broken error
		refused               error
		report                []byte
		asks                  sync.WaitGroup
	)
	// An API server whose etcd is not running would keep its callers waiting for their whole limit.
	apiCtx, spareAPI := context.WithCancel(ctx)
	defer spareAPI()
	asks.Go(func() { own, silent = m.askEtcd(ctx, memberList, etcdRequest{}) })
	asks.Go(func() { status, _ = m.askEtcd(ctx, "maintenance/status", etcdRequest{}) }) // fails with the one above
	asks.Go(func() {
		if agreed, alone = m.Members(ctx); errors.Is(alone, syscall.ECONNREFUSED) {
			spareAPI()
		}
	})
	asks.Go(func() {
		report, broken = m.kube.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).DoRaw(apiCtx)
	})
	// Anyone may ask whether it is ready, but admin.conf has its rights from an object in etcd.
	asks.Go(func() {
		refused = m.client.Get(apiCtx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system)
	})
	asks.Wait()

	s := &facts.Serving{Members: agreed, Quorum: alone == nil, Progress: status.RaftIndex, UID: string(system.UID)}
	switch {
	case alone != nil && silent != nil:
		s.Trouble = "its etcd does not answer: " + silent.Error()
	case alone != nil:
		s.Members, s.Trouble = own.Members, "its etcd has no quorum"
		mayBeElection = true
	case broken != nil:
		s.Trouble = "its API server is not ready: " + failedChecks(string(report), cause(broken))
		mayBeElection = strings.Contains(string(report), "[-]etcd")
	case apierrors.IsForbidden(refused):
		s.Trouble = "its API server gives admin.conf no rights, as when etcd has lost its data"
	}
	return s, mayBeElection
}

func failedChecks(report string, err error) string {
	var failed []string
	for _, word := range strings.Fields(report) {
		if check, is := strings.CutPrefix(word, "[-]"); is {
			failed = append(failed, check)
		}
	}
	if len(failed) == 0 {
		return err.Error()
	}
	return "it fails " + strings.Join(failed, ", ")
}

// Read learns what the API has, all at once. The caller adds what Probe and others know.
func (m *Master) Read(ctx context.Context) (*facts.Cluster, error) {
	var (
		c     = &facts.Cluster{Nodes: map[string]facts.Node{}}
		nodes corev1.NodeList
		proxy appsv1.DaemonSet
		dns   *coreDNS
	)
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() error { return m.client.List(ctx, &nodes) })
	reads.Go(func() (err error) { c.Flannel, c.NetworkPolicy, err = m.readFlannel(ctx); return err })
	reads.Go(func() (err error) { dns, err = m.readCoreDNS(ctx); return err })
	reads.Go(func() (err error) { c.NetworkCheckLeftover, err = m.networkCheckLeftover(ctx); return err })
	reads.Go(func() (err error) { c.Manifests, err = m.appliedManifests(ctx); return err })
	reads.Go(func() (err error) { c.SecretsToRewrite, err = m.hasSecretsToRewrite(ctx); return err })
	reads.Go(func() error { return m.getIfExists(ctx, kubeProxy.Namespace, kubeProxy.Name, &proxy) })
	reads.Go(func() error {
		var records berth.ProvisionedMachineList
		err := m.client.List(ctx, &records)
		if apierrors.IsNotFound(err) {
			return nil
		}
		c.Records = map[string]berth.ProvisionedMachine{}
		for _, record := range records.Items {
			c.Records[record.Name] = record
		}
		return err
	})
	if err := reads.Wait(); err != nil {
		return nil, fmt.Errorf("reading the cluster: %w", cause(err))
	}
	for _, node := range nodes.Items {
		c.Nodes[node.Name] = facts.Node{Ready: notReady(&node) == nil, Unconnected: !connected(&node), Version: kubeletVersion(&node),
			Labels: node.Labels, Taints: node.Spec.Taints, Drained: node.Annotations[drainedAnnotation] != "", NetworkCheck: node.Annotations[networkCheckAnnotation]}
	}
	if containers := proxy.Spec.Template.Spec.Containers; len(containers) > 0 {
		c.KubeProxy = facts.Version(containers[0].Image)
	}
	c.CoreDNS = dns.facts(nodes.Items)
	return c, nil
}
