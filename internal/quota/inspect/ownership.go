package inspect

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// An ownership finds out which objects of a namespace are below one owner. It lists each kind that it meets once, since a
// CronJob may have a thousand Jobs.
type ownership struct {
	*Cluster
	namespace string
	top       schema.GroupKind
	// below has the answer for each object that has been looked at.
	below map[types.UID]bool
	// owners has the owner references of the objects of the listed kinds.
	owners map[types.UID][]metav1.OwnerReference
	listed sets.Set[schema.GroupKind]
	// unreadable has the resources that the caller may not list.
	unreadable []string
}

func (c *Cluster) newOwnership(namespace string, top schema.GroupKind, uid types.UID) *ownership {
	return &ownership{
		Cluster: c, namespace: namespace, top: top, below: map[types.UID]bool{uid: true},
		owners: map[types.UID][]metav1.OwnerReference{}, listed: sets.New[schema.GroupKind](),
	}
}

// leadsToTop reports whether one of some references is to the top owner, or to an object below it.
func (o *ownership) leadsToTop(ctx context.Context, references ...metav1.OwnerReference) (bool, error) {
	for _, reference := range references {
		if _, known := o.below[reference.UID]; !known {
			o.below[reference.UID] = false // which ends a cycle of owners
			if err := o.list(ctx, schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind()); err != nil {
				return false, err
			}
			below, err := o.leadsToTop(ctx, o.owners[reference.UID]...)
			if err != nil {
				return false, err
			}
			o.below[reference.UID] = below
		}
		if o.below[reference.UID] {
			return true, nil
		}
	}
	return false, nil
}

func (o *ownership) list(ctx context.Context, kind schema.GroupKind) error {
	if o.listed.Has(kind) {
		return nil
	}
	o.listed.Insert(kind)
	mapping, err := o.mapper.RESTMapping(kind)
	if meta.IsNoMatchError(err) || err == nil && mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		return nil // nothing in a namespace can own it
	} else if err != nil {
		return err
	}
	objects, err := o.metadata.Resource(mapping.Resource).Namespace(o.namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		if kind != o.top {
			o.unreadable = append(o.unreadable, mapping.Resource.GroupResource().String())
		}
		return nil
	} else if err != nil {
		return err
	}
	for _, object := range objects.Items {
		o.owners[object.UID] = object.OwnerReferences
	}
	return nil
}
