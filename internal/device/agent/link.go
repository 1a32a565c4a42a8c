//go:build linux

package agent

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
	resourceapi "k8s.io/api/resource/v1"
)

// errGone is for an interface or a namespace that is not there.
var errGone = errors.New("it is gone")

func gone(err error) error {
	if errors.As(err, &netlink.LinkNotFoundError{}) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENODEV) {
		return fmt.Errorf("%w: %w", errGone, err)
	}
	return err
}

func journeyName() string { return "berth" + rand.Text()[:10] }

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
	l := &link{Outward: journeyName(), Homeward: journeyName(), Name: name, AltNames: at.AltNames, Type: found.Type(),
		Address: at.HardwareAddr.String(), PermanentAddress: at.PermHWAddr.String(), Parent: at.ParentDev, MTU: at.MTU, Up: at.Flags&net.FlagUp != 0}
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

// send takes an interface down, and out of one namespace into another, with no name that could be taken there.
func send(from *netlink.Handle, l netlink.Link, journey string, to netns.NsHandle) error {
	if err := from.LinkSetDown(l); err != nil {
		return err
	}
	for _, name := range l.Attrs().AltNames {
		if err := from.LinkDelAltName(l, name); err != nil {
			return err
		}
	}
	if err := from.LinkSetName(l, journey); err != nil {
		return err
	}
	return from.LinkSetNsFd(l, int(to))
}

// depart returns the index that the interface has in the sandbox.
func (l *link) depart() (int, error) {
	found, err := netlink.LinkByName(l.Name)
	if err != nil {
		return 0, err
	}
	if err := send(&netlink.Handle{}, found, l.Outward, l.pod.file); err != nil {
		return 0, fmt.Errorf("move it into the pod: %w", err)
	}
	if found, err = l.pod.LinkByName(l.Outward); err != nil {
		return 0, err
	}
	return found.Attrs().Index, nil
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
func (l *link) recall(hostRoot string) (err error) {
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
		found, err = pod.LinkByName(l.Outward)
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
	return gone(send(pod.Handle, found, l.Homeward, host))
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
func (l *link) onHost() (netlink.Link, error) {
	for _, name := range []string{l.Homeward, l.Outward} {
		if found, err := netlink.LinkByName(name); err == nil {
			return found, nil
		}
	}
	all, err := netlink.LinkList()
	all = slices.DeleteFunc(all, func(candidate netlink.Link) bool { return !l.resembles(candidate) })
	if len(all) == 1 {
		return all[0], nil
	}
	return nil, cmp.Or(err, errGone)
}

// restore gives an interface on the host the names, address, MTU and state that it had, as far as it can.
func (l *link) restore(found netlink.Link) (err error) {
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
		_ = netlink.LinkDelAltName(found, l.Name) // udev may have given it its own name as an alternative, which blocks the change
		err = errors.Join(err, netlink.LinkSetName(found, l.Name))
	}
	for _, name := range l.AltNames {
		if addErr := netlink.LinkAddAltName(found, name); !errors.Is(addErr, unix.EEXIST) { // udev may have been quicker
			err = errors.Join(err, addErr)
		}
	}
	if l.Up {
		err = errors.Join(err, netlink.LinkSetUp(found))
	}
	return err
}
