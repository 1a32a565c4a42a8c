package supply

import berth "github.com/berth-dev/berth/api/berth/v1alpha1"

// networkPolicyImage is the one in flannel's Helm chart from 0.28.1 to 0.29.0. Bundles hold it by
// this name, so a later release that changes it must still accept this one from a bundle.
const networkPolicyImage = "registry.k8s.io/networking/kube-network-policies:v1.0.0"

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
