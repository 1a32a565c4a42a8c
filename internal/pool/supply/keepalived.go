package supply

import (
	"cmp"
	"strings"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// KeepalivedImage returns the image that keepalived runs from, or "" if it comes from the
// distribution's package. One that names no tag or digest gets the tag versions.keepalived, or latest.
func KeepalivedImage(spec *berth.PoolSpec) string {
	image := spec.Keepalived.Image
	// A colon before the last slash belongs to the registry's port.
	if last := image[strings.LastIndex(image, "/")+1:]; image == "" || strings.ContainsAny(last, ":@") {
		return image
	}
	return image + ":" + cmp.Or(spec.Versions.Keepalived, "latest")
}
