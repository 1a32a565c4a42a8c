package report

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/gate"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// viewWriter returns a sync for views. Unless it is to follow the total, that alone is no reason to write
// the view of a large quota.
func (r *Reporter) viewWriter(followTotal bool) func(context.Context, ledger.Membership) error {
	return func(ctx context.Context, m ledger.Membership) error { return r.syncView(ctx, m, followTotal) }
}

func (r *Reporter) syncView(ctx context.Context, m ledger.Membership, followTotal bool) error {
	var (
		t             clusterUsage
		around        specs.Surroundings
		active, large bool
	)
	r.gate.Read(func(s gate.State) {
		if _, member := s.UsedIn(m.Quota, m.Namespace); !member {
			return
		}
		// Past the cap, the list is partial anyway, and a copy in each of thousands of views would
		// fill the API's storage.
		quota, listed := s.ClusterQuota(m.Quota.Name), []string{m.Namespace}
		large = s.Usage(m.Quota).Members > listCap(quota)
		if !large {
			listed = firstSeen(quota, s.Members(m.Quota))
		}
		// A tenant reads the view, so its conditions tell of no other member.
		t, around = newClusterUsage(s, quota, listed), s.Surroundings(m.Namespace)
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
	for name := range specs.Annotations(want) {
		delete(want.Annotations, name)
	}
	annotations := specs.Annotations(t.quota)
	maps.Copy(annotations, want.Annotations)
	want.Annotations, want.Spec = annotations, *t.quota.Spec.DeepCopy()
	t.write(&want.Status, 0, enforcedIn(around), specs.Effective(around.Warnings(want.Spec.Quota)))
	setCounted(&want.Status.QuotaOverview, t.usage.Unknown, t.usage.Unknown != nil && t.usage.Unknown.ID.Namespace == m.Namespace)

	compared := *want
	if status, old := &compared.Status, have.Status; large && !followTotal {
		status.Total.Used, status.Summary, status.Waiting, status.NamespaceCount = old.Total.Used, old.Summary, old.Waiting, old.NamespaceCount
	}
	if equality.Semantic.DeepEqual(&compared, have) && large == (have.Status.TotalTime != nil) {
		return nil
	}
	want.Status.TotalTime = nil
	if large {
		want.Status.TotalTime = new(metav1.Now())
	}
	if exists {
		_, err = views.Update(ctx, want, metav1.UpdateOptions{})
	} else {
		_, err = views.Create(ctx, want, metav1.CreateOptions{})
	}
	if large && t.usage.Unknown != nil {
		r.sweepAll(m.Quota.Name) // an unknown use can begin and end between two sweeps
	}
	return err
}
