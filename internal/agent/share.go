//go:build linux

package agent

import (
	"fmt"
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-dev/berth/internal/devicerule"
	"github.com/berth-dev/berth/internal/hardware"
)

// A shared device is published once for each share. DRA's own way, consumable capacity, is off by default
// before Kubernetes 1.36.

// shareMark is in no device's own name.
const shareMark = "--"

// shareName counts from 1. The first has the device's own name, so a claim keeps it when a rule gains shares.
func shareName(device string, number int) string {
	if number == 1 {
		return device
	}
	return fmt.Sprint(device, shareMark, number)
}

func parseShare(name string) (device string, number int) {
	device, suffix, _ := strings.Cut(name, shareMark)
	number, _ = strconv.Atoi(suffix) // the first has none
	return device, max(number, 1)
}

// sharesOf has the first share of every device before any second. The scheduler takes the first that is
// free, so claims spread over the devices.
func sharesOf(found []hardware.Device) (shares []resourceapi.Device) {
	for number, more := 1, true; more; number++ {
		more = false
		for _, d := range found {
			count := devicerule.Shares(d.Rule)
			if d.Skipped != "" || number > count {
				continue
			}
			share := resourceapi.Device{Name: shareName(d.Name, number), Attributes: d.Attributes, Capacity: map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{}}
			for name, whole := range d.Capacity {
				share.Capacity[name] = resourceapi.DeviceCapacity{Value: part(whole, int64(count))}
			}
			shares, more = append(shares, share), true
		}
	}
	return shares
}

// part rounds down, so that a quota which counts all the shares counts no more than there is.
func part(whole resource.Quantity, count int64) resource.Quantity {
	switch {
	case count == 1:
		return whole
	case whole.Value() >= 1<<20:
		return *resource.NewQuantity(whole.Value()/count, whole.Format)
	}
	return *resource.NewMilliQuantity(whole.MilliValue()/count, whole.Format)
}
