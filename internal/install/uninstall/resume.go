package uninstall

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/quota/gang/framework"
	"github.com/berth-dev/berth/internal/quota/gang/suspension"
)

// resumeOwners resumes what the controller was sending back to the queue when it stopped, since nothing else would.
func (c uninstaller) resumeOwners(ctx context.Context) error {
	for _, kind := range framework.Kinds {
		if kind.SuspendField == nil {
			continue
		}
		if err := c.Await(ctx, func(ctx context.Context) error { return c.resumeKind(ctx, kind) }); err != nil {
			return err
		}
	}
	return nil
}

func (c uninstaller) resumeKind(ctx context.Context, kind *framework.Kind) error {
	var owners []*unstructured.Unstructured
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.Resource.GroupVersion().WithKind(kind.Name + "List"))
	if err := lookup.Each(ctx, c.Client, list, func(owner *unstructured.Unstructured) {
		if suspended, _, _ := unstructured.NestedBool(owner.Object, kind.SuspendField...); suspended && suspension.IsByBerth(kind, owner) {
			owners = append(owners, owner)
		}
	}); err != nil {
		return err
	}
	for _, owner := range owners {
		patch, err := suspension.Resume.Patch(kind, owner.GetResourceVersion())
		if err != nil {
			return err
		}
		name := fmt.Sprintf("%s %s/%s", kind.Name, owner.GetNamespace(), owner.GetName())
		if err := c.Client.Patch(ctx, owner, client.RawPatch(types.MergePatchType, patch)); err == nil {
			c.Say("      resumed: %s", name)
		} else if !apierrors.IsNotFound(err) {
			return fmt.Errorf("resume %s: %w", name, err)
		}
	}
	return nil
}
