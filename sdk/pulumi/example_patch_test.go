package pulumi_test

import (
	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	aaq "github.com/berth-dev/berth/sdk/pulumi/aaq/v1alpha1"
)

// limitMemory adds a limit to a quota that someone else manages, and shows what that quota has in use.
func limitMemory(ctx *pulumi.Context) error {
	patch, err := aaq.NewApplicationAwareResourceQuotaPatch(ctx, "memory", &aaq.ApplicationAwareResourceQuotaPatchArgs{
		Metadata: metav1.ObjectMetaPatchArgs{Namespace: pulumi.String("speech"), Name: pulumi.String("team")},
		Spec: aaq.ApplicationAwareResourceQuotaSpecPatchArgs{
			Hard: pulumi.StringMap{"requests.memory": pulumi.String("16Gi")},
		},
	})
	if err != nil {
		return err
	}
	ctx.Export("limits", patch.Spec.Hard())
	ctx.Export("used", patch.Status.Used())
	return nil
}

func Example_patch() { pulumi.Run(limitMemory) }
