//go:build linux

package agent

import (
	"errors"
	"fmt"
	"slices"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// retryDelay keeps an interface whose settings a running pod refuses from going to and fro.
const retryDelay = 30 * time.Second

// admit adds pods and drops none, since an answer of the API server can be overtaken by a later one.
func (c *claim) admit(pods []types.UID) {
	for _, pod := range pods {
		if !slices.Contains(c.Pods, pod) {
			c.Pods = append(c.Pods, pod)
		}
	}
	c.Pods = c.Pods[max(0, len(c.Pods)-2*resourceapi.ResourceClaimReservedForMaxSize):]
}

// attach moves an interface into a sandbox and sets it up, or leaves it on the host.
func (a *agent) attach(c *claim, g *grant, s sandbox) error {
	if g.Link != nil {
		if err := a.track(c, g); err != nil {
			return err
		}
	}
	switch {
	case g.away() && g.Link.Sandbox.ID == s.ID:
		return nil
	case g.away() && g.Link.Sandbox.Pod != s.Pod:
		return fmt.Errorf("interface %s is in pod %s, and can be in one pod only", g.Source, g.Link.Sandbox.Name)
	case g.away():
		if err := a.takeBack(c, g); err != nil {
			return err
		}
	}
	g.failure, g.failedAt = a.handOver(c, g, s), time.Now()
	if g.failure != nil && g.Link != nil {
		return errors.Join(g.failure, a.takeBack(c, g))
	}
	return g.failure
}

func (a *agent) handOver(c *claim, g *grant, s sandbox) error {
	if s.Network == "" {
		return fmt.Errorf("pod %s is on the host's network, so interface %s has nowhere to go", s.Name, g.Source)
	}
	// The host may have taken the interface into use since the last scan.
	a.survey()
	d, offered := a.offered[g.Device]
	if !offered {
		return a.absence(g)
	}
	l, err := describeLink(d.Interface)
	if err != nil {
		return err
	}
	l.Sandbox, l.Attributes, l.Capacity = &s, d.Attributes, d.Capacity
	if err := l.open(a.HostRoot); err != nil {
		return err
	}
	g.Link = l
	for _, step := range []func() error{
		func() (err error) { l.Index, err = l.depart(); return err },
		func() error { return l.pod.setUp(l.Index, ptr.Deref(g.Settings.Interface, berth.InterfaceSettings{})) },
	} {
		if err := a.store.save(c); err != nil {
			return err
		}
		if err := step(); err != nil {
			return fmt.Errorf("interface %s: %w", g.Source, err)
		}
	}
	klog.InfoS("Moved an interface into a pod", "claim", c, "interface", g.Source, "pod", s.Name)
	l.Ready = true
	return errors.Join(a.store.save(c), a.track(c, g))
}

// track reads an interface that is in a sandbox, and takes it back if it should not be there or is not.
func (a *agent) track(c *claim, g *grant) error {
	if l := g.Link; g.away() && l.Ready && !a.runtime.ended(l.Sandbox.ID) {
		network, err := l.inspect(a.HostRoot)
		if err == nil {
			g.network = network
		}
		if !errors.Is(err, errGone) {
			return err
		}
	}
	return a.takeBack(c, g)
}

// takeBack keeps the link of an interface that it does not find. The kernel may still be returning it from a
// namespace that has ended, under the name that the pod gave it.
func (a *agent) takeBack(c *claim, g *grant) error {
	if g.away() {
		if err := g.Link.recall(a.HostRoot); err != nil && !errors.Is(err, errGone) {
			return fmt.Errorf("take interface %s back: %w", g.Source, err)
		}
		g.Link.Sandbox, g.Link.Index, g.Link.Ready, g.network = nil, 0, false, nil
	}
	found, err := g.Link.onHost()
	if errors.Is(err, errGone) {
		return a.store.save(c)
	} else if err != nil {
		return errors.Join(err, a.store.save(c))
	}
	// That the host has given its name to another must not keep a pod from ending.
	if err := g.Link.restore(found); err != nil {
		klog.ErrorS(err, "An interface is back, but not as it was", "interface", g.Source, "name", found.Attrs().Name)
	}
	klog.InfoS("Took an interface back", "claim", c, "interface", g.Source)
	g.Link = nil
	return a.store.save(c)
}

// leave takes back all that a sandbox has.
func (a *agent) leave(id string) (err error) {
	for c, g := range a.grants() {
		if g.away() && g.Link.Sandbox.ID == id {
			err = errors.Join(err, c.wrap(a.takeBack(c, g)))
			a.scanDue.ring()
		}
	}
	return err
}

// catchUp gives a running pod an interface that it lacks, because it started while the agent was away or
// the interface was plugged in again.
func (a *agent) catchUp(c *claim) {
	for _, g := range c.Grants {
		if _, offered := a.offered[g.Device]; !g.IsInterface || !offered || g.away() || g.failure != nil && time.Since(g.failedAt) < retryDelay {
			continue
		}
		for _, s := range a.runtime.list() {
			if slices.Contains(c.Pods, s.Pod) && alive(a.HostRoot, s.Network) {
				_ = a.attach(c, g, s) // the claim's status has the failure
				break
			}
		}
	}
}
