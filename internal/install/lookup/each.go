package lookup

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/install"
)

// pageSize bounds the memory that a list of all pods takes.
const pageSize = 500

// Each visits all objects of a kind, a page at a time. A kind that is not served has none.
func Each[T runtime.Object](ctx context.Context, c client.Client, blank client.ObjectList, visit func(T)) error {
	for next := ""; ; {
		page := blank.DeepCopyObject().(client.ObjectList)
		if err := c.List(ctx, page, client.Limit(pageSize), client.Continue(next)); install.Absent(err) {
			return nil
		} else if err != nil {
			return err
		}
		err := meta.EachListItemWithAlloc(page, func(object runtime.Object) error {
			visit(object.(T))
			return nil
		})
		next = page.GetContinue()
		if err != nil || next == "" {
			return err
		}
	}
}
