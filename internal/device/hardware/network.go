//go:build linux

package hardware

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
	"k8s.io/client-go/util/retry"
)

// A netInterface is one in the host's network namespace.
type netInterface struct{ name, place string }

func (t tree) allInterfaces() (interfaces []netInterface) {
	for name, place := range t.links("class/net") {
		interfaces = append(interfaces, netInterface{name, place})
	}
	slices.SortFunc(interfaces, func(a, b netInterface) int { return byNumber(a.name, b.name) })
	return interfaces
}

func (s *scan) interfacesUnder(outer string) (under []netInterface) {
	for _, i := range s.interfaces() {
		if within(i.place, outer) {
			under = append(under, i)
		}
	}
	return under
}

// networkInUse looks at the interfaces under a place. The node's address may be on one, or on a bond, a
// bridge, a VLAN or a virtual function above it, or on another interface and routed through it.
func (s *scan) networkInUse(outer string) string {
	for _, i := range s.interfacesUnder(outer) {
		if use, err := s.interfaceInUse(i); err != nil {
			return fmt.Sprintf("%s may be in use: %v", i.name, err)
		} else if use != "" {
			return i.name + " " + use
		}
	}
	return ""
}

func (s *scan) interfaceInUse(i netInterface) (string, error) {
	for _, name := range s.entries(i.place) {
		if upper, found := strings.CutPrefix(name, "upper_"); found {
			return "carries " + upper, nil
		}
	}
	if s.number(path.Join(i.place, "device"), "sriov_numvfs") > 0 {
		return "carries virtual functions, which a rule can match instead", nil
	}
	link, err := netlink.LinkByName(i.name)
	if err != nil {
		return "", err
	}
	switch attributes := link.Attrs(); {
	case attributes.Flags&net.FlagLoopback != 0:
		return "is the host's loopback", nil
	case attributes.MasterIndex != 0:
		return "is a port of a bridge or a bond", nil
	case attributes.NetNsID >= 0:
		return "leads into another network namespace, as that of a pod does", nil
	}
	addresses, err := s.addresses()
	if address, found := addresses[link.Attrs().Index]; found || err != nil {
		return "has the host's address " + address, err
	}
	routes, err := s.routes()
	if route, found := routes[link.Attrs().Index]; found || err != nil {
		return "carries the host's route to " + route, err
	}
	return s.remembered(i.place, func() string {
		if guests, err := s.guests(); err != nil {
			return onlyRoot
		} else if kind := guests[link.Attrs().Index]; kind != "" {
			return "carries a " + kind + " interface in another network namespace"
		}
		return ""
	}), nil
}

// readGuests returns the kind of an interface that a pod has on top of one of the host's, by the latter's
// index. Nothing on the host's side shows those.
func (s *scan) readGuests() (map[int]string, error) {
	host, err := netns.Get()
	if err != nil {
		return nil, err
	}
	defer host.Close()
	folder, _ := securejoin.SecureJoin(s.root, "/var/run/netns") // without it there are none
	files, _ := os.ReadDir(folder)
	guests := map[int]string{}
	for _, file := range files {
		// Any other error is that of a namespace which is coming or going.
		if err := addGuests(guests, filepath.Join(folder, file.Name()), host); errors.Is(err, os.ErrPermission) {
			return nil, err
		}
	}
	return guests, nil
}

func addGuests(guests map[int]string, file string, host netns.NsHandle) error {
	namespace, err := netns.GetFromPath(file)
	if err != nil {
		return err
	}
	defer namespace.Close()
	pod, err := netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE)
	if err != nil && os.Geteuid() != 0 {
		return os.ErrPermission // the library keeps only the text of the cause
	} else if err != nil {
		return err
	}
	defer pod.Close()
	links, err := pod.LinkList()
	hostID, idErr := pod.GetNetNsIdByFd(int(host))
	for _, link := range links {
		if at := link.Attrs(); at.ParentIndex != 0 && at.NetNsID >= 0 && at.NetNsID == hostID {
			guests[at.ParentIndex] = link.Type()
		}
	}
	return errors.Join(err, idErr)
}

// selfMade reports whether every interface that is up gets such an address or route.
func selfMade(ip net.IP) bool {
	return ip.To4() == nil && (ip.IsLinkLocalUnicast() || ip.IsMulticast())
}

// steadily repeats a listing that the kernel says has changed meanwhile.
func steadily(list func() error) error {
	return retry.OnError(retry.DefaultRetry, func(err error) bool { return errors.Is(err, netlink.ErrDumpInterrupted) }, list)
}

// readAddresses returns one of each interface that has any, by its index.
func readAddresses() (map[int]string, error) {
	first := map[int]string{}
	return first, steadily(func() error {
		addresses, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
		for _, address := range slices.Backward(addresses) {
			if !selfMade(address.IP) {
				first[address.LinkIndex] = address.IP.String()
			}
		}
		return err
	})
}

// readRoutes returns a destination of each interface that has any in any table, by its index.
func readRoutes() (map[int]string, error) {
	some := map[int]string{}
	return some, steadily(func() error {
		return netlink.RouteListFilteredIter(netlink.FAMILY_ALL, &netlink.Route{Table: unix.RT_TABLE_UNSPEC}, netlink.RT_FILTER_TABLE, func(route netlink.Route) bool {
			if route.Dst != nil && !selfMade(route.Dst.IP) {
				some[route.LinkIndex] = route.Dst.String()
				for _, hop := range route.MultiPath {
					some[hop.LinkIndex] = route.Dst.String()
				}
			}
			return true
		})
	})
}
