package gate_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// teamWithGuarantee makes a gated namespace with a quota named team. Its limits may be empty.
func (w *world) teamWithGuarantee(hard, guaranteed string, labels ...string) *quota {
	w.Helper()
	q := newQuota(w.namespace(labels...), "team", hard)
	q.Spec.Guaranteed = amounts(guaranteed)
	w.create(q)
	return q
}

// department makes a cluster quota that selects by a label of its own, so that it can nest in others or overlap them.
func (w *world) department(hard, guaranteed string) (label string, q *clusterQuota) {
	w.Helper()
	name := w.unique("department")
	q = selecting(name+"=member", hard)
	q.Name, q.Spec.Guaranteed = name, amounts(guaranteed)
	w.create(q)
	return name + "=member", q
}

// guaranteedIs checks the condition Guaranteed, whose name and reasons are part of the API. An empty reason wants none.
func guaranteedIs(overview aaq.QuotaOverview, reason string, parts ...string) error {
	condition := meta.FindStatusCondition(overview.Conditions, "Guaranteed")
	switch {
	case condition == nil && reason == "":
		return nil
	case condition == nil || condition.Reason != reason || (condition.Status == metav1.ConditionTrue) != (reason == "AsExpected"):
		return fmt.Errorf("Guaranteed is %v, want the reason %q", condition, reason)
	}
	return verify.Contains(condition.Message, parts...)
}

func (w *world) guaranteeShows(q *quota, reason string, parts ...string) *quota {
	w.Helper()
	return until(w, q, func(q *quota) error { return guaranteedIs(q.Status.QuotaOverview, reason, parts...) })
}

func (w *world) clusterGuaranteeShows(q *clusterQuota, reason string, parts ...string) *clusterQuota {
	w.Helper()
	return until(w, q, func(q *clusterQuota) error { return guaranteedIs(q.Status.QuotaOverview, reason, parts...) })
}

func TestStatusShowsWhatIsGuaranteedAndBorrowed(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		label, pool := w.sharedQuota("requests.cpu=8")
		w.clusterUses(pool, "requests.cpu=0")
		w.clusterGuaranteeShows(pool, "")

		// The second has no limit of its own, and spells the key in another way than the cluster quota.
		limited, unlimited := w.teamWithGuarantee("requests.cpu=6", "requests.cpu=2", label), w.teamWithGuarantee("", "cpu=3", label)
		w.released(w.pod(limited.Namespace, "pod", "cpu=2500m"), w.pod(unlimited.Namespace, "pod", "cpu=1"))
		shows := func(q *quota, want string) {
			until(w, q, func(q *quota) error {
				s := q.Status
				got := fmt.Sprintf("%s; %s; %s; %s; %s", spelled(s.Hard), spelled(s.Used), spelled(s.Guaranteed), spelled(s.Borrowed), s.Summary)
				return errors.Join(verify.Equal("status", got, want), guaranteedIs(s.QuotaOverview, "AsExpected"))
			})
		}
		shows(limited, "requests.cpu=6; requests.cpu=2500m; requests.cpu=2; requests.cpu=500m; requests.cpu: 2500m/6 (2 guaranteed)")
		shows(unlimited, "; cpu=1; cpu=3; cpu=0; cpu: 1 (3 guaranteed)")
		w.released(w.pod(unlimited.Namespace, "more", "cpu=3"))
		shows(unlimited, "; cpu=4; cpu=3; cpu=1; cpu: 4 (3 guaranteed)")
		until(w, viewOf(pool, limited.Namespace), func(view *appliedView) error {
			return errors.Join(verify.Equal("sum", spelled(view.Status.GuaranteedToTeams), "requests.cpu=5"), guaranteedIs(view.Status.QuotaOverview, "AsExpected"))
		})

		team := "resourcequota=team namespace=" + limited.Namespace
		w.measures("berth_resourcequota_guaranteed", team+" resource=requests.cpu unit=core", 2)
		w.measures("berth_resourcequota_borrowed", team+" resource=requests.cpu unit=core", 0.5)
		w.measures("berth_resourcequota_guarantee_blocked", team, 0)

		holders, err := w.asking("").Quotas(w.Context(), unlimited.Namespace)
		w.Must(err)
		list, err := w.asking("").Holders(w.Context(), unlimited.Namespace, holders.Items[0])
		w.Must(err)
		w.Must(verify.Equal("holders", spelledUsages(*list), "Pod/more 1 cpu=3, Pod/pod 1 cpu=1"))

		w.remove(unlimited)
		w.patch(limited, `{"spec":{"guaranteed":null}}`)
		status := w.guaranteeShows(limited, "").Status
		w.Must(verify.Equal("what is left", spelled(status.Guaranteed)+spelled(status.Borrowed), ""))
		w.Must(verify.Equal("sum", spelled(w.clusterGuaranteeShows(pool, "").Status.GuaranteedToTeams), ""))
	})
}

