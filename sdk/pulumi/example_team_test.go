package pulumi_test

import (
	rbacv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/rbac/v1"
	resourcev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/resource/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	aaq "github.com/berth-dev/berth/sdk/pulumi/aaq/v1alpha1"
	"github.com/berth-dev/berth/sdk/pulumi/team"
)

func vision(ctx *pulumi.Context) error {
	_, err := team.New(ctx, "vision", &team.Args{
		Labels: pulumi.StringMap{"department": pulumi.String("research")},
		Quota: aaq.ApplicationAwareResourceQuotaSpecArgs{Hard: pulumi.StringMap{
			"requests.cpu":                          pulumi.String("4"),
			"simulated-gpu.devices.berth.dev/count": pulumi.String("1"),
		}},
		ClaimTemplates: map[string]resourcev1.ResourceClaimSpecInput{
			"one-gpu": resourcev1.ResourceClaimSpecArgs{Devices: resourcev1.DeviceClaimArgs{
				Requests: resourcev1.DeviceRequestArray{resourcev1.DeviceRequestArgs{
					Name:    pulumi.String("gpu"),
					Exactly: resourcev1.ExactDeviceRequestArgs{DeviceClassName: pulumi.String("simulated-gpu")},
				}},
			}},
		},
		Editors: rbacv1.SubjectArray{rbacv1.SubjectArgs{Kind: pulumi.String("Group"), Name: pulumi.String("vision")}},
	})
	return err
}

func Example_team() { pulumi.Run(vision) }
