package charge

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
)

const (
	// DeviceDomain stands between a class and a measure in the keys that count the devices of that class,
	// whichever class they were requested through.
	DeviceDomain = ".devices.berth.dev/"
	// DeviceCount is the measure that counts devices. Every other is the name of a capacity.
	DeviceCount = "count"
)

// IsDeviceKey reports whether only DRA devices use a key.
func IsDeviceKey(key corev1.ResourceName) bool {
	resource, _ := ExtendedResource(key)
	return strings.HasSuffix(string(key), corev1.ResourceClaimsPerClass) || strings.Contains(string(key), DeviceDomain) ||
		strings.HasPrefix(string(resource), resourceapi.ResourceDeviceClassPrefix)
}
