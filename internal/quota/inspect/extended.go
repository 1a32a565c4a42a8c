package inspect

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
)

// dropDevicesWithoutSignOfDRA removes the diagnosis of a pod that only asks for extended resources, such as
// nvidia.com/gpu, if the caller may not see whether a DeviceClass backs them. Most come from a device plugin, and then
// more rights would show nothing more. The diagnosis stays if something else says that DRA is involved.
func (p *Pod) dropDevicesWithoutSignOfDRA() {
	if p.Devices == nil || len(p.Devices.Claims) != 1 {
		return
	}
	need := p.Devices.Claims[0]
	if need.Name != device.ExtendedUse || need.Object == nil || len(need.Object.Spec.Devices.Requests) > 0 {
		return
	}
	chargedForDevices := slices.ContainsFunc(p.Asks, func(ask Ask) bool { return charge.IsDeviceKey(corev1.ResourceName(ask.Resource)) })
	// A tenant has no other way to learn that the scheduler has tried DRA. If its wording changes, only a hint is lost.
	schedulerNamesClaims := p.Reason == NotWaiting && strings.Contains(p.Message, "cannot allocate all claims")
	if p.Reason != Undecided && p.Reason != ClaimOverQuota && !chargedForDevices && !schedulerNamesClaims {
		p.Devices = nil
	}
}
