package sandbox

import (
	"context"
	"fmt"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourceconfig "k8s.io/client-go/applyconfigurations/resource/v1"
)

// GPUDriver publishes the simulated GPUs. As with NVIDIA's driver, each type of device has a class, and no class has them all.
const (
	GPUDriver = "simulated.berth.dev"
	// GPUClass has the whole GPUs, MIGClass the MIG devices, and VFIOClass the GPUs for passthrough to virtual machines.
	GPUClass  = "simulated-gpu"
	MIGClass  = "simulated-mig"
	VFIOClass = "simulated-vfio"

	gpusPerNode = 4
)

// gpuMemory has the size of the GPUs of each node.
var gpuMemory = map[string]string{nodeNames[0]: "80Gi", nodeNames[1]: "40Gi", nodeNames[2]: "40Gi"}

// publishGPUs does what a driver and its installer would. Nothing prepares the devices.
func (s *Sandbox) publishGPUs(ctx context.Context) error {
	api := s.Kube.ResourceV1()
	for name, deviceType := range map[string]string{GPUClass: "gpu", MIGClass: "mig", VFIOClass: "vfio"} {
		expression := fmt.Sprintf("device.driver == %[1]q && device.attributes[%[1]q].type == %[2]q", GPUDriver, deviceType)
		class := resourceconfig.DeviceClass(name).WithSpec(resourceconfig.DeviceClassSpec().WithSelectors(
			resourceconfig.DeviceSelector().WithCEL(resourceconfig.CELDeviceSelector().WithExpression(expression))))
		if name == GPUClass {
			class.Spec.WithExtendedResourceName(GPUDriver + "/gpu")
		}
		if _, err := api.DeviceClasses().Apply(ctx, class, asKubelet); err != nil {
			return fmt.Errorf("publish DeviceClass %s: %w", name, err)
		}
	}
	for _, node := range nodeNames {
		spec := resourceconfig.ResourceSliceSpec().WithDriver(GPUDriver).WithNodeName(node).WithDevices(gpusOf(node)...).
			WithPool(resourceconfig.ResourcePool().WithName(node).WithGeneration(1).WithResourceSliceCount(1))
		if _, err := api.ResourceSlices().Apply(ctx, resourceconfig.ResourceSlice(node+"-gpus").WithSpec(spec), asKubelet); err != nil {
			return fmt.Errorf("publish the simulated GPUs of %s: %w", node, err)
		}
	}
	return nil
}

// gpusOf returns a node's devices. The last node has two more cards: one in MIG mode, which is published only as its two
// halves, and one for passthrough, which has no capacity named memory.
func gpusOf(node string) (devices []*resourceconfig.DeviceApplyConfiguration) {
	type (
		attributes = map[resourceapi.QualifiedName]resourceconfig.DeviceAttributeApplyConfiguration
		capacities = map[resourceapi.QualifiedName]resourceconfig.DeviceCapacityApplyConfiguration
	)
	add := func(name, deviceType string, numa int, capacity capacities) *resourceconfig.DeviceApplyConfiguration {
		device := resourceconfig.Device().WithName(name).WithCapacity(capacity).WithAttributes(attributes{
			"type": {StringValue: &deviceType}, "model": {StringValue: new("simulated-" + gpuMemory[node])}, "numa": {IntValue: new(int64(numa))},
		})
		devices = append(devices, device)
		return device
	}
	amount := func(text string) *resource.Quantity { return new(resource.MustParse(text)) }
	for i := range gpusPerNode {
		add(fmt.Sprint("gpu-", i), "gpu", i/2, capacities{"memory": {Value: amount(gpuMemory[node])}})
	}
	if node != nodeNames[len(nodeNames)-1] {
		return devices
	}
	for _, name := range []string{"gpu-4-mig-3g20gb-9-0", "gpu-4-mig-3g20gb-9-4"} {
		add(name, "mig", 0, capacities{"memory": {Value: amount("20Gi")}, "multiprocessors": {Value: amount("42")}}).
			WithAttributes(attributes{"profile": {StringValue: new("3g.20gb")}})
	}
	add("gpu-vfio-5", "vfio", 1, capacities{"addressableMemory": {Value: amount("64Gi")}})
	return devices
}
