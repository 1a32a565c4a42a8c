package pulumi_test

import (
	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	dra "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/resource/v1alpha3"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func before(ctx *pulumi.Context) error {
	class, err := dra.NewDeviceClass(ctx, "large-gpu", &dra.DeviceClassArgs{
		Metadata: metav1.ObjectMetaArgs{Name: pulumi.String("large-gpu")},
		Spec: dra.DeviceClassSpecArgs{Selectors: dra.DeviceSelectorArray{dra.DeviceSelectorArgs{
			Cel: dra.CELDeviceSelectorArgs{Expression: pulumi.String(`device.driver == "gpu.example.com"`)},
		}}},
	})
	if err != nil {
		return err
	}
	_, err = dra.NewResourceClaimTemplate(ctx, "pair", &dra.ResourceClaimTemplateArgs{
		Metadata: metav1.ObjectMetaArgs{Name: pulumi.String("pair"), Namespace: pulumi.String("default")},
		Spec: dra.ResourceClaimTemplateSpecArgs{Spec: dra.ResourceClaimSpecArgs{Devices: dra.DeviceClaimArgs{
			Requests: dra.DeviceRequestArray{dra.DeviceRequestArgs{
				Name:            pulumi.String("gpus"),
				DeviceClassName: class.Metadata.Name().Elem(),
				Count:           pulumi.Int(2),
			}},
		}}},
	})
	return err
}

func Example_v1alpha3() { pulumi.Run(before) }
