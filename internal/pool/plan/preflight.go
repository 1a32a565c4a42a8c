package plan

import (
	"cmp"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

const (
	// kubeadm's own limits for a master.
	leastCPUs, leastMemoryMiB = 2, 1700
	// kubeadm dates certificates five minutes back, and a host further behind refuses them.
	greatestSkew = 2 * time.Minute
)

var trustTools = map[facts.Family]string{facts.Debian: "update-ca-certificates", facts.RHEL: "update-ca-trust"}

// modulePackages have what cloud images leave out of the kernel. They must match the one that runs.
var modulePackages = map[facts.Family]string{
	facts.Debian: "them for the kernel that runs, on Ubuntu with linux-modules-extra-$(uname -r)",
	facts.RHEL:   "kernel-modules-extra-$(uname -r)",
}

func (p *planner) preflight() {
	for _, m := range p.absent {
		if _, recorded := p.cluster.Records[m.Name]; recorded {
			advice := ""
			if m.host.Silent {
				advice = ". If it is gone for good, remove it from the file"
			}
			p.warn(m.Name, "it is left out: %s%s", m.host.Unreachable, advice)
			p.Absent = append(p.Absent, m.Name)
		} else if p.Restoring != "" {
			p.leaveOut([]*machine{m})
		} else if !slices.ContainsFunc(p.machines, p.isStoppedMaster) { // once they run, its record may be found
			p.refuse(m.Name, "%s", m.host.Unreachable)
		}
	}
	for i, m := range p.machines {
		p.checkSystem(m)
		for _, problem := range p.Pool.ContainerdProblems(m.Node) {
			p.refuse(m.Name, "%s", problem)
		}
		if m.host.Membership == nil {
			p.checkNewcomer(m)
		} else {
			p.checkMembership(m)
		}
		if twins := only(p.machines[:i], func(other *machine) bool { return other.host.Identity == m.host.Identity }); len(twins) > 0 {
			p.refuse(m.Name, "it is the same host as %s", names(twins))
		} else if twins := only(p.machines[:i], func(other *machine) bool { return other.Address == m.Address }); len(twins) > 0 && m.Address != "" {
			p.refuse(m.Name, "it has the address %s, as %s has; set the address of each", m.Address, names(twins))
		}
	}
	p.checkOneCluster()
	p.checkVirtualIP()
}

// checkSettings holds the file to the version that the cluster runs, which the file need not name.
func (p *planner) checkSettings() {
	problems, _ := errors.AsType[poolfile.Problems](p.Pool.File.Validate(p.Pool.Versions.Kubernetes))
	for _, problem := range problems {
		p.refuse("", "%s", problem)
	}
}

func (p *planner) checkSystem(m *machine) {
	h := m.host
	if h.Family == "" {
		p.refuse(m.Name, "it runs %s; the Debian and RHEL families are supported", h.System)
	}
	if !slices.Contains(supply.Architectures, h.Arch) {
		p.refuse(m.Name, "it is %s; amd64 and arm64 are supported", h.Arch)
	}
	if !h.Systemd {
		p.refuse(m.Name, "it does not run systemd")
	}
	needed := facts.Tools
	if len(p.Pool.Spec.TrustedCAs) > 0 {
		needed = append(slices.Clone(needed), trustTools[h.Family])
	}
	if lacking := slices.DeleteFunc(slices.Clone(h.Missing), func(tool string) bool { return !slices.Contains(needed, tool) }); len(lacking) > 0 {
		p.refuse(m.Name, "install what it lacks: %s", strings.Join(lacking, ", "))
	}
}

// checkNewcomer does early, and for all hosts, what kubeadm would do late and for one.
func (p *planner) checkNewcomer(m *machine) {
	h := m.host
	if h.HasKubernetes() {
		p.refuse(m.Name, "it has files of a cluster that Berth did not build, in /etc/kubernetes or /var/lib/etcd. "+checkTheHost)
		return
	}
	check := func(name string, failed bool, format string, args ...any) {
		if failed && !p.Pool.Ignores(name) {
			p.refuse(m.Name, format+" (check "+name+")", args...)
		}
	}
	ports := []int{10250}
	if m.Master() {
		check("NumCPU", h.CPUs < leastCPUs, "it has %d CPU, and a control-plane node needs %d", h.CPUs, leastCPUs)
		check("Mem", h.MemoryMiB < leastMemoryMiB, "it has %d MiB of memory, and a control-plane node needs %d", h.MemoryMiB, leastMemoryMiB)
		ports = append(ports, p.Pool.APIPort, 2379, 2380, 10257, 10259)
	}
	for _, port := range ports {
		check("Port-"+strconv.Itoa(port), slices.Contains(h.Listening, port), "something listens on its port %d", port)
	}
	p.checkCgroups(m)
	if masters := only(p.machines, (*machine).Master); len(masters) > 0 {
		skew := (h.Skew - masters[0].host.Skew).Abs()
		check("Clock", skew > greatestSkew, "its clock is %s from that of %s; synchronise them", skew, masters[0].Name)
	}
	check("DefaultRoute", m.Address != "" && len(h.Routed(p.Pool.IPv6())) == 0,
		"it has no default route, without which it cannot reach a Service's address; add one, even if it leads nowhere")
	if p.Pool.IPv6() {
		for _, name := range h.Routed6 {
			check("AcceptRA", slices.Contains(h.Advertised, name), "forwarding would make it drop the route that it is advertised on %s; set that interface's accept_ra to 2", name)
		}
	}
	address, _ := netip.ParseAddr(m.Address)
	for _, network := range []string{p.Pool.Spec.Network.Pods, p.Pool.Spec.Network.Services} {
		if prefix, _ := netip.ParsePrefix(network); prefix.Contains(address) {
			p.refuse(m.Name, "its address is inside the cluster's own network %s; choose another in spec.network", network)
		}
	}
	if p.Pool.RunsKeepalived(m.Node) && h.Runs(facts.Keepalived) {
		p.refuse(m.Name, "keepalived runs there for something else; stop it, or use loadBalancer in place of virtualIP")
	}
	if virtual := poolfile.VirtualIP(p.Pool.Spec); h.Holds(virtual) && !h.Runs(facts.Keepalived) {
		p.refuse(m.Name, "it has the virtual IP %s as an address of its own; choose a free one", virtual)
	}
	p.checkModules(m)
	p.checkFirewall(m)
}

func (p *planner) checkModules(m *machine) {
	lacking := slices.DeleteFunc(p.Pool.NeededModules(), func(module string) bool { return !slices.Contains(m.host.MissingModules, module) })
	if len(lacking) > 0 && !p.Pool.Ignores("KernelModules") {
		p.refuse(m.Name, "its kernel lacks the modules %s; install %s (check KernelModules)", strings.Join(lacking, ", "), modulePackages[m.host.Family])
	}
}

func (p *planner) checkCgroups(m *machine) {
	if minor(m.Versions.Kubernetes) >= 35 && !m.host.CgroupV2 && (!p.Pool.AllowsCgroupV1(m.Node) || !p.Pool.Ignores("SystemVerification")) {
		p.refuse(m.Name, "it has cgroup v1, on which Kubernetes %s does not start; boot it with systemd.unified_cgroup_hierarchy=1", m.Versions.Kubernetes)
	}
}

func (p *planner) checkMembership(m *machine) {
	has := m.host.Membership
	if !p.checkPool(m) {
		return
	}
	if has.Machine != m.Name && m.host.Entered() {
		p.refuse(m.Name, "it is in the cluster as %s, and a Node cannot be renamed; set its name to that, or remove it and add it again", has.Machine)
	}
	// A single master's address is not known while it cannot be reached. A cluster that was never
	// finished may start again at another.
	if has.Endpoint != p.Pool.Endpoint && !strings.HasPrefix(p.Pool.Endpoint, ":") && m.host.Entered() {
		p.refuse(m.Name, "its cluster is at %s, and the file says %s. The API's address cannot change, so check that and the machine's host in the file", has.Endpoint, p.Pool.Endpoint)
	}
	if has.State != facts.Joined {
		return
	}
	if has.Master != m.Master() {
		p.refuse(m.Name, "a machine cannot gain or lose the role Master in place; remove it from the file, apply, and add it again")
	}
	if has.Address != m.Address {
		p.refuse(m.Name, "it joined with the address %s; to change that, remove it from the file, apply, and add it again", has.Address)
	}
	if has.Master && has.APIPort != p.Pool.APIPort && has.Endpoint == p.Pool.Endpoint {
		p.refuse(m.Name, "its API server is on port %d, and secure-port cannot change on a running cluster", has.APIPort)
	}
	p.checkNetworks(m.Name, has.Settings)
}

// checkNetworks compares the settings that cannot change with those that a cluster was built with.
func (p *planner) checkNetworks(machine string, built map[string]string) {
	for _, name := range p.differences(built) {
		if strings.HasPrefix(name, "network.") {
			p.refuse(machine, "spec.%s was %s when the cluster was built, and that cannot change", name, cmp.Or(built[name], "unset"))
		}
	}
}

// differences names the pool's settings that the file has otherwise. It leaves out those of single nodes.
func (p *planner) differences(has map[string]string) []string {
	return slices.DeleteFunc(differences(has, p.settings), func(name string) bool { return slices.Contains(render.NodeSettings, name) })
}

func differences(has, wanted map[string]string) []string {
	all := maps.Clone(wanted)
	maps.Copy(all, has)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return has[name] == wanted[name] })
}
