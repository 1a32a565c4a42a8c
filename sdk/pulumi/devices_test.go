package pulumi_test

import (
	"encoding/json"
	"testing"

	resourcev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/resource/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	lists "github.com/berth-dev/berth/sdk/pulumi/resource/v1"
)

func TestDeviceLists(t *testing.T) {
	t.Parallel()
	claim := resourcev1.ResourceClaimSpecArgs{Devices: resourcev1.DeviceClaimArgs{Requests: resourcev1.DeviceRequestArray{
		resourcev1.DeviceRequestArgs{Name: pulumi.String("card"), Exactly: resourcev1.ExactDeviceRequestArgs{DeviceClassName: pulumi.String("fpga")}},
	}}}
	slice := func(name string) *resourcev1.ResourceSliceArgs {
		return &resourcev1.ResourceSliceArgs{Metadata: named("", name), Spec: resourcev1.ResourceSliceSpecArgs{
			Driver: pulumi.String("fpga.example.com"), AllNodes: pulumi.Bool(true),
			Pool:    resourcev1.ResourcePoolArgs{Name: pulumi.String(name), Generation: pulumi.Int(1), ResourceSliceCount: pulumi.Int(1)},
			Devices: resourcev1.DeviceArray{resourcev1.DeviceArgs{Name: pulumi.String("card")}},
		}}
	}
	up(t, func(ctx *pulumi.Context) error {
		must(lists.NewDeviceClassList(ctx, "classes", &lists.DeviceClassListArgs{Items: map[string]*resourcev1.DeviceClassArgs{
			"fpga": {Metadata: named("", "fpga"), Spec: resourcev1.DeviceClassSpecArgs{Selectors: resourcev1.DeviceSelectorArray{
				resourcev1.DeviceSelectorArgs{Cel: resourcev1.CELDeviceSelectorArgs{Expression: pulumi.String(`device.driver == "fpga.example.com"`)}},
			}}},
		}}))
		must(lists.NewResourceSliceList(ctx, "slices", &lists.ResourceSliceListArgs{Items: map[string]*resourcev1.ResourceSliceArgs{
			"a": slice("rack-a"), "b": slice("rack-b"),
		}}))
		must(lists.NewResourceClaimList(ctx, "claims", &lists.ResourceClaimListArgs{Items: map[string]*resourcev1.ResourceClaimArgs{
			"shared": {Metadata: named("default", "shared"), Spec: claim},
		}}))
		must(lists.NewResourceClaimTemplateList(ctx, "templates", &lists.ResourceClaimTemplateListArgs{Items: map[string]*resourcev1.ResourceClaimTemplateArgs{
			"own": {Metadata: named("default", "own"), Spec: resourcev1.ResourceClaimTemplateSpecArgs{Spec: claim}},
		}}))
		return nil
	})

	// The scheduler needs every item of the four lists to place this pod.
	create(t, pod("default", "synthesis", 1, "")+`  resourceClaims: [{name: a, resourceClaimName: shared}, {name: b, resourceClaimTemplateName: own}]`)
	await(t, "-n default pod/synthesis", ".status.phase", "Running")

	outputs := up(t, func(ctx *pulumi.Context) error {
		claims := must(lists.GetResourceClaimList(ctx, "claims", map[string]pulumi.IDInput{"shared": pulumi.ID("default/shared")}))
		slices := must(lists.GetResourceSliceList(ctx, "slices", map[string]pulumi.IDInput{"b": pulumi.ID("rack-b")}))
		ctx.Export("holder", claims.Items["shared"].Status.ReservedFor().Index(pulumi.Int(0)).Name())
		ctx.Export("pool", slices.Items["b"].Spec.Pool().Name())
		return nil
	})
	expect(t, "outputs", outputs, map[string]any{"holder": "synthesis", "pool": "rack-b"})
}

// The guide's two programs differ as `berth convert` says, and Pulumi takes them for the same resources.
func TestMovingToV1(t *testing.T) {
	t.Parallel()
	var old, current recorder
	expect(t, "the program before", runWith(&old, before), nil)
	expect(t, "the program after", runWith(&current, after), nil)
	expect(t, "objects", len(current.objects()), 2)
	for i, now := range current.objects() {
		was := old.objects()[i]
		var converted map[string]any
		if err := json.Unmarshal(must(call(must(json.Marshal(was.Inputs.Mappable())), "berth", "convert", "-")), &converted); err != nil {
			t.Fatal(err)
		}
		expect(t, now.TypeToken, now.Inputs.Mappable(), converted)

		aliased := false
		for _, alias := range now.RegisterRPC.Aliases {
			aliased = aliased || alias.GetSpec().GetType() == was.TypeToken
		}
		expect(t, now.TypeToken+" is an alias of "+was.TypeToken, aliased && now.Name == was.Name, true)
	}

	up(t, after)
	expect(t, "the class", kubectl(t, "get -n default resourceclaimtemplate pair -o jsonpath={..exactly.deviceClassName}"), "large-gpu")
}
