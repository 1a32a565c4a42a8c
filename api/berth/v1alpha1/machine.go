package v1alpha1

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A Role is what a machine does in the cluster.
//
// +kubebuilder:validation:Enum=Master;Node
type Role string

// The roles. A Master runs the control plane and etcd, and takes other pods only if it is a Node too.
const (
	RoleMaster Role = "Master"
	RoleNode   Role = "Node"
)

// A Machine is one host of a pool.
type Machine struct {
	// A name or address to connect to, or a Host of the SSH configuration.
	Host string `json:"host"`
	// The name of its Node. The default is made from host and, if the machine has one of its own, port.
	// +optional
	Name string `json:"name,omitempty"`
	// Master, Node or both.
	// +kubebuilder:validation:MinItems=1
	// +listType=set
	Roles []Role `json:"roles"`

	Login `json:",inline"`
	// The only host keys to accept, as lines of authorized_keys. By default known_hosts decides.
	// +optional
	HostKeys []string `json:"hostKeys,omitempty"`

	// The address at which the other machines reach it. The default is the one in the virtual IP's
	// subnet, or else host, or else that of the default route's interface.
	// +optional
	Address string `json:"address,omitempty"`
	// The interface for the virtual IP. The default is the one that has the machine's address.
	// +optional
	VIPNetworkInterface string `json:"vipNetworkInterface,omitempty"`
	// Labels for its Node.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Taints for its Node.
	// +optional
	Taints []corev1.Taint `json:"taints,omitempty"`
}

// Has reports whether the machine has a role.
func (m *Machine) Has(role Role) bool { return slices.Contains(m.Roles, role) }

// A Login says how to get in over SSH. What it leaves out comes from the SSH configuration and the agent.
type Login struct {
	// root, or one who may use sudo.
	// +optional
	User string `json:"user,omitempty"`
	// The SSH server's port.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Port int32 `json:"port,omitempty"`
	// A file with a private key. A relative path starts at the pool file's folder.
	// +optional
	IdentityFile string `json:"identityFile,omitempty"`
	// A Secret with any of the keys username, ssh-privatekey, passphrase and sudo-password.
	// +optional
	CredentialSecret string `json:"credentialSecret,omitempty"`
	// Hosts to go through, in order, each as [user@]host[:port]. On a machine, an empty list sets aside
	// those of spec.ssh.
	// +optional
	JumpHosts []string `json:"jumpHosts,omitzero"`
}

// The keys of the Secrets that a pool names, besides tls.crt and tls.key.
const (
	SecretKeyUsername     = "username"
	SecretKeyPassword     = "password"
	SecretKeySSHKey       = corev1.SSHAuthPrivateKey
	SecretKeyPassphrase   = "passphrase"
	SecretKeySudoPassword = "sudo-password"
	SecretKeyPrivateKey   = "privatekey"
	SecretKeyPublicKey    = "publickey"
)
