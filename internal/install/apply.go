package install

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FieldOwner applies every object.
const FieldOwner = client.FieldOwner("berth")

// A Ref names an object of any kind.
type Ref struct {
	Kind            schema.GroupVersionKind
	Namespace, Name string
}

func (r Ref) String() string { return r.Kind.Kind + " " + r.Name }

// Object returns one that has only its name.
func (r Ref) Object() *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name}}
	object.SetGroupVersionKind(r.Kind)
	return object
}

// RefOf names what a configuration applies to.
func RefOf(object runtime.ApplyConfiguration) Ref {
	if whole, ok := object.(client.Object); ok {
		return Ref{whole.GetObjectKind().GroupVersionKind(), whole.GetNamespace(), whole.GetName()}
	}
	typed := object.(interface {
		GetAPIVersion() *string
		GetKind() *string
		GetNamespace() *string
		GetName() *string
	})
	return Ref{schema.FromAPIVersionAndKind(*typed.GetAPIVersion(), *typed.GetKind()), ptr.Deref(typed.GetNamespace(), ""), *typed.GetName()}
}

// Apply uses server-side apply, and takes over the fields that it sets.
func Apply(ctx context.Context, c client.Client, objects ...runtime.ApplyConfiguration) error {
	for _, object := range objects {
		ref := RefOf(object)
		if err := c.Apply(ctx, object, FieldOwner, client.ForceOwnership); err != nil {
			return fmt.Errorf("apply %s: %w", ref, err)
		}
	}
	return nil
}

// enforce is Apply that also takes out what others have added, other than to the metadata. One more
// condition is enough to turn an admission object off.
func enforce(ctx context.Context, c client.Client, objects ...runtime.ApplyConfiguration) error {
	for _, object := range objects {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return err
		}
		wanted := &unstructured.Unstructured{Object: content}
		stored := wanted.DeepCopy()
		if err := Apply(ctx, c, client.ApplyConfigurationFromUnstructured(stored)); err != nil {
			return err
		}
		if slices.ContainsFunc(stored.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool { return f.Manager != string(FieldOwner) && f.Subresource == "" }) {
			wanted.Object["metadata"] = stored.Object["metadata"]
			if err := c.Update(ctx, wanted, FieldOwner); err != nil {
				return fmt.Errorf("restore %s: %w", RefOf(object), err)
			}
		}
	}
	return nil
}

// Absent reports whether an error says that an object, or its whole kind, does not exist.
func Absent(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }

// Existing returns those of the objects that exist.
func Existing(ctx context.Context, c client.Client, refs []Ref) (present []Ref, err error) {
	for _, ref := range refs {
		object := ref.Object()
		if err := c.Get(ctx, client.ObjectKeyFromObject(object), object); err == nil {
			present = append(present, ref)
		} else if !Absent(err) {
			return nil, err
		}
	}
	return present, nil
}

// Delete deletes those of the objects that exist.
func Delete(ctx context.Context, c client.Client, refs ...Ref) error {
	for _, ref := range refs {
		if err := c.Delete(ctx, ref.Object()); err != nil && !Absent(err) {
			return fmt.Errorf("delete %s: %w", ref, err)
		}
	}
	return nil
}
