package sandbox

import (
	"context"
	"fmt"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourceconfig "k8s.io/client-go/applyconfigurations/resource/v1"
)

// The simulated GPUs are published by GPUDriver, and GPUClass has them all.
const (
	GPUDriver = "simulated.berth.dev"
	GPUClass  = "simulated-gpu"

	gpusPerNode = 4
)

// gpuMemory has the size of the GPUs of each node.
var gpuMemory = map[string]string{nodeNames[0]: "80Gi", nodeNames[1]: "40Gi", nodeNames[2]: "40Gi"}

// publishGPUs does what a driver and its installer would. Nothing prepares the devices.
func (s *Sandbox) publishGPUs(ctx context.Context) error {
	api := s.Kube.ResourceV1()
	class := resourceconfig.DeviceClass(GPUClass).WithSpec(resourceconfig.DeviceClassSpec().WithSelectors(
		resourceconfig.DeviceSelector().WithCEL(resourceconfig.CELDeviceSelector().WithExpression(fmt.Sprintf("device.driver == %q", GPUDriver)))))
	class.Spec.WithExtendedResourceName(GPUDriver + "/gpu")
	if _, err := api.DeviceClasses().Apply(ctx, class, asKubelet); err != nil {
		return fmt.Errorf("publish the class of the simulated GPUs: %w", err)
	}
	for _, node := range nodeNames {
		spec := resourceconfig.ResourceSliceSpec().WithDriver(GPUDriver).WithNodeName(node).
			WithPool(resourceconfig.ResourcePool().WithName(node).WithGeneration(1).WithResourceSliceCount(1))
		for i := range gpusPerNode {
			spec.WithDevices(resourceconfig.Device().WithName(fmt.Sprint("gpu-", i)).
				WithAttributes(map[resourceapi.QualifiedName]resourceconfig.DeviceAttributeApplyConfiguration{
					"model": {StringValue: new("simulated-" + gpuMemory[node])}, "numa": {IntValue: new(int64(i / 2))},
				}).
				WithCapacity(map[resourceapi.QualifiedName]resourceconfig.DeviceCapacityApplyConfiguration{
					"memory": {Value: new(resource.MustParse(gpuMemory[node]))},
				}))
		}
		if _, err := api.ResourceSlices().Apply(ctx, resourceconfig.ResourceSlice(node+"-gpus").WithSpec(spec), asKubelet); err != nil {
			return fmt.Errorf("publish the simulated GPUs of %s: %w", node, err)
		}
	}
	return nil
}
