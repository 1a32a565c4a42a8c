// Package devicetest makes DRA objects from short texts, for the tests of package device and those below it.
package devicetest

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcedefaults "k8s.io/kubernetes/pkg/apis/resource/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

const driver = "x.io"

// Parse reads YAML strictly, and panics on a mistake.
func Parse[T any](text string) *T {
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		panic(fmt.Errorf("%s: %w", text, err))
	}
	return value
}

func selectors(expressions ...string) (list []resourceapi.DeviceSelector) {
	for _, expression := range expressions {
		list = append(list, resourceapi.DeviceSelector{CEL: &resourceapi.CELDeviceSelector{Expression: expression}})
	}
	return list
}

// Class returns a DeviceClass with some CEL selectors.
func Class(name string, expressions ...string) *resourceapi.DeviceClass {
	return &resourceapi.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       resourceapi.DeviceClassSpec{Selectors: selectors(expressions...)},
	}
}

// AtLeast returns a selector for the devices that have that much memory.
func AtLeast(memory string) string {
	return fmt.Sprintf(`device.capacity["x.io"].memory.compareTo(quantity("%s")) >= 0`, memory)
}

// Slice returns the one slice of a node's pool. Each device is the size of its memory, or YAML.
func Slice(node string, devices ...string) *resourceapi.ResourceSlice {
	s := &resourceapi.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: node}}
	s.Spec = resourceapi.ResourceSliceSpec{
		Driver: driver, NodeName: &node, Pool: resourceapi.ResourcePool{Name: node, Generation: 1, ResourceSliceCount: 1},
	}
	for i, text := range devices {
		d := &resourceapi.Device{}
		if strings.HasPrefix(text, "{") {
			d = Parse[resourceapi.Device](text)
		} else {
			d.Capacity = map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{"memory": {Value: resource.MustParse(text)}}
		}
		d.Name = fmt.Sprint("d", i)
		s.Spec.Devices = append(s.Spec.Devices, *d)
	}
	return s
}

// Claim reads a claim's spec.devices, and gives it its defaults.
func Claim(format string, args ...any) *resourceapi.ResourceClaim {
	c := &resourceapi.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "c"}}
	c.Spec.Devices = *Parse[resourceapi.DeviceClaim](fmt.Sprintf(format, args...))
	resourcedefaults.SetObjectDefaults_ResourceClaim(c)
	return c
}

// Exactly returns a claim of one request, named r, with the given fields.
func Exactly(fields string, expressions ...string) *resourceapi.ResourceClaim {
	c := Claim("{requests: [{name: r, exactly: {%s}}]}", fields)
	c.Spec.Devices.Requests[0].Exactly.Selectors = selectors(expressions...)
	return c
}

// Allocated gives a claim results, each in YAML without the driver.
func Allocated(c *resourceapi.ResourceClaim, results ...string) *resourceapi.ResourceClaim {
	c.Status.Allocation = &resourceapi.AllocationResult{}
	for _, text := range results {
		result := Parse[resourceapi.DeviceRequestAllocationResult]("{driver: x.io, " + text + "}")
		c.Status.Allocation.Devices.Results = append(c.Status.Allocation.Devices.Results, *result)
	}
	return c
}

// FormatPrice shortens the keys of a price: gpu/devices is native quota's, and gpu/count Berth's.
func FormatPrice(price ledger.Price) string {
	var parts []string
	for _, c := range charge.FewestSpellings(price) {
		if !strings.HasPrefix(string(c.Key), corev1.ResourceImplicitExtendedClaimsPerClass) {
			key := strings.NewReplacer(charge.DeviceDomain, "/", corev1.ResourceClaimsPerClass, "/devices").Replace(string(c.Key))
			parts = append(parts, key+"="+charge.Format(c.Key, c.Amount))
		}
	}
	return strings.Join(parts, " ")
}

// Devices in YAML, for Slice.
const (
	Shareable = `{allowMultipleAllocations: true, capacity: {memory: {value: 80Gi, ` +
		`requestPolicy: {default: 10Gi, validRange: {min: 10Gi, step: 10Gi}}}}}`
	Tainted = `{capacity: {memory: {value: 80Gi}}, taints: [{key: broken, effect: NoSchedule}]}`
)

// Catalog returns a catalog with two classes: gpu has all devices of the driver, and big those with 80Gi or more.
func Catalog(published []*resourceapi.ResourceSlice, rules ...*resourceapi.DeviceTaintRule) *device.Catalog {
	return device.NewCatalog(device.Published{
		Classes: []*resourceapi.DeviceClass{Class("gpu", `device.driver == "x.io"`), Class("big", AtLeast("80Gi"))},
		Slices:  published, Rules: rules,
	}, nil)
}
