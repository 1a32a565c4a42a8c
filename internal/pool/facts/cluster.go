package facts

import (
	"maps"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// A Cluster is what one master said of the whole.
type Cluster struct {
	// Via is that master.
	Via     string
	Members []Member
	Nodes   map[string]Node
	// Records is nil if the cluster does not serve their kind.
	Records map[string]berth.ProvisionedMachine
	// Flannel is zero unless an apply has installed it.
	Flannel Flannel
	// NetworkPolicy is zero unless an apply has installed kube-network-policies.
	NetworkPolicy NetworkPolicy
	CoreDNS       CoreDNS
	// NetworkCheckLeftover says that a check of the pod network was cut off before it had deleted its objects.
	NetworkCheckLeftover bool
	// Manifests has, in sorted order, the digest of each file of spec.manifests that has been applied.
	Manifests []string
	// KubeProxy is the version of kubeadm's add-on, if that is there.
	KubeProxy string
	// BerthImage is empty unless Berth's installation has run to its end.
	BerthImage string
	// BerthClientName is the name of the client certificate that Berth's webhooks require, if any.
	BerthClientName string
	// SecretsToRewrite says that encryption was turned on, and Secrets from before may be in plain text.
	SecretsToRewrite bool
}

// Departed returns, by name, the machines that have a record and are not among those listed.
func (c *Cluster) Departed(listed []berth.Machine) (departed []berth.Machine) {
	for _, name := range slices.Sorted(maps.Keys(c.Records)) {
		if !slices.ContainsFunc(listed, func(m berth.Machine) bool { return m.Name == name }) {
			recorded := c.Records[name].Spec
			recorded.Name = name
			departed = append(departed, recorded)
		}
	}
	return departed
}

// A Node is the part of one that a pool decides, or waits for.
type Node struct {
	Ready bool
	// Unconnected says that no network plugin has reported that it works there. The kubelet calls a Node
	// ready as soon as a plugin's configuration is in place.
	Unconnected bool
	// Version is the one that its kubelet has last reported.
	Version string
	Labels  map[string]string
	Taints  []corev1.Taint
	// Drained says that it was cordoned by an apply, and not by a person.
	Drained bool
	// NetworkCheck is a digest of the versions and settings with which the Node has passed the check of the
	// pod network. It is NetworkCheckFailed if it failed the last one, and empty if none has ended.
	NetworkCheck string
}

// NetworkCheckFailed stands in place of the digest of a Node that has failed the check of the pod network.
const NetworkCheckFailed = "failed"

// PassedNetworkCheck reports whether the Node has passed its last check of the pod network.
func (n Node) PassedNetworkCheck() bool {
	return n.NetworkCheck != "" && n.NetworkCheck != NetworkCheckFailed
}

// Flannel is as it was last applied.
type Flannel struct {
	Version, Digest string
	// Backend is that of its ConfigMap. It is nil if that is missing or cannot be read.
	Backend FlannelBackend
}

// A FlannelBackend has the settings that differ from flannel's defaults, and always "type". Names are in
// lower case, and a pre-shared key is replaced by its digest. So two that mean the same are equal.
type FlannelBackend map[string]string

// NetworkPolicy is the state of kube-network-policies, which enforces NetworkPolicies beside flannel.
type NetworkPolicy struct {
	// Digest is that of its DaemonSet, and empty if there is none.
	Digest string
	// Installed says that some of its objects exist, if not all.
	Installed bool
}

// LacksNetworkPolicy reports whether the cluster runs flannel with nothing of Berth's to enforce NetworkPolicies.
func (c *Cluster) LacksNetworkPolicy() bool {
	return c.Flannel.Digest != "" && c.NetworkPolicy.Digest == ""
}

// CoreDNS is the state of kubeadm's add-on.
type CoreDNS struct {
	// Absent says that it has no Deployment.
	Absent bool
	// Crowded says that all its replicas are on one Node, though another Node is open to them.
	Crowded bool
	// Immovable says that an apply has tried to spread these replicas, and the scheduler has put them together again.
	Immovable bool
	// OwnBudget says that Berth's PodDisruptionBudget exists, and OtherBudget that someone else's selects its pods.
	OwnBudget, OtherBudget bool
}

// A Member is one of etcd, as its JSON gateway lists it. It has no name until it has started.
type Member struct {
	ID         uint64   `json:"ID,string"`
	Name       string   `json:"name"`
	PeerURLs   []string `json:"peerURLs"`
	ClientURLs []string `json:"clientURLs"`
	Learner    bool     `json:"isLearner"`
}

// Voters counts the members that are not learners.
func Voters(members []Member) int {
	return len(slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return m.Learner }))
}

// Majority is how many voters make a quorum.
func Majority(voters int) int { return voters/2 + 1 }

// Is reports whether the member is that of a machine.
func (m Member) Is(machine *berth.Machine) bool {
	if m.Name != "" {
		return m.Name == machine.Name
	}
	return slices.ContainsFunc(m.PeerURLs, func(peer string) bool {
		parsed, err := url.Parse(peer)
		return err == nil && parsed.Hostname() == machine.Address
	})
}

// Votes reports whether a host's etcd has a quorum, and in this cluster: one that lost its data and
// started again has a quorum of its own.
func (c *Cluster) Votes(h *Host) bool {
	return h != nil && h.Serving != nil && h.Serving.Quorum &&
		slices.EqualFunc(h.Serving.Members, c.Members, func(a, b Member) bool { return a.ID == b.ID })
}