func TestGuaranteesThatAddUpToTooMuchShowInACondition(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		label, pool := w.sharedQuota("cpu=4")
		first := w.teamWithGuarantee("", "cpu=3", label)
		w.guaranteeShows(first, "AsExpected")

		// Nothing about the first team changes, and yet its status must.
		second := w.teamWithGuarantee("", "requests.cpu=2", label)
		w.guaranteeShows(first, "Overcommitted", "cluster quota "+pool.Name)
		w.guaranteeShows(second, "Overcommitted")
		w.clusterGuaranteeShows(pool, "Overcommitted", "add up to 5, and its limit is 4")
		w.patch(second, `{"spec":{"guaranteed":{"requests.cpu":1}}}`)
		w.guaranteeShows(first, "AsExpected")
		w.patch(pool, `{"spec":{"quota":{"hard":{"cpu":3}}}}`)
		w.guaranteeShows(first, "Overcommitted")
		w.remove(pool)
		w.guaranteeShows(first, "NoClusterQuota", "guarantee of cpu")
	})
}

func TestNestedQuotasKnowTheirParent(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		all, company := w.sharedQuota("cpu=8")
		own, department := w.department("", "cpu=2")
		team := w.teamWithGuarantee("cpu=4", "cpu=3", all, own)
		w.clusterGuaranteeShows(department, "Overcommitted", "add up to 3, and its own is 2", "no wider cluster quota")

		outside := newQuota(w.namespace(all), "team", "cpu=2")
		w.create(outside)
		w.patch(department, `{"spec":{"guaranteed":{"cpu":3}}}`)
		w.Must(verify.Equal("parent", w.clusterGuaranteeShows(department, "AsExpected").Status.Parent, company.Name))
		w.released(w.pod(team.Namespace, "pod", "cpu=4"), w.pod(outside.Namespace, "pod", "cpu=1"))
		until(w, department, func(q *clusterQuota) error { return verify.Equal("borrowed", spelled(q.Status.Borrowed), "cpu=1") })

		tree := func(user, namespace, want string) {
			w.Eventually(func() error {
				quotas, err := w.asking(user).Quotas(w.Context(), namespace)
				var lines []string
				for _, q := range quotas.Items {
					line := q.Name + " in " + q.Parent
					for _, g := range q.Guarantees {
						line += fmt.Sprintf(": %s+%s of %s", &g.Own, &g.Borrowed, &g.Guaranteed)
					}
					lines = append(lines, line)
				}
				return errors.Join(err, verify.Equal("quotas", strings.Join(lines, "; "), want))
			})
		}
		tree(w.viewer(team.Namespace), team.Namespace, fmt.Sprintf("team in %s: 3+1 of 3; %[1]s in %s: 3+1 of 3; %[2]s in ", department.Name, company.Name))
		tree("", outside.Namespace, fmt.Sprintf("team in %s: 0+1 of 0; %[1]s in ", company.Name))
	})
}

func TestGuaranteesUnderQuotasThatOverlapShowInACondition(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		left, first := w.department("cpu=4", "")
		right, second := w.department("cpu=4", "")
		team, onlyLeft := w.teamWithGuarantee("", "cpu=1", left, right), w.namespace(left)
		w.guaranteeShows(team, "AsExpected")

		onlyRight := w.namespace(right)
		w.guaranteeShows(team, "QuotasOverlap", first.Name, second.Name)
		w.clusterGuaranteeShows(first, "QuotasOverlap", second.Name)
		w.clusterGuaranteeShows(second, "QuotasOverlap", first.Name)
		until(w, viewOf(first, onlyLeft), func(view *appliedView) error {
			return guaranteedIs(view.Status.QuotaOverview, "QuotasOverlap", first.Name+" and another overlap")
		})
		w.patch(namespaceNamed(onlyRight), `{"metadata":{"labels":{%q:"member"}}}`, first.Name)
		w.guaranteeShows(team, "AsExpected")
	})
}

func TestAGuaranteeWithOtherScopesShowsInACondition(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		label, pool := w.sharedQuota("cpu=4")
		w.patch(pool, `{"spec":{"quota":{"scopes":[%q]}}}`, corev1.ResourceQuotaScopeTerminating)
		team := w.teamWithGuarantee("", "cpu=1 memory=1Gi", label)
		w.guaranteeShows(team, "ScopesDiffer", "cpu keeps no room, because cluster quota "+pool.Name, "memory keeps no room, because this quota lies in no wider")
		w.patch(team, `{"spec":{"scopes":[%q],"guaranteed":{"memory":null}}}`, corev1.ResourceQuotaScopeTerminating)
		w.guaranteeShows(team, "AsExpected")
	})
}

func TestGuaranteesAreCheckedWhenSaved(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		const warning = "The key requests.example.com/typo may guarantee nothing: no node and no DeviceClass offers example.com/typo."
		q := newQuota(w.namespace(), "team", "cpu=2")
		q.Spec.Guaranteed = amounts("cpu=1 requests.example.com/typo=1")
		w.Must(verify.Equal("warnings", w.warningsOnSaving(q.DeepCopy()), warning+"\n"))
		w.create(q)
		until(w, q, func(q *quota) error { return warned(q.Status.QuotaOverview, "KeyNotOffered", warning) })

		w.denied(w.Client.Patch(w.Context(), q.DeepCopy(), merge(`{"spec":{"guaranteed":{"cpu":3}}}`)), "spec.guaranteed[cpu]")
		for _, name := range []string{aaq.WeightAnnotation, aaq.HalfLifeAnnotation, aaq.MinimumRunAnnotation} {
			w.denied(w.Client.Patch(w.Context(), q.DeepCopy(), merge(`{"metadata":{"annotations":{%q:"-1"}}}`, name)), name)
		}
	})
}
