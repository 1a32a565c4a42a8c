package supply

import (
	"fmt"
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// An Offer is what a planner needs to know of a source.
type Offer struct {
	// Bundled says that hosts have no internet.
	Bundled bool
	// Versions are a bundle's own, or else the defaults of this release. They have no leading v.
	Versions berth.Versions
	// BerthImage is what the controller is to run. It is empty with spec.berth.skip.
	BerthImage string
	// FlannelPlugin, if set, is the image that a bundle holds in the place of the plugin of [FlannelImages].
	FlannelPlugin string
	// Images are to be loaded into containerd, by architecture. Hosts pull all others.
	Images map[string][]Image
	// Lacks says, by architecture, why such a host cannot be supplied, and what to do about it.
	Lacks map[string]string
}

// An Image is one to load.
type Image struct {
	// Name is in full, as containerd lists it and as it completes the name in a pod.
	Name        string
	MastersOnly bool
}

func newOffer(versions berth.Versions) Offer {
	return Offer{Versions: versions, Images: map[string][]Image{}, Lacks: map[string]string{}}
}

// Provides reports whether hosts of an architecture can get an image: from the bundle, or else by pulling it.
func (o Offer) Provides(name, arch string) bool { return !o.Bundled || o.has(name, arch) == nil }

func (o Offer) has(name, arch string) error {
	if !slices.ContainsFunc(o.Images[arch], func(i Image) bool { return i.Name == name }) {
		return fmt.Errorf("the image %s for %s is not among those to load", name, arch)
	}
	return nil
}
