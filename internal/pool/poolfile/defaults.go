package poolfile

import (
	"cmp"
	"net"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

var (
	roles   = []berth.Role{berth.RoleMaster, berth.RoleNode}
	plugins = []berth.NetworkPlugin{berth.NetworkFlannel, berth.NetworkNone}
	effects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}

	patchTypes   = []berth.PatchType{berth.PatchStrategic, berth.PatchMerge, berth.PatchJSON}
	patchTargets = []berth.PatchTarget{
		berth.PatchEtcd, berth.PatchAPIServer, berth.PatchControllerManager, berth.PatchScheduler, berth.PatchKubelet, berth.PatchCoreDNS,
	}

	defaultIPv4 = berth.Network{Pods: "10.244.0.0/16", Services: "10.96.0.0/12"}
	defaultIPv6 = berth.Network{Pods: "fd00:10:244::/56", Services: "fd00:10:96::/112"}
)

// respell gives one spelling to values that have several, so that they can be compared with what hosts report.
// It leaves alone what it does not understand.
func respell(spec *berth.PoolSpec) {
	for i := range spec.Machines {
		m := &spec.Machines[i]
		m.Name, m.Address = strings.ToLower(m.Name), respellAddress(m.Address)
		for i := range m.Roles {
			m.Roles[i] = respellChoice(m.Roles[i], roles)
		}
		for i := range m.Taints {
			m.Taints[i].Effect = respellChoice(m.Taints[i].Effect, effects)
		}
		for i := range m.HostKeys {
			if line, ok := parseHostKey(m.HostKeys[i]); ok {
				m.HostKeys[i] = line
			}
		}
	}
	for _, group := range spec.MachineGroups {
		for i := range group.Machines {
			group.Machines[i] = strings.ToLower(group.Machines[i])
		}
		for i := range group.Roles {
			group.Roles[i] = respellChoice(group.Roles[i], roles)
		}
	}
	for _, c := range controlPlane(spec) {
		for i := range c.volumes {
			volume := &c.volumes[i]
			volume.HostPath, volume.MountPath = respellPath(volume.HostPath), respellPath(volume.MountPath)
			volume.PathType = respellChoice(volume.PathType, pathTypes)
		}
	}
	for i := range spec.Kubeadm.Patches {
		patch := &spec.Kubeadm.Patches[i]
		patch.Target, patch.Type = respellChoice(patch.Target, patchTargets), respellChoice(patch.Type, patchTypes)
	}
	if spec.VirtualIP != nil {
		spec.VirtualIP.Address = respellAddress(spec.VirtualIP.Address)
	}
	network := &spec.Network
	network.Plugin, network.Domain = respellChoice(network.Plugin, plugins), respellName(network.Domain)
	for _, text := range []*string{&network.Pods, &network.Services} {
		if prefix, err := netip.ParsePrefix(*text); err == nil {
			*text = prefix.String()
		}
	}
	for i, name := range spec.Certificates.ExtraNames {
		spec.Certificates.ExtraNames[i] = respellName(name)
	}
	for _, r := range releases(&spec.Versions) {
		if len(*r.version) > 1 {
			*r.version = strings.TrimPrefix(strings.TrimPrefix(*r.version, "v"), "V")
		}
	}
	spec.ImageRepository = strings.TrimSuffix(spec.ImageRepository, "/")
}

func respellChoice[T ~string](value T, choices []T) T {
	if i := slices.IndexFunc(choices, func(choice T) bool { return strings.EqualFold(string(choice), string(value)) }); i >= 0 {
		return choices[i]
	}
	return value
}

// respellPath takes out needless slashes and dots. Where .. leads depends on the host's links, so it is left in.
func respellPath(name string) string {
	if !path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") {
		return name
	}
	return path.Clean(name)
}

func respellAddress(text string) string {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().String()
	}
	return text
}

// respellName is for a DNS name or an address.
func respellName(name string) string {
	return respellAddress(strings.ToLower(strings.TrimSuffix(name, ".")))
}

// setDefaults fills in all but the machines' logins. It copes with values that are not valid.
func setDefaults(pool *berth.Pool) {
	spec := &pool.Spec
	pool.Name = cmp.Or(strings.ToLower(pool.Name), "berth")
	for i := range spec.Machines {
		if m := &spec.Machines[i]; m.Name == "" {
			m.Name = nodeName(m.Host, m.Port)
		}
	}

	network, defaults := &spec.Network, defaultIPv4
	family := cmp.Or(network.Pods, network.Services)
	if vip := spec.VirtualIP; vip != nil {
		family = cmp.Or(family, vip.Address)
		if address, err := netip.ParseAddr(vip.Address); err == nil && vip.RouterID == 0 {
			vip.RouterID = cmp.Or(int32(address.As16()[15]), 255)
		}
	}
	if strings.Count(family, ":") > 1 {
		defaults = defaultIPv6
	}
	network.Pods, network.Services = cmp.Or(network.Pods, defaults.Pods), cmp.Or(network.Services, defaults.Services)
	network.Domain = cmp.Or(network.Domain, "cluster.local")
	network.Plugin = cmp.Or(network.Plugin, berth.NetworkFlannel)

	if host, port, ok := splitEndpoint(spec.LoadBalancer); ok {
		spec.LoadBalancer = net.JoinHostPort(host, strconv.Itoa(cmp.Or(port, APIPort(spec))))
	}

	setModes(spec.Files)
	for _, group := range spec.MachineGroups {
		setModes(group.Files)
	}
	for i := range spec.Kubeadm.Patches {
		spec.Kubeadm.Patches[i].Type = cmp.Or(spec.Kubeadm.Patches[i].Type, berth.PatchStrategic)
	}
	for _, c := range controlPlane(spec) {
		for i := range c.volumes {
			c.volumes[i].MountPath = cmp.Or(c.volumes[i].MountPath, c.volumes[i].HostPath)
		}
	}
}

// maxName is the length of a label's value. A Node's name is also its label kubernetes.io/hostname.
const maxName = 63

var (
	notInName = regexp.MustCompile(`[^a-z0-9.-]`)
	looseDot  = regexp.MustCompile(`[.-]*\.[.-]*`)
)

func nodeName(host string, port int32) string {
	var suffix string
	if port != 0 {
		suffix = "-" + strconv.Itoa(int(port))
	}
	name := strings.Trim(looseDot.ReplaceAllString(notInName.ReplaceAllString(respellName(host), "-"), "."), ".-")
	if room := maxName - len(suffix); len(name) > room {
		name, _, _ = strings.Cut(name, ".")
		name = strings.TrimRight(name[:min(len(name), room)], "-")
	}
	return cmp.Or(name, "host") + suffix
}
