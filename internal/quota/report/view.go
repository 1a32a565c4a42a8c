package report

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// viewWriter returns a sync for views. Unless it is to follow the total, that alone is no reason to write
// the view of a large quota.
func (r *Reporter) viewWriter(followTotal bool) func(context.Context, ledger.Membership) error {
	return func(ctx context.Context, m ledger.Membership) error { return r.syncView(ctx, m, followTotal) }
}

func (r *Reporter) syncView(ctx context.Context, m ledger.Membership, followTotal bool) error {
	q, terminating := r.snapshots.AppliedQuota(m)
	views := r.aaq.ApplicationAwareAppliedClusterResourceQuotas(m.Namespace)
	have, err := r.viewCache.ApplicationAwareAppliedClusterResourceQuotas(m.Namespace).Get(m.Quota.Name)
	exists := err == nil
	switch {
	case q == nil && exists:
		return client.IgnoreNotFound(views.Delete(ctx, have.Name, metav1.DeleteOptions{}))
	case q == nil || q.Object.DeletionTimestamp != nil || terminating:
		return nil
	case !exists:
		have = &aaq.ApplicationAwareAppliedClusterResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Quota.Name}}
	}

	want := have.DeepCopy()
	adopt(want, q.Object, "ApplicationAwareClusterResourceQuota")
	// A tenant cannot read the cluster quota, so the view also says how it orders pods.
	for name := range specs.Annotations(want) {
		delete(want.Annotations, name)
	}
	annotations := specs.Annotations(q.Object)
	maps.Copy(annotations, want.Annotations)
	want.Annotations, want.Spec = annotations, *q.Object.Spec.DeepCopy()
	writeClusterStatus(q, &want.Status, 0, enforcedIn(q.Surroundings), true)
	setCounted(&want.Status.QuotaOverview, q.Usage.Unknown, q.Usage.Unknown != nil && q.Usage.Unknown.ID.Namespace == m.Namespace)

	compared := *want
	if status, old := &compared.Status, have.Status; q.Partial && !followTotal {
		status.Total.Used, status.Summary, status.Waiting, status.NamespaceCount = old.Total.Used, old.Summary, old.Waiting, old.NamespaceCount
		status.Borrowed, status.GuaranteedToTeams = old.Borrowed, old.GuaranteedToTeams
	}
	if equality.Semantic.DeepEqual(&compared, have) && q.Partial == (have.Status.TotalTime != nil) {
		return nil
	}
	want.Status.TotalTime = nil
	if q.Partial {
		want.Status.TotalTime = new(metav1.Now())
	}
	if exists {
		_, err = views.Update(ctx, want, metav1.UpdateOptions{})
	} else {
		_, err = views.Create(ctx, want, metav1.CreateOptions{})
	}
	if q.Partial && q.Usage.Unknown != nil {
		r.sweepAll(m.Quota.Name) // an unknown use can begin and end between two sweeps
	}
	return err
}
