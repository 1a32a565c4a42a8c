package cctl

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sshprovider "github.com/berth-dev/berth/api/sshprovider/v1alpha1"
)

// prerelease is the file as it was until July 2018, with provider configs of sshproviderconfig/v1alpha1.
// Its Secrets and provisioned machines have no names.
type prerelease struct {
	Cluster             cluster[prereleaseClusterConfig] `json:"Cluster"`
	VIPConfiguration    *sshprovider.VIPConfiguration    `json:"VIPConfiguration"`
	K8sVersion          string                           `json:"K8sVersion"`
	Machines            []prereleaseMachine              `json:"Machines"`
	ProvisionedMachines []prereleaseHost                 `json:"ProvisionedMachines"`

	SSHCredentials    *corev1.Secret `json:"SSHCredentials"`
	APIServerCA       *corev1.Secret `json:"APIServerCA"`
	FrontProxyCA      *corev1.Secret `json:"FrontProxyCA"`
	EtcdCA            *corev1.Secret `json:"EtcdCA"`
	ServiceAccountKey *corev1.Secret `json:"ServiceAccountKey"`
}

type prereleaseClusterConfig struct {
	metav1.TypeMeta  `json:",inline"`
	VIPConfiguration *sshprovider.VIPConfiguration `json:"vipConfiguration"`

	// These were always empty.
	APIServerCASecret       ignored `json:"apiServerCASecret"`
	FrontProxyCASecret      ignored `json:"frontProxyCASecret"`
	EtcdCASecret            ignored `json:"etcdCASecret"`
	ServiceAccountKeySecret ignored `json:"serviceAccountKeySecret"`
}

type prereleaseMachine struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            struct {
		nodeSpec `json:",inline"`
		// cctl left the provider config's own fields null.
		ProviderConfig providerConfig[metav1.TypeMeta] `json:"providerConfig"`
	} `json:"spec"`
	Status ignored `json:"status"`
}

type prereleaseHost struct {
	SSHConfig struct {
		sshprovider.SSHConfig `json:",inline"`
		SecretName            ignored `json:"secretName"`
	} `json:"sshConfig"`
	VIPNetworkInterface string `json:"vipNetworkInterface"`
}

// migrate gives everything the name that it had in later releases.
func (p *prerelease) migrate() *state {
	s := &state{}
	// `cctl delete cluster` left one without a name or networks.
	if p.Cluster.Metadata.Name != "" || len(p.Cluster.Spec.ClusterNetwork.Pods.CIDRBlocks) > 0 {
		c := cluster[sshprovider.ClusterSpec]{Metadata: p.Cluster.Metadata}
		c.Spec.ClusterNetwork = p.Cluster.Spec.ClusterNetwork
		c.Spec.ProviderConfig.Value = sshprovider.ClusterSpec{
			VIPConfiguration: cmp.Or(p.Cluster.Spec.ProviderConfig.Value.VIPConfiguration, p.VIPConfiguration),
			// The kubelet's flags were compiled in.
			ClusterConfig: &sshprovider.ClusterConfig{Kubelet: &sshprovider.KubeletConfiguration{FailSwapOn: new(false), MaxPods: 500}},
		}
		s.Clusters.Items = append(s.Clusters.Items, c)
	}
	for _, old := range p.Machines {
		m := machine{Metadata: old.Metadata}
		m.Spec.nodeSpec = old.Spec.nodeSpec
		m.Spec.ProviderConfig.Value.ComponentVersions = &sshprovider.MachineComponentVersions{KubernetesVersion: p.K8sVersion}
		s.Machines.Items = append(s.Machines.Items, m)
	}
	for _, host := range p.ProvisionedMachines {
		s.ProvisionedMachines.Items = append(s.ProvisionedMachines.Items, sshprovider.ProvisionedMachine{
			ObjectMeta: metav1.ObjectMeta{Name: host.SSHConfig.Host},
			Spec:       sshprovider.ProvisionedMachineSpec{SSHConfig: &host.SSHConfig.SSHConfig, VIPNetworkInterface: host.VIPNetworkInterface},
		})
	}
	for name, secret := range map[string]*corev1.Secret{
		sshprovider.DefaultCredentialSecret:        p.SSHCredentials,
		sshprovider.DefaultAPIServerCASecret:       p.APIServerCA,
		sshprovider.DefaultFrontProxyCASecret:      p.FrontProxyCA,
		sshprovider.DefaultEtcdCASecret:            p.EtcdCA,
		sshprovider.DefaultServiceAccountKeySecret: p.ServiceAccountKey,
	} {
		if secret != nil {
			secret.Name = name
			s.Secrets.Items = append(s.Secrets.Items, *secret)
		}
	}
	return s
}
