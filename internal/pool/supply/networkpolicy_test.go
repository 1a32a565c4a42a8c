package supply

import (
	"path/filepath"
	"strings"
	"testing"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

func specEnforcing(enforce *bool) *berth.PoolSpec {
	spec := newSpec()
	spec.Security.EnforceNetworkPolicy = enforce
	return spec
}

func TestNetworkPolicyImage(t *testing.T) {
	const want = "registry.k8s.io/networking/kube-network-policies:v1.1.1"
	equal(t, "by default", NetworkPolicyImage(&berth.PoolSpec{}), want)
	equal(t, "with imageRepository", NetworkPolicyImage(&berth.PoolSpec{ImageRepository: "registry.example/k8s"}), want)
	equal(t, "turned off", NetworkPolicyImage(specEnforcing(new(false))), "")
	equal(t, "without flannel", NetworkPolicyImage(&berth.PoolSpec{Network: berth.Network{Plugin: berth.NetworkNone}}), "")
	equal(t, "provided online", newOffer(defaults).Provides(want, "amd64"), true)
}

func TestBundleHoldsTheNetworkPolicyImage(t *testing.T) {
	folder := newFolder(t)
	save(t, filepath.Join(folder, "images", "policy.tar"), "amd64", networkPolicyImage)
	path, summary := made(t, localMaker(specEnforcing(nil), folder))
	equal(t, "warnings", summary.Warnings, nil)
	source := opened(t, path, specEnforcing(new(true)))
	equal(t, "provided", source.Offer().Provides(networkPolicyImage, "amd64"), true)
	suppliedImage(t, source, networkPolicyImage, "amd64")
	equal(t, "loaded when turned off", opened(t, path, specEnforcing(new(false))).Offer().Provides(networkPolicyImage, "amd64"), false)
}

func TestFoldersWithoutTheNetworkPolicyImage(t *testing.T) {
	folder := newFolder(t)
	path, summary := made(t, localMaker(specEnforcing(nil), folder))
	contains(t, strings.Join(summary.Warnings, "\n"), "will not enforce NetworkPolicies", networkPolicyImage)
	equal(t, "provided", opened(t, path, specEnforcing(nil)).Offer().Provides(networkPolicyImage, "amd64"), false)
	refused(t, localMaker(specEnforcing(new(true)), folder), "image "+networkPolicyImage+" for amd64")
}

func TestReleasedBundleLacksTheNetworkPolicyImage(t *testing.T) {
	equal(t, "provided", opened(t, format1, specEnforcing(nil)).Offer().Provides(networkPolicyImage, "amd64"), false)
	_, err := OpenBundle(format1, specEnforcing(new(true)))
	fails(t, err, "it lacks the image "+networkPolicyImage)
}
