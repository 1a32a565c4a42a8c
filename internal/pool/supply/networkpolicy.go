package supply

import berth "github.com/berth-dev/berth/api/berth/v1alpha1"

// networkPolicyImage is later than the v1.0.0 of flannel's Helm chart, since it leaves pods with hostNetwork
// alone. Bundles hold it by this name, so a later release that changes it
// must still accept this one from a bundle.
const networkPolicyImage = "registry.k8s.io/networking/kube-network-policies:v1.1.1"

// NetworkPolicyImage returns the image of kube-network-policies, which enforces NetworkPolicies
// beside flannel, or "" if the pool has another network or turns enforcement off.
//
// Like flannel's images, it does not follow spec.imageRepository: such a repository is filled from
// kubeadm's list, which does not have it. spec.registryMirrors redirects it.
func NetworkPolicyImage(spec *berth.PoolSpec) string {
	if enforce := spec.Security.EnforceNetworkPolicy; spec.Network.Plugin == berth.NetworkNone || enforce != nil && !*enforce {
		return ""
	}
	return networkPolicyImage
}
