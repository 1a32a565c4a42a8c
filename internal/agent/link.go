//go:build linux

package agent

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
	resourceapi "k8s.io/api/resource/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// errGone is for an interface or a namespace that is not there.
var errGone = errors.New("it is gone")

func gone(err error) error {
	if errors.As(err, &netlink.LinkNotFoundError{}) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENODEV) {
		return fmt.Errorf("%w: %w", errGone, err)
	}
	return err
}

// journeyName is what an interface is called between two namespaces. Neither has that name for another,
// and an agent that was killed on the way finds it by that name on either side.
func journeyName(device string) string {
	return fmt.Sprintf("berth%.5x", sha256.Sum256([]byte(device)))
}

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

func (l *link) open(hostRoot string) (err error) {
	if l.pod == nil {
		l.pod, err = enter(hostRoot, l.Sandbox.Network)
	}
	return err
}

func describeLink(name string) (*link, error) {
	found, err := netlink.LinkByName(name)
	if err != nil {
		return nil, fmt.Errorf("interface %s: %w", name, err)
	}
	at := found.Attrs()
	l := &link{Name: name, Type: found.Type(), Address: at.HardwareAddr.String(), PermanentAddress: at.PermHWAddr.String(), Parent: at.ParentDev, MTU: at.MTU, Up: at.Flags&net.FlagUp != 0}
	all, err := netlink.LinkList()
	for _, other := range all {
		if other.Attrs().Index != at.Index && l.resembles(other) {
			l.Lookalikes = append(l.Lookalikes, other.Attrs().Index)
		}
	}
	if errors.Is(err, netlink.ErrDumpInterrupted) {
		err = nil // pods come and go, and hardware stays in the list
	}
	return l, err
}

// rename makes way first, since udev gives an interface that has another name its own as an alternative.
func rename(h *netlink.Handle, l netlink.Link, name string) error {
	_ = h.LinkDelAltName(l, name) // mostly it has none such
	return h.LinkSetName(l, name)
}

// send takes an interface down, and out of one namespace into another.
func send(from *netlink.Handle, l netlink.Link, journey string, to netns.NsHandle) error {
	if err := from.LinkSetDown(l); err != nil {
		return err
	}
	if err := from.LinkSetName(l, journey); err != nil {
		return err
	}
	return from.LinkSetNsFd(l, int(to))
}

// receive returns the index that the interface has in the namespace.
func (n *namespace) receive(l *link, journey string) (int, error) {
	found, err := netlink.LinkByName(l.Name)
	if err != nil {
		return 0, err
	}
	if err := send(&netlink.Handle{}, found, journey, n.file); err != nil {
		return 0, fmt.Errorf("move it into the pod: %w", err)
	}
	if found, err = n.LinkByName(journey); err != nil {
		return 0, err
	}
	return found.Attrs().Index, nil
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
	if err := rename(n.Handle, l, name); errors.Is(err, unix.EEXIST) {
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

// inspect returns what a pod has made of an interface, with the addresses that it has added itself.
func (l *link) inspect(hostRoot string) (*resourceapi.NetworkDeviceData, error) {
	if !alive(hostRoot, l.Sandbox.Network) {
		return nil, errGone
	}
	if err := l.open(hostRoot); err != nil {
		return nil, err
	}
	found, err := l.pod.find(l)
	if err != nil {
		return nil, err
	}
	addresses, err := l.pod.AddrList(found, netlink.FAMILY_ALL)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, err
	}
	data := &resourceapi.NetworkDeviceData{InterfaceName: strings.ToValidUTF8(found.Attrs().Name, "?"), HardwareAddress: found.Attrs().HardwareAddr.String()}
	for _, address := range addresses {
		if address.IP.To4() != nil && len(address.Mask) != net.IPv4len || address.IP.To4() == nil && address.IP.IsLinkLocalUnicast() {
			continue
		}
		if text := address.IPNet.String(); !slices.Contains(data.IPs, text) && len(data.IPs) < resourceapi.NetworkDeviceDataMaxIPs {
			data.IPs = append(data.IPs, text)
		}
	}
	return data, nil
}

// recall moves an interface from its sandbox to the host. The kernel drops its addresses and routes.
func (l *link) recall(hostRoot, journey string) (err error) {
	if err := l.open(hostRoot); err != nil {
		return err
	}
	pod := l.pod
	defer func() {
		if err == nil || errors.Is(err, errGone) {
			pod.close()
			l.pod = nil
		}
	}()
	var found netlink.Link
	if l.Index == 0 {
		found, err = pod.LinkByName(journey)
	} else {
		found, err = pod.find(l)
	}
	if err != nil {
		return gone(err)
	}
	host, err := netns.Get()
	if err != nil {
		return err
	}
	defer host.Close()
	return gone(send(pod.Handle, found, journey, host))
}

// resembles reports whether an interface on the host may be this one. udev or the pod may have renamed hardware.
func (l *link) resembles(candidate netlink.Link) bool {
	at := candidate.Attrs()
	switch {
	case candidate.Type() != l.Type || slices.Contains(l.Lookalikes, at.Index):
		return false
	case l.Parent == "" && (l.PermanentAddress == "" || l.Type != "device"):
		return at.Name == l.Name && at.HardwareAddr.String() == l.Address
	}
	return at.ParentDev == l.Parent && at.PermHWAddr.String() == l.PermanentAddress
}

// onHost never guesses between two.
func (l *link) onHost(journey string) (netlink.Link, error) {
	if found, err := netlink.LinkByName(journey); err == nil {
		return found, nil
	}
	all, err := netlink.LinkList()
	if all = slices.DeleteFunc(all, func(candidate netlink.Link) bool { return !l.resembles(candidate) }); len(all) == 1 {
		return all[0], nil
	}
	return nil, cmp.Or(err, errGone)
}

// restore gives an interface on the host the name, address, MTU and state that it had, as far as it can.
func restore(found netlink.Link, l *link) (err error) {
	at := found.Attrs()
	if at.HardwareAddr.String() != l.Address || at.Name != l.Name {
		err = netlink.LinkSetDown(found)
	}
	if address, _ := net.ParseMAC(l.Address); address != nil && at.HardwareAddr.String() != l.Address {
		err = errors.Join(err, netlink.LinkSetHardwareAddr(found, address))
	}
	if at.MTU != l.MTU {
		err = errors.Join(err, netlink.LinkSetMTU(found, l.MTU))
	}
	if at.Name != l.Name {
		err = errors.Join(err, rename(&netlink.Handle{}, found, l.Name))
	}
	if l.Up {
		err = errors.Join(err, netlink.LinkSetUp(found))
	}
	return err
}
