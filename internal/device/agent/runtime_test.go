//go:build linux

package agent_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/containerd/nri/pkg/adaptation"
	nri "github.com/containerd/nri/pkg/api"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// A containerd stands in for one, with the library by which that speaks NRI, and with real network namespaces.
type containerd struct {
	*node
	nri *adaptation.Adaptation

	mu   sync.Mutex
	pods map[string]*nri.PodSandbox
	made int
}

// showInterfaces gives the node the sysfs of the tests' own network namespace.
func (n *node) showInterfaces() {
	n.Must(os.MkdirAll(n.path("sys"), 0o755))
	n.Must(unix.Mount("sysfs", n.path("sys"), "sysfs", unix.MS_RDONLY, ""))
	n.Cleanup(func() { n.Must(unix.Unmount(n.path("sys"), unix.MNT_DETACH)) })
}

func (n *node) startContainerd() *containerd {
	c := &containerd{node: n, pods: map[string]*nri.PodSandbox{}}
	// A busy machine is no reason to drop the plugin.
	adaptation.SetPluginRequestTimeout(verify.Patience)
	adaptation.SetPluginRegistrationTimeout(verify.Patience)
	var err error
	c.nri, err = adaptation.New("containerd", "stand-in", func(ctx context.Context, tell adaptation.SyncCB) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		_, err := tell(ctx, slices.Collect(maps.Values(c.pods)), nil)
		return err
	}, func(context.Context, []*nri.ContainerUpdate) ([]*nri.ContainerUpdate, error) { return nil, nil },
		adaptation.WithSocketPath(n.path(nri.DefaultSocketPath)), adaptation.WithPluginPath(n.path("opt/nri")), adaptation.WithPluginConfigPath(n.path("etc/nri")))
	n.Must(err)
	n.Must(c.nri.Start())
	n.Cleanup(func() {
		c.nri.Stop()
		for _, pod := range c.pods {
			c.dropNamespace(pod)
		}
	})
	return c
}

func networkOf(pod *nri.PodSandbox) string { return pod.Linux.Namespaces[0].Path }

// tryRun makes a sandbox, with an eth0 as a CNI plugin would have given it. One that fails is torn down.
func (c *containerd) tryRun(name string) (*nri.PodSandbox, error) {
	c.Helper()
	c.made++
	path := fmt.Sprint("/var/run/netns/cni-", c.made)
	c.tree.Write(path)
	made := make(chan error)
	go func() {
		runtime.LockOSThread() // it ends with the goroutine
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			made <- err
			return
		}
		made <- errors.Join(unix.Mount("/proc/thread-self/ns/net", c.path(path), "", unix.MS_BIND, ""), netlink.LinkAdd(veth("eth0", "cni")))
	}()
	c.Must(<-made)
	return c.tryRunIn(name, &nri.LinuxNamespace{Type: "network", Path: path})
}

func (c *containerd) tryRunIn(name string, namespace *nri.LinuxNamespace) (*nri.PodSandbox, error) {
	pod := &nri.PodSandbox{Id: fmt.Sprint(name, c.made), Name: name, Namespace: team, Uid: string(c.getPod(name).UID), Linux: &nri.LinuxPodSandbox{Namespaces: []*nri.LinuxNamespace{namespace}}}
	defer c.nri.BlockPluginSync().Unblock()
	if err := c.nri.RunPodSandbox(c.Context(), &nri.RunPodSandboxRequest{Pod: pod}); err != nil {
		c.Must(c.nri.StopPodSandbox(c.Context(), &nri.StopPodSandboxRequest{Pod: pod}))
		c.dropNamespace(pod)
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pods[pod.Id] = pod
	return pod, nil
}

func (c *containerd) run(name string) *nri.PodSandbox {
	c.Helper()
	pod, err := c.tryRun(name)
	c.Must(err)
	return pod
}

func (c *containerd) stop(pod *nri.PodSandbox) {
	c.Helper()
	c.Must(c.nri.StopPodSandbox(c.Context(), &nri.StopPodSandboxRequest{Pod: pod}))
	c.dropNamespace(pod)
	c.forget(pod)
	c.Must(c.nri.RemovePodSandbox(c.Context(), &nri.RemovePodSandboxRequest{Pod: pod}))
}

func (c *containerd) forget(pod *nri.PodSandbox) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pods, pod.Id)
}

func (c *containerd) dropNamespace(pod *nri.PodSandbox) {
	if path := networkOf(pod); path != "" {
		c.Must(unix.Unmount(c.path(path), unix.MNT_DETACH))
		c.Must(os.Remove(c.path(path)))
	}
}

// inside acts as a pod with NET_ADMIN.
func (c *containerd) inside(pod *nri.PodSandbox, act func(*netlink.Handle)) {
	c.Helper()
	namespace, err := netns.GetFromPath(c.path(networkOf(pod)))
	c.Must(err)
	defer namespace.Close()
	handle, err := netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE)
	c.Must(err)
	defer handle.Close()
	act(handle)
}

func (c *containerd) podHas(pod *nri.PodSandbox, name string) (description string) {
	c.inside(pod, func(h *netlink.Handle) { description = describe(h, name) })
	return description
}

func hostHas(name string) string { return describe(&netlink.Handle{}, name) }

func describe(h *netlink.Handle, name string) string {
	link, err := h.LinkByName(name)
	if err != nil {
		return "none"
	}
	at := link.Attrs()
	parts := []string{at.HardwareAddr.String(), fmt.Sprint("mtu ", at.MTU), map[bool]string{true: "up", false: "down"}[at.Flags&net.FlagUp != 0]}
	addresses, _ := h.AddrList(link, netlink.FAMILY_V4) // what is missing shows in the text
	for _, address := range addresses {
		parts = append(parts, address.IPNet.String())
	}
	routes, _ := h.RouteList(link, netlink.FAMILY_V4)
	for _, route := range routes {
		if route.Gw != nil {
			parts = append(parts, fmt.Sprint(route.Dst, " via ", route.Gw))
		}
	}
	return strings.Join(parts, ", ")
}

func veth(name, peer string) *netlink.Veth {
	attributes := netlink.NewLinkAttrs()
	attributes.Name = name
	link := netlink.NewVeth(attributes)
	link.PeerName = peer
	return link
}

// plugIn adds a veth to the host, whose other end is up and stands for the switch.
func (n *node) plugIn(name, address string) netlink.Link {
	n.Helper()
	link := veth(name, "to-"+name)
	link.HardwareAddr, _ = net.ParseMAC(address) // a bad one shows in the test
	n.Must(netlink.LinkAdd(link))
	n.Must(netlink.LinkSetUp(veth(link.PeerName, name)))
	return link
}
