// Command evaluator is a sidecar that puts whole GPUs and MIG slices under one budget of GPU memory.
package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-dev/berth/evaluator"
)

var gibibytes = map[corev1.ResourceName]int64{"nvidia.com/gpu": 80, "nvidia.com/mig-3g.40gb": 40, "nvidia.com/mig-1g.10gb": 10}

func main() { evaluator.Main(price) }

func price(_ context.Context, request evaluator.Request) (corev1.ResourceList, error) {
	usage, err := request.Usage()
	var memory resource.Quantity
	for device, size := range gibibytes {
		each := resource.NewQuantity(size<<30, resource.BinarySI)
		each.Mul(usage.Name("requests."+device, resource.DecimalSI).Value())
		memory.Add(*each)
	}
	if memory.IsZero() {
		return nil, err // the pod keeps its ordinary price
	}
	if request.IsLauncher() {
		clear(usage) // Berth adds the price of the virtual machine
	}
	usage["requests.example.com/gpu-memory"] = memory
	return usage, nil
}
