//go:build linux

package hardware

import (
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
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

// networkInUse looks at the interfaces under a place. The node's address may be on one, or on a bond, a
// bridge, a VLAN or a virtual function above it, or on another interface and routed through it.
func (s *scan) networkInUse(outer string) string {
	for _, i := range s.interfaces() {
		if !within(i.place, outer) {
			continue
		}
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
	return "", nil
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
