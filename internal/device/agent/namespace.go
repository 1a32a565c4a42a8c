//go:build linux

package agent

import (
	"cmp"
	"errors"
	"fmt"
	"net"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// A namespace is the network namespace of a pod.
type namespace struct {
	*netlink.Handle
	file netns.NsHandle
}

func enter(hostRoot, path string) (*namespace, error) {
	if !alive(hostRoot, path) {
		return nil, fmt.Errorf("the pod's network namespace %s: %w", path, errGone)
	}
	resolved, _ := securejoin.SecureJoin(hostRoot, path) // it has just been resolved
	file, err := netns.GetFromPath(resolved)
	if err != nil {
		return nil, gone(err)
	}
	handle, err := netlink.NewHandleAt(file, unix.NETLINK_ROUTE)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the pod's network namespace %s: %w", path, err), file.Close())
	}
	return &namespace{handle, file}, nil
}

func (n *namespace) close() {
	n.Close()
	_ = n.file.Close() // it was only read
}

// alive reports whether a namespace is still at a path, from which the runtime takes it when the pod has ended.
func alive(hostRoot, path string) bool {
	resolved, err := securejoin.SecureJoin(hostRoot, path)
	var stat unix.Statfs_t
	return err == nil && unix.Statfs(resolved, &stat) == nil && stat.Type == unix.NSFS_MAGIC
}

func (n *namespace) freeName() string {
	for i := 1; ; i++ {
		if _, err := n.LinkByName(fmt.Sprint("net", i)); err != nil {
			return fmt.Sprint("net", i)
		}
	}
}

func (n *namespace) setUp(index int, settings berth.InterfaceSettings) error {
	l, err := n.LinkByIndex(index)
	if err != nil {
		return err
	}
	name := cmp.Or(settings.Name, n.freeName())
	if err := n.LinkSetName(l, name); errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("the pod has an interface named %s already", name)
	} else if err != nil {
		return fmt.Errorf("name it %s: %w", name, err)
	}
	if settings.MTU != 0 {
		if err := n.LinkSetMTU(l, int(settings.MTU)); err != nil {
			return fmt.Errorf("set its MTU to %d: %w", settings.MTU, err)
		}
	}
	if err := n.LinkSetUp(l); err != nil {
		return fmt.Errorf("bring it up: %w", err)
	}
	for _, address := range settings.Addresses {
		parsed, err := netlink.ParseAddr(address)
		if err == nil {
			err = n.AddrReplace(l, parsed)
		}
		if err != nil {
			return fmt.Errorf("add address %s: %w", address, err)
		}
	}
	for _, route := range settings.Routes {
		_, destination, _ := net.ParseCIDR(route.Destination) // the settings have been checked
		wanted := &netlink.Route{LinkIndex: index, Dst: destination, Gw: net.ParseIP(route.Gateway)}
		if wanted.Gw == nil {
			wanted.Scope = netlink.SCOPE_LINK
		}
		if err := n.RouteReplace(wanted); err != nil {
			return fmt.Errorf("add the route to %s: %w", route.Destination, err)
		}
	}
	return nil
}

// find goes by the index, since a pod may rename what it has.
func (n *namespace) find(l *link) (netlink.Link, error) {
	found, err := n.LinkByIndex(l.Index)
	if err == nil && found.Type() != l.Type {
		return nil, errGone
	}
	return found, gone(err)
}
