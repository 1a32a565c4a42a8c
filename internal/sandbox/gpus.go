package sandbox

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// NewTemplate returns a template with one request, for devices of a class that pass some selectors.
func NewTemplate(namespace, name, class string, count int64, selectors ...string) *resourceapi.ResourceClaimTemplate {
	request := &resourceapi.ExactDeviceRequest{DeviceClassName: class, AllocationMode: resourceapi.DeviceAllocationModeExactCount, Count: count}
	for _, expression := range selectors {
		request.Selectors = append(request.Selectors, resourceapi.DeviceSelector{CEL: &resourceapi.CELDeviceSelector{Expression: expression}})
	}
	template := &resourceapi.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	template.Spec.Spec.Devices.Requests = []resourceapi.DeviceRequest{{Name: "gpu", Exactly: request}}
	return template
}

// WithTemplate gives a pod a claim from a template.
func WithTemplate(pod *corev1.Pod, template string) *corev1.Pod {
	pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: template, ResourceClaimTemplateName: &template})
	pod.Spec.Containers[0].Resources.Claims = append(pod.Spec.Containers[0].Resources.Claims, corev1.ResourceClaim{Name: template})
	return pod
}
