package devicecmd

import (
	"fmt"
	"io"
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/cli/displaytest"
	"github.com/berth-dev/berth/internal/device/inventory"
)

func TestInventoryTables(t *testing.T) {
	const driver, node = "gpu.nvidia.com", "ip-10-0-12-31.eu-central-1.compute.internal"
	listed := inventory.Inventory{
		Classes: []inventory.ClassEntry{{Name: driver, ExtendedResource: "nvidia.com/gpu", Devices: 3, Held: 1}},
		Pools:   []inventory.PoolEntry{{Driver: driver, Name: node, Generation: 1, Complete: true, Devices: 3}},
	}
	for i := range 3 {
		listed.Devices = append(listed.Devices, inventory.Entry{
			Driver: driver, Pool: node, Node: node, Name: fmt.Sprint("gpu-", i),
			Capacity: map[resourceapi.QualifiedName]resource.Quantity{"memory": resource.MustParse("80Gi")},
			Attributes: attributes{
				"architecture": "Hopper", "driverVersion": "570.86.15", "productName": "NVIDIA H100 80GB HBM3",
				"uuid": fmt.Sprint("GPU-c4cfeeb2-d418-4b5f-a71e-5840865c0a7", i),
			},
		})
	}
	delete(listed.Devices[2].Attributes, "architecture") // so it is not as the one above
	listed.Devices[0].Holders = []inventory.Holder{{
		Namespace: "computer-vision-research", Claim: "finetune-llama-70b-6k425-gpu-vwzds", Pods: []string{"finetune-llama-70b-6k425"},
		Conditions: []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Prepared"}},
		Network: &resourceapi.NetworkDeviceData{InterfaceName: "net1", HardwareAddress: "02:00:00:00:00:01",
			IPs: []string{"192.0.2.7/24"}},
	}}
	displaytest.Check(t, "inventory", func(w io.Writer) { printInventory(w, listed) })
}

func TestPreviewTables(t *testing.T) {
	found := preview{Devices: []previewed{
		{
			Name: "usb-0403-6001-a50285bi", Source: "USB 1-1.4.2", Files: []string{"/dev/bus/usb/001/007", "/dev/ttyUSB0"},
			Attributes: attributes{"vendorID": "0403", "productID": "6001", "vendor": "Future Technology Devices International"},
		},
		{
			Source: "PCI 0000:00:17.0", Attributes: attributes{"vendorID": "8086", "productID": "a352"},
			Skipped: "the host uses it: its disk sda has the partition sda2, which is mounted at /",
		},
	}}
	displaytest.Check(t, "preview", func(w io.Writer) { printPreview(w, found, nil) })
}
