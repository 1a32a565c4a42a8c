package cctl

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	sshprovider "github.com/berth-dev/berth/api/sshprovider/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

// masterTaint is the key with which Kubernetes kept pods off masters until 1.25.
const masterTaint = "node-role.kubernetes.io/master"

func (im *importer) carryMachines() error {
	hosts := map[string]sshprovider.ProvisionedMachineSpec{}
	for _, host := range im.state.ProvisionedMachines.Items {
		if _, repeated := hosts[host.Name]; repeated {
			return fmt.Errorf("it has two ProvisionedMachines named %q; keep one of them", host.Name)
		}
		hosts[host.Name] = host.Spec
	}
	unbound := maps.Clone(hosts)
	for i := range im.state.Machines.Items {
		m := &im.state.Machines.Items[i]
		name := cmp.Or(m.Spec.ProviderConfig.Value.ProvisionedMachineName, m.Metadata.Name)
		host := hosts[name]
		delete(unbound, name)
		if status := m.Status.ProviderStatus; host.SSHConfig == nil {
			host = sshprovider.ProvisionedMachineSpec{SSHConfig: status.SSHConfig, VIPNetworkInterface: status.VIPNetworkInterface}
		}
		if host.SSHConfig == nil || host.SSHConfig.Host == "" {
			im.drop("Machine "+m.Metadata.Name, "the state does not say how to reach it; add it to machines yourself")
			continue
		}
		im.Pool.Spec.Machines = append(im.Pool.Spec.Machines, im.convertMachine(m, host))
	}
	for _, name := range slices.Sorted(maps.Keys(unbound)) {
		im.drop("ProvisionedMachine "+name, "no Machine is bound to it, so it was not in the cluster")
	}
	im.carryCredentials()
	im.shareLogin()
	im.omitDefaultNames()
	im.noteMachines()
	im.dropVersions()
	return nil
}

func (im *importer) convertMachine(from *machine, host sshprovider.ProvisionedMachineSpec) berth.Machine {
	ssh := host.SSHConfig
	ssh.Default()
	m := berth.Machine{
		Host: ssh.Host,
		Name: strings.ToLower(from.Metadata.Name),
		// A port out of range stays so, for the pool file's check to name.
		Login:    berth.Login{Port: int32(max(-1, min(ssh.Port, math.MaxInt32))), CredentialSecret: ssh.CredentialSecret.Name},
		HostKeys: slices.DeleteFunc(slices.Clone(ssh.PublicKeys), func(key string) bool { return key == "" }),
		Labels:   from.Spec.Metadata.Labels,
	}
	master, node := im.rolesOf(from)
	// Under cctl, a master ran pods unless a taint said otherwise.
	node = node || master
	for _, taint := range from.Spec.Taints {
		taint = corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: spelled(taint.Effect)}
		if master && taint.Key == masterTaint && taint.Effect == corev1.TaintEffectNoSchedule {
			node = false
			im.drop(fmt.Sprintf("taint %s of %s", taint.ToString(), m.Host), "the role Master alone keeps pods off, with the key node-role.kubernetes.io/control-plane; change the tolerations that name the old key")
			continue
		}
		m.Taints = append(m.Taints, taint)
	}
	if master {
		m.Roles = append(m.Roles, berth.RoleMaster)
	}
	if node {
		m.Roles = append(m.Roles, berth.RoleNode)
	}
	// cctl gave every machine an interface, used or not.
	if master && im.Pool.Spec.VirtualIP != nil {
		m.VIPNetworkInterface = host.VIPNetworkInterface
	}
	// An upgrade left this annotation behind, empty.
	delete(from.Metadata.Annotations, "instance-status")
	if len(from.Spec.Metadata.Annotations)+len(from.Metadata.Annotations) > 0 {
		im.drop("annotations of "+m.Host, "a pool gives a Node labels and taints only")
	}
	if len(from.Metadata.Labels) > 0 {
		im.drop("metadata.labels of "+m.Host, "they were the Machine's, and only spec.metadata.labels are for its Node")
	}
	return m
}

