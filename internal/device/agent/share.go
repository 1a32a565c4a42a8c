//go:build linux

package agent

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/device/devicerule"
	"github.com/berth-dev/berth/internal/device/hardware"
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

// numbersOf returns the shares of a device that are published. Those that claims hold stay when a rule has
// lost them, and take the place of free ones.
func numbersOf(count int, held []int) []int {
	numbers := sets.New(held...)
	for number := 1; numbers.Len() < count; number++ {
		numbers.Insert(number)
	}
	return sets.List(numbers)
}

// heldShares leaves out the devices whose rule still has all the shares that are held, as nearly all do.
func (a *agent) heldShares() map[string][]int {
	held := map[string][]int{}
	for _, g := range a.grants() {
		if _, number := parseShare(g.Share); !g.AdminAccess {
			held[g.Device] = append(held[g.Device], number)
		}
	}
	maps.DeleteFunc(held, func(device string, numbers []int) bool {
		d, offered := a.offered[device]
		return !offered || slices.Max(numbers) <= devicerule.Shares(d.Rule)
	})
	return held
}

// sharesOf has the first share of every device before any second. The scheduler takes the first that is
// free, so claims spread over the devices.
func sharesOf(found []hardware.Device, held map[string][]int) []resourceapi.Device {
	var rounds [][]resourceapi.Device
	for _, d := range found {
		if d.Skipped != "" {
			continue
		}
		count := devicerule.Shares(d.Rule)
		capacity := map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{}
		for name, whole := range d.Capacity {
			capacity[name] = resourceapi.DeviceCapacity{Value: part(whole, int64(count))}
		}
		for i, number := range numbersOf(count, held[d.Name]) {
			if i == len(rounds) {
				rounds = append(rounds, nil)
			}
			rounds[i] = append(rounds[i], resourceapi.Device{Name: shareName(d.Name, number), Attributes: d.Attributes, Capacity: capacity})
		}
	}
	return slices.Concat(rounds...)
}

// part rounds down, so that a quota which counts all the shares counts no more than there is.
func part(whole resource.Quantity, count int64) resource.Quantity {
	const mebi = 1 << 20
	switch {
	case count == 1:
		return whole
	case whole.Format == resource.BinarySI && whole.Value()/count >= 64*mebi:
		return *resource.NewQuantity(whole.Value()/count/mebi*mebi, whole.Format)
	case whole.Value() >= mebi:
		return *resource.NewQuantity(whole.Value()/count, whole.Format)
	}
	return *resource.NewMilliQuantity(whole.MilliValue()/count, whole.Format)
}
