// Package list makes a component of many resources of one kind. No API takes a list of objects, so each
// item is registered by itself.
package list

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// New registers the component, and under it one resource for each item.
func New[Args, Item any](
	ctx *pulumi.Context, token, name string, component pulumi.ComponentResource, items map[string]Args,
	register func(*pulumi.Context, string, Args, ...pulumi.ResourceOption) (Item, error), opts []pulumi.ResourceOption,
) (map[string]Item, error) {
	if err := ctx.RegisterComponentResource(token, name, component, opts...); err != nil {
		return nil, err
	}
	registered := make(map[string]Item, len(items))
	for _, key := range slices.Sorted(maps.Keys(items)) {
		item, err := register(ctx, name+"-"+key, items[key], pulumi.Parent(component))
		if err != nil {
			return nil, fmt.Errorf("item %q of list %q: %w", key, name, err)
		}
		registered[key] = item
	}
	return registered, ctx.RegisterResourceOutputs(component, pulumi.Map{})
}

// Get is New for objects that are only read.
func Get[State, Item any](
	ctx *pulumi.Context, token, name string, component pulumi.ComponentResource, ids map[string]pulumi.IDInput,
	get func(*pulumi.Context, string, pulumi.IDInput, *State, ...pulumi.ResourceOption) (Item, error), opts []pulumi.ResourceOption,
) (map[string]Item, error) {
	read := func(ctx *pulumi.Context, name string, id pulumi.IDInput, opts ...pulumi.ResourceOption) (Item, error) {
		return get(ctx, name, id, nil, opts...)
	}
	return New(ctx, token, name, component, ids, read, opts)
}
