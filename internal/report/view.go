package report

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/gate"
	"github.com/berth-dev/berth/internal/ledger"
	"github.com/berth-dev/berth/internal/terms"
)

// sweep queues every member's view of a cluster quota.
func (r *Reporter) sweep(_ context.Context, name string) error {
	id := ledger.QuotaID{Name: name}
	var members []string
	r.gate.Read(func(s gate.State) { members = s.Members(id) })
	for _, namespace := range members {
		r.sweptViews.add(ledger.Membership{Quota: id, Namespace: namespace})
	}
	return nil
}

// viewWriter returns a sync for views that calls permit before each write.
func (r *Reporter) viewWriter(permit func(context.Context) error) func(context.Context, ledger.Membership) error {
	return func(ctx context.Context, m ledger.Membership) error { return r.syncView(ctx, m, permit) }
}

func (r *Reporter) syncView(ctx context.Context, m ledger.Membership, permit func(context.Context) error) error {
	var (
		t        tally
		enforced metav1.Condition
		active   bool
	)
	r.gate.Read(func(s gate.State) {
		if _, member := s.UsedIn(m.Quota, m.Namespace); !member {
			return
		}
		// Past the cap, the list is partial anyway, and a copy in each of thousands of views would
		// fill the API's storage.
		quota, listed := s.ClusterQuota(m.Quota.Name), []string{m.Namespace}
		if s.Usage(m.Quota).Members <= aaq.MaxListedNamespaces {
			listed = firstSeen(quota, s.Members(m.Quota))
		}
		t, enforced = newTally(s, quota, listed), enforcedIn(s, m.Namespace, "here")
		_, active = s.Namespace(m.Namespace)
	})

	views := r.aaq.ApplicationAwareAppliedClusterResourceQuotas(m.Namespace)
	have, err := r.viewCache.ApplicationAwareAppliedClusterResourceQuotas(m.Namespace).Get(m.Quota.Name)
	exists := err == nil
	switch {
	case t.quota == nil && exists:
		return client.IgnoreNotFound(views.Delete(ctx, have.Name, metav1.DeleteOptions{}))
	case t.quota == nil || t.quota.DeletionTimestamp != nil || !active:
		return nil
	case !exists:
		have = &aaq.ApplicationAwareAppliedClusterResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Quota.Name}}
	}

	want := have.DeepCopy()
	adopt(want, t.quota, "ApplicationAwareClusterResourceQuota")
	// A tenant cannot read the cluster quota, so the view also says how it orders pods.
	for name := range terms.Annotations(want) {
		delete(want.Annotations, name)
	}
	annotations := terms.Annotations(t.quota)
	maps.Copy(annotations, want.Annotations)
	want.Annotations, want.Spec = annotations, *t.quota.Spec.DeepCopy()
	t.write(&want.Status, enforced, 0)
	setCounted(&want.Status.QuotaOverview, t.usage.Doubt, t.usage.Doubt != nil && t.usage.Doubt.ID.Namespace == m.Namespace)

	if equality.Semantic.DeepEqual(want, have) {
		return nil
	}
	if err := permit(ctx); err != nil {
		return err
	}
	if exists {
		_, err = views.Update(ctx, want, metav1.UpdateOptions{})
	} else {
		_, err = views.Create(ctx, want, metav1.CreateOptions{})
	}
	return err
}
