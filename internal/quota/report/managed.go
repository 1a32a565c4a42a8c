package report

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
)

const quotaKind = "ApplicationAwareResourceQuota"

// withSuffix joins two parts into an object name. A base that is too long ends in a hash of itself.
func withSuffix(base, suffix string) string {
	if room := validation.DNS1123SubdomainMaxLength - len(suffix); len(base) > room {
		hash := fmt.Sprintf("-%.4x", sha256.Sum256([]byte(base)))
		base = strings.TrimRight(base[:room-len(hash)], ".") + hash
	}
	return base + suffix
}

func managedName(namespace, quota string) types.NamespacedName {
	return types.NamespacedName{Namespace: namespace, Name: withSuffix(quota, aaq.ManagedQuotaSuffix)}
}

func (r *Reporter) managedError(name types.NamespacedName) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.managedErrors[name]
}

// syncManaged keeps the ResourceQuota through which Kubernetes enforces a namespace quota's object
// counts and storage.
func (r *Reporter) syncManaged(ctx context.Context, name types.NamespacedName) error {
	quotas, err := r.quotaCache.ApplicationAwareResourceQuotas(name.Namespace).List(labels.Everything())
	if err != nil {
		return err
	}
	var owner *aaq.ApplicationAwareResourceQuota
	if i := slices.IndexFunc(quotas, func(q *aaq.ApplicationAwareResourceQuota) bool { return managedName(q.Namespace, q.Name) == name }); i >= 0 {
		owner = quotas[i]
		defer r.quotas.add(ledger.QuotaID{Namespace: owner.Namespace, Name: owner.Name})
	}
	err = r.writeManaged(ctx, name, owner)

	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil || staleCache(err) {
		delete(r.managedErrors, name)
	} else {
		r.managedErrors[name] = err
	}
	return err
}

func (r *Reporter) writeManaged(ctx context.Context, name types.NamespacedName, owner *aaq.ApplicationAwareResourceQuota) error {
	quotas := r.kube.CoreV1().ResourceQuotas(name.Namespace)
	have, err := r.managedCache.ResourceQuotas(name.Namespace).Get(name.Name)
	exists := err == nil
	remove := func() error {
		return client.IgnoreNotFound(quotas.Delete(ctx, name.Name, *metav1.NewPreconditionDeleteOptions(string(have.UID))))
	}
	if owner == nil || len(specs.Delegated(owner)) == 0 {
		// One that has no owner was orphaned on purpose, or is somebody else's.
		if exists && slices.ContainsFunc(have.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Kind == quotaKind }) {
			return remove()
		}
		return nil
	}
	if owner.DeletionTimestamp != nil {
		return nil
	}

	derive := func(from *corev1.ResourceQuota) *corev1.ResourceQuota {
		want := from.DeepCopy()
		adopt(want, owner, quotaKind)
		want.Spec = corev1.ResourceQuotaSpec{Hard: specs.Delegated(owner), Scopes: owner.Spec.Scopes, ScopeSelector: owner.Spec.ScopeSelector}
		return want
	}
	create := func() error {
		_, err := quotas.Create(ctx, derive(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: name.Name}}), metav1.CreateOptions{})
		return err
	}
	if !exists {
		// The cache also lacks one whose label was removed.
		have, err = quotas.Get(ctx, name.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return create()
		} else if err != nil {
			return err
		}
	}
	switch want := derive(have); {
	case equality.Semantic.DeepEqual(want, have):
		return nil
	case !slices.Equal(want.Spec.Scopes, have.Spec.Scopes):
		// The scopes of a ResourceQuota cannot be changed.
		if err := remove(); err != nil {
			return err
		}
		return create()
	default:
		_, err := quotas.Update(ctx, want, metav1.UpdateOptions{})
		return err
	}
}
