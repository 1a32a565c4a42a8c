// Package specs reads what quota objects and the AAQ object ask for, and finds the mistakes in them.
package specs

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// NamespaceQuota returns the part of a namespace quota that the gate holds: every key but those
// that count other objects. A sidecar evaluator may charge a pod to a key of its own.
func NamespaceQuota(object *aaq.ApplicationAwareResourceQuota) ledger.Quota {
	quota := newQuota(ledger.QuotaID{Namespace: object.Namespace, Name: object.Name}, object.Annotations, object.Spec.ResourceQuotaSpec, object.Spec.Guaranteed)
	quota.Nodes = NodeLabel(object.Spec.NodeSelector)
	for key := range Delegated(object) {
		if _, counted := charge.CountedResource(key); counted {
			delete(quota.Hard, ledger.Key(key))
		}
	}
	return quota
}

// Delegated returns the part of a namespace quota that goes into a native ResourceQuota.
func Delegated(object *aaq.ApplicationAwareResourceQuota) corev1.ResourceList {
	delegated := corev1.ResourceList{}
	for key, hard := range object.Spec.Hard {
		if !charge.IsPodKey(key) {
			delegated[key] = charge.Quantity(ledger.Key(key), charge.Amount(hard))
		}
	}
	return delegated
}

// ClusterQuota reads a cluster quota, or a namespace's view of one.
func ClusterQuota(object metav1.Object, spec aaq.ApplicationAwareClusterResourceQuotaSpec) ledger.Quota {
	quota := newQuota(ledger.QuotaID{Name: object.GetName()}, object.GetAnnotations(), spec.Quota, spec.Guaranteed)
	quota.Nodes = NodeLabel(spec.NodeSelector)
	return quota
}

func newQuota(id ledger.QuotaID, annotations map[string]string, spec corev1.ResourceQuotaSpec, guaranteed corev1.ResourceList) ledger.Quota {
	seconds := func(name string, fallback time.Duration) int64 {
		return int64(durationOr(annotations[name], fallback).Seconds())
	}
	return ledger.Quota{
		ID:              id,
		Hard:            charge.Amounts(spec.Hard),
		Guaranteed:      guaranteedAmounts(guaranteed),
		Covers:          charge.Covers(spec),
		Scopes:          scopesOf(spec),
		ForPods:         func(key ledger.Key) bool { return charge.IsPodKey(corev1.ResourceName(key)) },
		IsDevice:        func(key ledger.Key) bool { return IsDevice(corev1.ResourceName(key)) },
		Order:           order(annotations),
		ReserveAfter:    seconds(aaq.ReserveAfterAnnotation, DefaultReserveAfter),
		RequireRequests: strings.EqualFold(annotations[aaq.RequireRequestsAnnotation], "true"),
		Weight:          weight(annotations[aaq.WeightAnnotation]),
		HalfLife:        seconds(aaq.HalfLifeAnnotation, 0),
		MinimumRun:      seconds(aaq.MinimumRunAnnotation, DefaultMinimumRun),
	}
}

// scopesOf returns a text that is equal for quotas with the same scopes, in whichever order and form they are written.
func scopesOf(spec corev1.ResourceQuotaSpec) string {
	var scopes []string
	for _, scope := range spec.Scopes {
		scopes = append(scopes, fmt.Sprint(scope, corev1.ScopeSelectorOpExists, []string(nil)))
	}
	for _, r := range ptr.Deref(spec.ScopeSelector, corev1.ScopeSelector{}).MatchExpressions {
		scopes = append(scopes, fmt.Sprint(r.ScopeName, r.Operator, slices.Sorted(slices.Values(r.Values))))
	}
	slices.Sort(scopes)
	return strings.Join(slices.Compact(scopes), " ")
}

// Members returns the test for whether a cluster quota selects a namespace. After an error the test
// selects none.
func Members(selector aaq.ClusterResourceQuotaSelector) (selects func(namespace metav1.Object) bool, err error) {
	byLabel := labels.Everything()
	if selector.LabelSelector != nil {
		if byLabel, err = metav1.LabelSelectorAsSelector(selector.LabelSelector); err != nil {
			byLabel = labels.Nothing()
		}
	}
	return func(namespace metav1.Object) bool {
		for name, want := range selector.AnnotationSelector {
			if value, set := namespace.GetAnnotations()[name]; !set || value != want {
				return false
			}
		}
		return byLabel.Matches(labels.Set(namespace.GetLabels()))
	}, err
}
