package engine_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

func teamNamespace(name, team string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": team}}}
}

func teamQuota(name, team string, generation int64) *aaq.ApplicationAwareClusterResourceQuota {
	quota := &aaq.ApplicationAwareClusterResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: name, Generation: generation}}
	quota.Spec.Selector.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": team}}
	quota.Spec.Quota.Hard = corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(generation, resource.DecimalSI)}
	return quota
}

func TestMembersFollowSelectorsAndLabels(t *testing.T) {
	newEngine(t).Update(func(tx *engine.Tx) {
		q := tx.Quotas
		for _, step := range []struct {
			name   string
			change func()
			// want has the members of the quotas first and second.
			want string
		}{
			{"a quota before its namespace", func() { q.SetClusterQuota(teamQuota("first", "red", 1)) }, "[] []"},
			{"a namespace", func() { q.SetNamespace(teamNamespace("a", "red")) }, "[a] []"},
			{"another team's namespace", func() { q.SetNamespace(teamNamespace("b", "blue")) }, "[a] []"},
			{"a quota after its namespace", func() { q.SetClusterQuota(teamQuota("second", "red", 1)) }, "[a] [a]"},
			{"new limits", func() { q.SetClusterQuota(teamQuota("first", "red", 2)) }, "[a] [a]"},
			{"a new selector", func() { q.SetClusterQuota(teamQuota("first", "blue", 3)) }, "[b] [a]"},
			{"a new label", func() { q.SetNamespace(teamNamespace("a", "blue")) }, "[a b] []"},
			{"a deleted quota", func() { q.DeleteClusterQuota(teamQuota("first", "blue", 3)) }, "[] []"},
			{"its name for another team", func() { q.SetClusterQuota(teamQuota("first", "red", 1)) }, "[] []"},
		} {
			step.change()
			members := func(name string) []string {
				return slices.Sorted(slices.Values(tx.Ledger.Members(ledger.QuotaID{Name: name})))
			}
			if got := fmt.Sprint(members("first"), members("second")); got != step.want {
				t.Errorf("after %s, the members are %s, want %s", step.name, got, step.want)
			}
		}
	})
}

// BenchmarkEditAClusterQuota changes the limits of a quota that has ten of 5,000 namespaces.
func BenchmarkEditAClusterQuota(b *testing.B) {
	for _, quotas := range []int{1, 500} {
		b.Run(fmt.Sprint("quotas=", quotas), func(b *testing.B) {
			e := newEngine(b)
			e.Update(func(tx *engine.Tx) {
				for i := range 5000 {
					tx.Quotas.SetNamespace(teamNamespace(fmt.Sprint("namespace-", i), fmt.Sprint(i%500)))
				}
				for i := range quotas {
					tx.Quotas.SetClusterQuota(teamQuota(fmt.Sprint("quota-", i), fmt.Sprint(i), 1))
				}
			})
			e.Start()
			for generation := int64(2); b.Loop(); generation++ {
				e.Update(func(tx *engine.Tx) { tx.Quotas.SetClusterQuota(teamQuota("quota-0", "0", generation)) })
			}
		})
	}
}
