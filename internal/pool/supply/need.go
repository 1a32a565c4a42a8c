package supply

import (
	"cmp"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/packaging/image"
)

// A purpose says who runs an image.
type purpose string

const (
	forKubeadm       purpose = "kubeadm"
	forFlannel       purpose = "flannel"
	forNetworkPolicy purpose = "network-policy"
	forKeepalived    purpose = "keepalived"
	forBerth         purpose = "berth"
)

// A need is an image that a pool runs.
type need struct {
	Image
	purpose purpose
}

// optional reports whether a bundle may lack the image. Bundles and folders that were put together
// for earlier releases have none for NetworkPolicies, so it is required only if the pool file asks for it.
func (n need) optional(spec *berth.PoolSpec) bool {
	return n.purpose == forNetworkPolicy && spec.Security.EnforceNetworkPolicy == nil
}

// namedNeeds returns the images that follow from the pool file alone: all but kubeadm's, and Berth's
// unless the file names it. atHand has the names of the images in a bundle or in local folders.
func namedNeeds(spec *berth.PoolSpec, flannelVersion string, atHand []string) ([]need, error) {
	var needs []need
	if spec.Network.Plugin != berth.NetworkNone {
		flannel, plugin := FlannelImages(flannelVersion)
		plugin = cmp.Or(substitutePlugin(flannelVersion, atHand), plugin)
		needs = append(needs, need{Image{Name: flannel}, forFlannel}, need{Image{Name: plugin}, forFlannel})
	}
	if name := NetworkPolicyImage(spec); name != "" {
		needs = append(needs, need{Image{Name: name}, forNetworkPolicy})
	}
	if name := KeepalivedImage(spec); name != "" {
		needs = append(needs, need{Image{Name: name, MastersOnly: true}, forKeepalived})
	}
	if spec.Berth.Image != "" && !spec.Berth.Skip {
		needs = append(needs, need{Image{Name: spec.Berth.Image}, forBerth})
	}
	for i, n := range needs {
		var err error
		if needs[i].Name, err = image.FullName(n.Name); err != nil {
			return nil, err
		}
	}
	return needs, nil
}
