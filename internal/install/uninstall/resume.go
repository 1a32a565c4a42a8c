package uninstall

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	owners := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.Resource.GroupVersion().WithKind(kind.Name + "List"))
		return list, c.Client.List(ctx, list, client.Limit(options.Limit), client.Continue(options.Continue))
	})
	err := owners.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		owner := object.(*unstructured.Unstructured)
		suspended, _, _ := unstructured.NestedBool(owner.Object, kind.SuspendField...)
		if !suspended || !suspension.IsByBerth(kind, owner) {
			return nil
		}
		patch, err := suspension.Patch(kind, owner.GetResourceVersion(), nil)
		if err != nil {
			return err
		}
		name := fmt.Sprintf("%s %s/%s", kind.Name, owner.GetNamespace(), owner.GetName())
		if err := c.Client.Patch(ctx, owner, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return client.IgnoreNotFound(fmt.Errorf("resume %s: %w", name, err))
		}
		c.Say("      resumed: %s", name)
		return nil
	})
	if meta.IsNoMatchError(err) {
		return nil // its framework is not installed
	}
	return client.IgnoreNotFound(err)
}
