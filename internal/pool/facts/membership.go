package facts

import (
	"encoding/json"
	"fmt"
)

// MembershipFormat is the format that this release writes, and the latest that it reads. Format 2 has
// the same fields as 1, and settings that an earlier release would take back, such as the encryption of Secrets.
const MembershipFormat = 2

// A State is how far a host is in the cluster.
type State string

// The states. Each but Joined is written before the work that it names begins, so a host that is found
// in one of them was interrupted.
const (
	Founding State = "founding"
	Joining  State = "joining"
	Joined   State = "joined"
	Leaving  State = "leaving"
)

// A Membership is a host's own note of what an apply has made of it. A host without one has nothing of
// Kubernetes that Berth may erase.
type Membership struct {
	Format  int    `json:"format"`
	State   State  `json:"state"`
	Pool    string `json:"pool"`
	Machine string `json:"machine"`
	Master  bool   `json:"master,omitempty"`
	Address string `json:"address"`
	// Endpoint is the host and port that the cluster is known by. APIPort is the masters' own.
	Endpoint string `json:"endpoint"`
	APIPort  int    `json:"apiPort"`
	// VirtualIP is set on a host that may hold one.
	VirtualIP string `json:"virtualIP,omitempty"`
	// Settings has, by its name in the pool file, each setting that kubeadm has built into the cluster.
	Settings map[string]string `json:"settings,omitempty"`
	// Changing is set from before an upgrade touches the host until it has passed its health check.
	Changing []Change `json:"changing,omitempty"`
}

// A Change is a part of an upgrade.
type Change string

// The changes.
const (
	// OfVersion and OfSettings are kubeadm's work.
	OfVersion  Change = "version"
	OfSettings Change = "settings"
	// OfNode is to the kubelet or to what runs containers, and needs a drain.
	OfNode Change = "node"
)

// In returns the file's content for a state.
func (m Membership) In(state State) string {
	m.Format, m.State = MembershipFormat, state
	text, _ := json.MarshalIndent(m, "", "  ") // it has only strings and numbers
	return string(text)
}

func parseMembership(text string) (*Membership, error) {
	var m Membership
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", MembershipFile, err)
	}
	switch {
	case m.Format > MembershipFormat:
		return nil, fmt.Errorf("%s has format %d, from a later release of Berth; use that release", MembershipFile, m.Format)
	case m.State != Founding && m.State != Joining && m.State != Joined && m.State != Leaving:
		return nil, fmt.Errorf("%s is damaged: it has the state %q", MembershipFile, m.State)
	}
	return &m, nil
}
