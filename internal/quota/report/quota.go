package report

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
)

func (r *Reporter) syncQuota(ctx context.Context, id ledger.QuotaID) error {
	q := r.snapshots.Quota(id)
	if q == nil {
		return nil
	}
	quota, usage, around := q.Object, q.Usage, q.Surroundings

	name := managedName(id.Namespace, id.Name)
	if managed, err := r.managedCache.ResourceQuotas(name.Namespace).Get(name.Name); err == nil {
		for key := range specs.Delegated(quota) {
			if used, counted := managed.Status.Used[key]; counted {
				usage.Used[ledger.Key(key)] = charge.Amount(used)
			}
		}
	}
	enforced := enforcedIn(around)
	if err := r.managedError(name); err != nil && enforced.Status == metav1.ConditionTrue {
		enforced = notEnforced(aaq.ReasonManagedQuotaFailed, "Object counts and storage are not enforced as written, because ResourceQuota %s cannot be written: %v", name.Name, err)
	}

	want := quota.DeepCopy()
	want.Status.ResourceQuotaStatus = quotaStatus(quota.Spec.Hard, usage.Used)
	g := guarantees{Guarantees: q.Guarantees, id: id, hard: quota.Spec.Hard, guaranteed: quota.Spec.Guaranteed}
	g.setAmounts(&want.Status.QuotaOverview, want.Status.Used)
	setOverview(&want.Status.QuotaOverview, want.Status.ResourceQuotaStatus, usage.Waiting, quota.Generation,
		enforced, specs.Effective(around.Warnings(quota.Spec.ResourceQuotaSpec, quota.Spec.Guaranteed, quota.Spec.NodeSelector)))
	g.setCondition(&want.Status.QuotaOverview, quota.Generation)
	setCounted(&want.Status.QuotaOverview, usage.Unknown, true)
	if equality.Semantic.DeepEqual(want.Status, quota.Status) {
		return nil
	}
	_, err := r.aaq.ApplicationAwareResourceQuotas(id.Namespace).UpdateStatus(ctx, want, metav1.UpdateOptions{})
	return err
}

// holdsNobody reports whether no pod waits under a quota. Where one does, someone may be looking at the status to see why.
func (r *Reporter) holdsNobody(id ledger.QuotaID) bool { return r.snapshots.Usage(id).Waiting == 0 }

// quotaStatus gives every limited key a use, if only zero.
func quotaStatus(hard corev1.ResourceList, used ledger.Amounts) corev1.ResourceQuotaStatus {
	status := corev1.ResourceQuotaStatus{Hard: hard.DeepCopy(), Used: corev1.ResourceList{}}
	for key := range hard {
		status.Used[key] = charge.Quantity(ledger.Key(key), used[ledger.Key(key)])
	}
	return status
}

func setOverview(overview *aaq.QuotaOverview, status corev1.ResourceQuotaStatus, waiting int, generation int64, conditions ...metav1.Condition) {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(status.Used)) {
		part := fmt.Sprintf("%s: %s", key, new(status.Used[key]))
		if hard, limited := status.Hard[key]; limited {
			part += "/" + hard.String()
		}
		if guaranteed, found := overview.Guaranteed[key]; found {
			part += fmt.Sprintf(" (%s guaranteed)", &guaranteed)
		}
		parts = append(parts, part)
	}
	overview.Summary = strings.Join(parts, ", ")
	overview.Waiting = new(int32(waiting))
	for _, condition := range conditions {
		condition.ObservedGeneration = generation
		meta.SetStatusCondition(&overview.Conditions, condition)
	}
}

// setCounted says so while a pod holds an unknown amount of a quota.
func setCounted(overview *aaq.QuotaOverview, unknown *ledger.UnknownCost, named bool) {
	if unknown == nil {
		meta.RemoveStatusCondition(&overview.Conditions, aaq.ConditionCounted)
		return
	}
	meta.SetStatusCondition(&overview.Conditions, metav1.Condition{
		Type: aaq.ConditionCounted, Status: metav1.ConditionFalse, Reason: aaq.ReasonUnpricedPod,
		Message: "The use may be higher than shown, and no pod may add to it, as " + explain.UnknownCost(*unknown, named),
	})
}

// enforcedIn says whether a quota is enforced in all of its members.
func enforcedIn(around specs.Surroundings) metav1.Condition {
	if warning, found := around.Ungated(); found {
		return notEnforced(warning.Reason, "%s", warning.Message)
	}
	return metav1.Condition{Type: aaq.ConditionEnforced, Status: metav1.ConditionTrue, Reason: aaq.ReasonGated, Message: "Pods over this quota wait."}
}

func notEnforced(reason, format string, args ...any) metav1.Condition {
	return metav1.Condition{Type: aaq.ConditionEnforced, Status: metav1.ConditionFalse, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// adopt marks an object as derived from a quota, and leaves what others put on it alone.
func adopt(object, owner metav1.Object, ownerKind string) {
	labels := map[string]string{}
	maps.Copy(labels, object.GetLabels())
	labels[aaq.ManagedLabel] = "true"
	object.SetLabels(labels)
	object.SetOwnerReferences([]metav1.OwnerReference{{
		APIVersion: aaq.SchemeGroupVersion.String(), Kind: ownerKind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true),
	}})
}
