package plan_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// A world is a model of hosts and of the clusters on them. The end-to-end test has the real ones.
type world struct {
	Hosts    map[string]*host
	Clusters map[string]*cluster // by store
	// Made counts the clusters and members that there have been, to name the next.
	Made uint64
	// Day is how many have passed.
	Day int
	// VirtualIPOwner is a device that has the virtual IP, and is no host.
	VirtualIPOwner string
	// Backups are in the order in which they were made.
	Backups []*kept
	// Unreached are the Nodes that fail the check of the pod network.
	Unreached []string
}

type kept struct {
	plan.Kept
	Cluster *cluster
}

func (w *world) now() time.Time { return time.Date(2027, 1, 1+w.Day, 0, 0, 0, 0, time.UTC) }

type host struct {
	facts.Host
	// Seat is the etcd member whose data it has, and Store the cluster that this is of.
	Seat  uint64
	Store string
	// Progress is that of its etcd. Aside names the stores of which it has set data aside.
	Progress uint64
	Aside    []string
	// Kubelet is the version that runs, Kubeadm one that was fetched, and Unpacked a backup's id.
	Kubelet, Kubeadm, Unpacked string
	// Loaded is when the certificates expire that its control plane has read.
	Loaded time.Time
	// Security is what its API server runs with.
	Security render.Security
	// MovedCNIFiles are those that a takeover has moved away.
	MovedCNIFiles []string
}

type cluster struct {
	facts.Cluster
	CA string
	// Objects stand for what users have stored.
	Objects []string
	// Cordoned are the Nodes that a person has closed. Held are those whose pods a budget keeps.
	Cordoned, Held []string
	// Joined says that some host has got as far as that, so the cluster may hold what users value.
	Joined bool
	// Locked says that it has no object that gives admin.conf its rights.
	Locked bool
	// PlainSecrets and EncryptedSecrets say which kinds it stores.
	PlainSecrets, EncryptedSecrets bool
}

// host makes m1 at 10.0.0.11 and w1 at 10.0.0.21 when they are first named.
func (w *world) host(name string) *host {
	if w.Hosts[name] == nil {
		address := netip.AddrFrom4([4]byte{10, 0, 0, map[byte]byte{'m': 10, 'w': 20}[name[0]] + name[1] - '0'})
		w.Hosts[name] = &host{Host: facts.Host{
			Identity: name, System: "Debian", Family: facts.Debian, Arch: "amd64", Systemd: true, CgroupV2: true, CPUs: 4, MemoryMiB: 8000,
			Missing: []string{facts.Keepalived}, Routed4: []string{"eth0"}, Addresses: []facts.Address{{Interface: "eth0", Prefix: netip.PrefixFrom(address, 24)}},
			Installed: map[supply.Component]string{}, Digests: map[string]string{},
		}}
	}
	return w.Hosts[name]
}

func clone[T any](value *T) *T {
	var copied T
	if text, err := json.Marshal(value); err != nil || json.Unmarshal(text, &copied) != nil {
		panic(fmt.Sprintf("cannot copy a %T", value))
	}
	return &copied
}

func (h *host) running() bool {
	return !h.Silent && h.Runs(facts.Kubelet) && h.Runs(facts.Containerd) && h.KubeletConf
}

func (h *host) sign(name string, expires time.Time) {
	h.Certificates = append(slices.DeleteFunc(h.Certificates, func(c facts.Certificate) bool { return c.Name == name }), facts.Certificate{Name: name, Expires: expires, CA: name == "ca"})
	slices.SortFunc(h.Certificates, func(a, b facts.Certificate) int {
		return cmp.Or(a.Expires.Compare(b.Expires), cmp.Compare(a.Name, b.Name))
	})
}

func (h *host) expires(name string) time.Time {
	c, _ := h.First(func(c facts.Certificate) bool { return c.Name == name })
	return c.Expires
}

func (w *world) ready(h *host) bool {
	return h.running() && h.expires(facts.KubeletCertificate).After(w.now())
}

func (w *world) runsEtcd(h *host) bool {
	c := w.Clusters[h.Store]
	return c != nil && h.running() && h.Loaded.After(w.now()) && h.Manifests && h.EtcdData && slices.ContainsFunc(c.Members, func(m facts.Member) bool { return m.ID == h.Seat && !m.Learner })
}

