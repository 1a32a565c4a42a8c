//go:build linux

package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"slices"
	"sync"
	"time"

	nri "github.com/containerd/nri/pkg/api"
	"github.com/containerd/nri/pkg/stub"
	securejoin "github.com/cyphar/filepath-securejoin"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
)

const (
	// handshakeTimeout is for a runtime that accepts the connection and then says nothing.
	handshakeTimeout = 15 * time.Second
	// lookupTimeout is half of the time that containerd gives a plugin by default.
	lookupTimeout = time.Second
)

// followRuntime stays connected, and rings after each try.
func (a *agent) followRuntime(ctx context.Context, tried alarm) {
	alarm(nil).repeat(ctx, interval, "No network interface can go into a pod without the container runtime's NRI", func(ctx context.Context) error {
		defer tried.ring()
		socket, err := securejoin.SecureJoin(a.HostRoot, nri.DefaultSocketPath)
		if err != nil {
			return err
		}
		connection, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if errors.Is(err, fs.ErrNotExist) {
			return nil // the status of a rule for interfaces says so
		} else if err != nil {
			return err
		}
		defer connection.Close()
		return a.serveRuntime(ctx, connection, tried)
	})
}

func (a *agent) serveRuntime(ctx context.Context, connection net.Conn, tried alarm) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer a.runtime.reset(nil)
	handler := &nriPlugin{agent: a, synchronized: make(alarm, 1)}
	plugin, err := stub.New(handler, stub.WithPluginName("berth"), stub.WithPluginIdx("50"), stub.WithConnection(connection), stub.WithOnClose(hangUp), stub.WithLogger(nriLog{}))
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- plugin.Run(ctx) }()
	select {
	case err := <-ended:
		return err
	case <-time.After(handshakeTimeout):
		return errors.New("the runtime has not listed its pods")
	case <-handler.synchronized:
	}
	klog.InfoS("Connected to the container runtime")
	tried.ring()
	err = <-ended
	return fmt.Errorf("the connection has ended: %w", cmp.Or(err, io.EOF))
}

// nriLog keeps only what went wrong of the library's log.
type nriLog struct{}

func (nriLog) Debugf(context.Context, string, ...any)               {}
func (nriLog) Infof(context.Context, string, ...any)                {}
func (nriLog) Warnf(_ context.Context, format string, args ...any)  { klog.Warningf(format, args...) }
func (nriLog) Errorf(_ context.Context, format string, args ...any) { klog.Errorf(format, args...) }

// An nriPlugin answers on one connection.
type nriPlugin struct {
	*agent
	synchronized alarm
}

func sandboxOf(pod *nri.PodSandbox) sandbox {
	s := sandbox{ID: pod.GetId(), Pod: types.UID(pod.GetUid()), Name: pod.GetName()}
	for _, namespace := range pod.GetLinux().GetNamespaces() {
		if namespace.GetType() == "network" {
			s.Network = namespace.GetPath()
		}
	}
	return s
}

// Synchronize has the next scan catch up with the pods that began or ended while nobody listened.
func (p *nriPlugin) Synchronize(_ context.Context, pods []*nri.PodSandbox, _ []*nri.Container) ([]*nri.ContainerUpdate, error) {
	sandboxes := map[string]sandbox{}
	for _, pod := range pods {
		sandboxes[pod.GetId()] = sandboxOf(pod)
	}
	p.runtime.reset(sandboxes)
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.claims {
		c.toldAt = time.Time{} // to learn of its new pods
	}
	p.synchronized.ring()
	p.scanDue.ring()
	return nil, nil
}

// RunPodSandbox comes before the pod's first container. On an error the kubelet tries again with a new sandbox.
func (p *nriPlugin) RunPodSandbox(ctx context.Context, pod *nri.PodSandbox) error {
	s := sandboxOf(pod)
	if !p.runtime.note(s, pod.GetNamespace(), true) {
		return nil
	}
	p.learnClaims(ctx, pod.GetNamespace(), s.Pod)
	p.mu.Lock()
	defer p.mu.Unlock()
	for c, g := range p.grants() {
		if !g.IsInterface || !slices.Contains(c.Pods, s.Pod) {
			continue
		}
		p.scanDue.ring()
		if err := p.attach(c, g, s); err != nil {
			p.runtime.note(s, pod.GetNamespace(), false)
			return errors.Join(c.wrap(err), p.leave(s.ID))
		}
	}
	return nil
}

// learnClaims finds out whether a pod uses an interface that was prepared for an earlier one, since the kubelet
// does not prepare a claim twice. Most pods use none, so it does not hold them up for long, nor fail them.
func (p *nriPlugin) learnClaims(ctx context.Context, namespace string, pod types.UID) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var lookups sync.WaitGroup
	defer lookups.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.claims {
		if c.Namespace != namespace || slices.Contains(c.Pods, pod) || !slices.ContainsFunc(c.Grants, func(g *grant) bool { return g.IsInterface }) {
			continue
		}
		lookups.Go(func() {
			object, err := p.readClaim(ctx, c.claimRef)
			p.mu.Lock()
			defer p.mu.Unlock()
			if err != nil {
				c.toldAt = time.Time{} // the scans catch up
			} else if object != nil && c.is(object) {
				c.admit(podsOf(object))
			}
		})
	}
}

// StopPodSandbox comes after the pod's last container, and before its namespace goes.
func (p *nriPlugin) StopPodSandbox(_ context.Context, pod *nri.PodSandbox) error {
	if !p.runtime.note(sandboxOf(pod), pod.GetNamespace(), false) {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.leave(pod.GetId())
}

// RemovePodSandbox is all that is heard of a sandbox that had stopped before the agent connected.
func (p *nriPlugin) RemovePodSandbox(ctx context.Context, pod *nri.PodSandbox) error {
	return p.StopPodSandbox(ctx, pod)
}
