package supply

import "slices"

// The plugin is released apart from flannel. Each is the one in flannel's own manifest: the older
// in 0.28.9 and 0.28.10, and the newer from 0.28.11. Releases before 0.28.9 get the older one too.
const (
	olderFlannelPlugin = "ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3"
	newerFlannelPlugin = "ghcr.io/flannel-io/flannel-cni-plugin:v1.10.0-flannel1"
)

// FlannelImages returns the images of a flannel release, whose version is given without v. A bundle
// may hold another plugin, which is then in [Offer.FlannelPlugin].
func FlannelImages(version string) (flannel, cniPlugin string) {
	cniPlugin = newerFlannelPlugin
	if compareVersions(version, "0.28.11") < 0 {
		cniPlugin = olderFlannelPlugin
	}
	return "ghcr.io/flannel-io/flannel:v" + version, cniPlugin
}

// substitutePlugin returns the older plugin if it is at hand and the version's own is not, and otherwise "".
// Bundles of the first release hold the older one, whatever their version of flannel.
func substitutePlugin(version string, atHand []string) string {
	if _, own := FlannelImages(version); !slices.Contains(atHand, own) && slices.Contains(atHand, olderFlannelPlugin) {
		return olderFlannelPlugin
	}
	return ""
}