func (w *world) quorum(store string) bool {
	up := 0
	for _, h := range w.Hosts {
		if h.Store == store && w.runsEtcd(h) {
			up++
		}
	}
	return w.Clusters[store] != nil && up > facts.Voters(w.Clusters[store].Members)/2
}

func (w *world) live() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.Clusters)), func(store string) bool { return !w.quorum(store) })
}

// look returns what an apply would learn, and the cluster that it would work on.
func (w *world) look(pool *berth.Pool) (*facts.Pool, string) {
	seen, store, fresh := &facts.Pool{Hosts: map[string]*facts.Host{}, VirtualIPOwner: w.VirtualIPOwner, Now: w.now()}, "", true
	for _, m := range pool.Spec.Machines {
		h := w.host(m.Host)
		seen.Hosts[m.Name] = w.report(h)
		fresh = fresh && seen.Hosts[m.Name].Membership == nil
		if c := w.Clusters[h.Store]; seen.Hosts[m.Name].Serves() && (seen.Cluster == nil || len(c.Members) > len(seen.Cluster.Members)) {
			seen.Cluster, store = clone(&c.Cluster), h.Store
			seen.Cluster.Via = m.Name
		}
	}
	if seen.Cluster == nil {
		seen.EndpointAnswers = fresh && len(w.live()) > 0
		return seen, ""
	}
	for name, record := range seen.Cluster.Records {
		if seen.Hosts[name] == nil && !seen.Restoring() {
			seen.Hosts[name] = w.report(w.host(record.Spec.Host))
		}
	}
	for name, node := range seen.Cluster.Nodes {
		node.Ready = slices.ContainsFunc(slices.Collect(maps.Values(w.Hosts)), func(h *host) bool {
			return h.Membership != nil && h.Membership.Machine == name && w.ready(h)
		})
		seen.Cluster.Nodes[name] = node
	}
	return seen, store
}

func (w *world) report(h *host) *facts.Host {
	if h.Unreachable != "" {
		return &facts.Host{Unreachable: h.Unreachable, Silent: h.Silent}
	}
	told := clone(&h.Host)
	switch {
	case h.Membership == nil || !h.Membership.Master:
	case !w.runsEtcd(h):
		told.Serving = &facts.Serving{Trouble: "its etcd does not answer"}
	case !w.quorum(h.Store):
		told.Serving = &facts.Serving{Members: slices.Clone(w.Clusters[h.Store].Members), Progress: h.Progress, Trouble: "its etcd has no quorum"}
	case w.Clusters[h.Store].Locked:
		told.Serving = &facts.Serving{Members: slices.Clone(w.Clusters[h.Store].Members), Quorum: true, Trouble: "its API server gives admin.conf no rights"}
	default:
		told.Serving = &facts.Serving{Members: slices.Clone(w.Clusters[h.Store].Members), Quorum: true}
	}
	return told
}

// outcome is the state without the names that depend on how many tries it took.
func (w *world) outcome() string {
	state, live := clone(w), w.live()
	for _, h := range state.Hosts {
		h.Seat, h.Store, h.Aside, h.SetAside = 0, "", nil, false
		h.dropVirtualIP() // a renewal that is run again moves it again
		h.CA = fmt.Sprint(slices.ContainsFunc(live, func(store string) bool { return w.Clusters[store].CA == h.CA }))
		slices.Sort(h.Active)
		slices.Sort(h.Images)
	}
	clusters := map[string]*cluster{}
	for i, store := range live {
		c := state.Clusters[store]
		c.CA = ""
		for j := range c.Members {
			c.Members[j].ID = 0
		}
		slices.SortFunc(c.Members, func(a, b facts.Member) int { return slices.Compare(a.PeerURLs, b.PeerURLs) })
		for _, record := range c.Records {
			if record.Status.EtcdMember != nil {
				record.Status.EtcdMember.ID = ""
			}
		}
		clusters[fmt.Sprint(i)] = c
	}
	state.Clusters, state.Made, state.Backups = clusters, 0, nil
	text, _ := json.MarshalIndent(state, "", " ")
	return string(text)
}

func with(list []string, items ...string) []string { return append(without(list, items...), items...) }

func without(list []string, items ...string) []string {
	return append([]string(nil), slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(items, item) })...)
}