// rolesOf goes by the Machine's own roles, as ssh-provider did, and by their copy only if there are none.
func (im *importer) rolesOf(m *machine) (master, node bool) {
	roles := m.Spec.Roles
	if len(roles) == 0 {
		roles = m.Spec.ProviderConfig.Value.Roles
	}
	for _, role := range roles {
		switch {
		case strings.EqualFold(string(role), string(sshprovider.MasterRole)):
			master = true
		case strings.EqualFold(string(role), string(sshprovider.NodeRole)):
			node = true
		default:
			im.drop(fmt.Sprintf("role %s of %s", role, m.Metadata.Name), "the roles are Master and Node")
		}
	}
	return master, node
}

// spelled returns an effect in its proper letter case.
func spelled(effect corev1.TaintEffect) corev1.TaintEffect {
	for _, known := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute} {
		if strings.EqualFold(string(effect), string(known)) {
			return known
		}
	}
	return effect
}

// shareLogin moves what all machines have in common to spec.ssh.
func (im *importer) shareLogin() {
	spec := &im.Pool.Spec
	spec.SSH.Port = poolfile.Hoist(spec.Machines, func(m *berth.Machine) *int32 { return &m.Port })
	spec.SSH.CredentialSecret = poolfile.Hoist(spec.Machines, func(m *berth.Machine) *string { return &m.CredentialSecret })
}

// omitDefaultNames keeps the name of each Node. The default is the host, unless the machine has a port
// of its own. An IPv6 address is no name for a Node, so there the default has to do.
func (im *importer) omitDefaultNames() {
	for i := range im.Pool.Spec.Machines {
		if m := &im.Pool.Spec.Machines[i]; strings.EqualFold(m.Name, m.Host) && (m.Port == 0 || strings.Contains(m.Host, ":")) {
			m.Name = ""
		}
	}
}

// noteMachines says once what holds for several machines.
func (im *importer) noteMachines() {
	var schedulable, pinned, unpinned []string
	for _, m := range im.Pool.Spec.Machines {
		if m.Has(berth.RoleMaster) && m.Has(berth.RoleNode) {
			schedulable = append(schedulable, m.Host)
		}
		if len(m.HostKeys) > 0 {
			pinned = append(pinned, m.Host)
		} else {
			unpinned = append(unpinned, m.Host)
		}
	}
	if len(schedulable) > 0 {
		im.check("roles of "+listed(schedulable), "cctl's control-plane nodes ran pods, so these are Master and Node, with any taints they had; take out Node to keep pods off")
	}
	if len(pinned) > 0 {
		im.check("hostKeys of "+listed(pinned), "a host that is installed anew gets new keys, and is refused until these are replaced")
	}
	if len(unpinned) > 0 {
		im.check("hostKeys of "+listed(unpinned), "there are none, and cctl accepted any key; Berth goes by known_hosts, and asks about a host that is not there")
	}
}

func (im *importer) dropVersions() {
	var components []string
	found := map[string][]string{}
	for _, m := range im.state.Machines.Items {
		v := cmp.Or(m.Spec.ProviderConfig.Value.ComponentVersions, &sshprovider.MachineComponentVersions{})
		for _, c := range [][2]string{
			{"Kubernetes", v.KubernetesVersion}, {"etcd", v.EtcdVersion}, {"CNI", v.CNIVersion}, {"flannel", v.FlannelVersion},
			{"keepalived", v.KeepalivedVersion}, {"nodeadm", v.NodeadmVersion}, {"etcdadm", v.EtcdadmVersion},
		} {
			if name, version := c[0], strings.TrimPrefix(c[1], "v"); version != "" {
				if found[name] == nil {
					components = append(components, name)
				}
				found[name] = append(found[name], version)
			}
		}
	}
	for i, name := range components {
		components[i] = name + " " + strings.Join(sortedSet(found[name]), " and ")
	}
	if len(components) > 0 {
		im.drop("versions", "Berth installs Kubernetes 1.34 or later, with components to match, in place of %s", strings.Join(components, ", "))
	}
}
