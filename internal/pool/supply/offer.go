package supply

import (
	"fmt"
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

func newOffer(versions berth.Versions) Offer {
	return Offer{Versions: versions, Images: map[string][]Image{}, Lacks: map[string]string{}}
}

func (o Offer) has(name, arch string) error {
	if !slices.ContainsFunc(o.Images[arch], func(i Image) bool { return i.Name == name }) {
		return fmt.Errorf("the image %s for %s is not among those to load", name, arch)
	}
	return nil
}
