package gate_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/quota/specs"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

func byNamespace(status aaq.ApplicationAwareClusterResourceQuotaStatus) string {
	var parts []string
	for _, entry := range status.Namespaces {
		parts = append(parts, entry.Namespace+": "+spelled(entry.Status.Used)+" of "+spelled(entry.Status.Hard))
	}
	return strings.Join(parts, ", ")
}

func viewOf(q *clusterQuota, namespace string) *appliedView {
	return &appliedView{ObjectMeta: in(namespace, q.Name)}
}

func TestNamespacesJoinAndLeave(t *testing.T) {
	inBothModes(t, func(w *world) {
		label, q := w.sharedQuota("cpu=4")
		w.patch(q, `{"spec":{"selector":{"annotations":{"cost-centre":"42"}}}}`)
		late, member := w.namespace(label), w.namespace(label)
		w.patch(namespaceNamed(member), `{"metadata":{"annotations":{"cost-centre":"42"}}}`)
		w.released(w.pod(member, "small", "cpu=1"), w.pod(late, "large", "cpu=3"))
		w.clusterUses(q, "cpu=1")

		w.patch(namespaceNamed(late), `{"metadata":{"annotations":{"cost-centre":"42"}}}`)
		next := w.pod(member, "next", "cpu=1")
		w.waits(next, "exceeded quota: "+q.Name, "cluster quota")
		want := member + ": cpu=1 of cpu=4, " + late + ": cpu=3 of cpu=4"
		w.Must(verify.Equal("members", byNamespace(w.clusterUses(q, "cpu=4").Status), want))
		isView := func(v *appliedView) error {
			return errors.Join(verify.Equal("members", byNamespace(v.Status), want), verify.Equal("spec", spelled(v.Spec.Quota.Hard), "cpu=4"),
				verify.Equal("total", spelled(v.Status.Total.Used), "cpu=4"), verify.Equal("label", v.Labels["aaq.kubevirt.io"], "true"), verify.Equal("owned", metav1.IsControlledBy(v, q), true))
		}
		until(w, viewOf(q, member), isView)
		w.patch(until(w, viewOf(q, late), isView), `{"spec":{"quota":{"hard":{"cpu":"99"}}}}`)
		w.remove(until(w, viewOf(q, late), isView))
		until(w, viewOf(q, late), isView)

		w.patch(namespaceNamed(late), `{"metadata":{"labels":{"pool":null}}}`)
		w.released(next)
		w.clusterUses(q, "cpu=2")
		w.gone(viewOf(q, late))

		last := w.pod(member, "last", "cpu=3")
		w.waits(last)
		w.remove(q)
		w.released(last)
		w.gone(viewOf(q, member))
	})
}

func TestManyMembers(t *testing.T) {
	inBothModes(t, func(w *world) {
		label, q := w.sharedQuota("pods=5")
		first := w.namespace(label)
		for range aaq.MaxListedNamespaces {
			namespace := namespaceNamed(w.unique("team"))
			namespace.Labels = pairs(label)
			w.Must(w.Client.Create(w.Context(), namespace))
		}
		last := w.namespace(label)
		w.released(w.pod(last, "pod", ""))

		q = w.clusterUses(q, "pods=1")
		w.Must(errors.Join(verify.Equal("listed", len(q.Status.Namespaces), 100), verify.Equal("members", *q.Status.NamespaceCount, 102),
			enforced(q.Status.QuotaOverview, metav1.ConditionFalse, "not enforced in 100 of its 102 namespaces")))
		shows := func(namespace, own, total string) {
			until(w, viewOf(q, namespace), func(v *appliedView) error {
				return errors.Join(verify.Equal("listed", byNamespace(v.Status), namespace+": "+own), verify.Equal("total", spelled(v.Status.Total.Used), total),
					verify.Equal("dated", v.Status.TotalTime != nil, true))
			})
		}
		shows(last, "pods=1 of pods=5", "pods=1")

		// New limits reach every view, and a pod only a few.
		viewsWith := func(summary string) (count int) {
			var views aaq.ApplicationAwareAppliedClusterResourceQuotaList
			w.Must(w.Client.List(w.Context(), &views, client.MatchingFields{"metadata.name": q.Name}))
			for _, view := range views.Items {
				if view.Status.Summary == summary {
					count++
				}
			}
			return count
		}
		w.patch(q, `{"spec":{"quota":{"hard":{"pods":6}}}}`)
		w.Eventually(func() error { return verify.Equal("views with the new limit", viewsWith("pods: 1/6"), 102) })
		w.released(w.pod(first, "pod", ""))
		shows(first, "pods=1 of pods=6", "pods=2")
		w.Eventually(func() error { return verify.Equal("other views follow", viewsWith("pods: 2/6") >= 10, true) })
		w.Must(verify.Equal("most views are left alone", viewsWith("pods: 1/6") > 50, true))

		// A tenant's view may have an old total, and the leader answers with the present one.
		w.planned(w.asking(w.viewer(last)), newPod(last, "planned", ""), inspect.NotWaiting, "it fits its quotas")
	})
}

// Its status is a megabyte, which on a busy machine holds up the watch that other tests' writes wait for.
func TestTheLargestQuotaCanBeStored(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		var hard []string
		for i := range specs.MaxKeys + 1 {
			hard = append(hard, fmt.Sprintf("requests.%s.com/%063d=1", strings.Repeat("long.", 47)+"a", i))
		}
		w.denied(w.Client.Create(w.Context(), newQuota(w.namespace(), "team", strings.Join(hard, " "))), "must have at most 256 items")
		label, q := w.sharedQuota(strings.Join(hard[1:], " "))
		members := []string{w.namespace(label), w.namespace(label), w.namespace(label)}
		until(w, q, func(q *clusterQuota) error { return verify.Equal("members", ptr.Deref(q.Status.NamespaceCount, 0), 3) })
		for _, namespace := range members {
			until(w, viewOf(q, namespace), func(v *appliedView) error { return verify.Equal("keys", len(v.Status.Total.Used), specs.MaxKeys) })
		}
	})
}

func TestTenantsOnlyRead(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns := w.namespace()
		for _, role := range []string{"view", "edit", "admin"} {
			w.create(&rbacv1.RoleBinding{
				ObjectMeta: in(ns, role), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
				Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role}},
			})
			for _, resource := range []string{"applicationawareresourcequotas", "applicationawareappliedclusterresourcequotas", "aaqjobqueueconfigs"} {
				may := func(verb string, want bool) error {
					review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
						User: role, ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: ns, Verb: verb, Group: aaq.GroupName, Resource: resource},
					}}
					return errors.Join(w.Client.Create(w.Context(), review), verify.Equal(fmt.Sprintln(role, "may", verb, resource), review.Status.Allowed, want))
				}
				w.Eventually(func() error { return errors.Join(may("get", true), may("list", true), may("watch", true)) })
				w.Must(errors.Join(may("create", false), may("update", false), may("patch", false), may("delete", false)))
			}
		}
	})
}

func installation() *aaq.AAQ { return &aaq.AAQ{ObjectMeta: in("", "aaq")} }

func TestSettingsAreFollowed(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		const settings = `{"spec":{"namespaceSelector":%s,"configuration":{"allowApplicationAwareClusterResourceQuota":%t}}}`
		label, q := w.sharedQuota("pods=0")
		ns := w.namespace(label)
		pod := w.pod(ns, "pod", "")
		w.waits(pod)
		gates := func(namespace string, want int) {
			w.Eventually(func() error {
				probe := newPod(namespace, "probe", "")
				// Berth's namespace takes only restricted pods.
				probe.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{
					RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				}
				return errors.Join(w.Client.Create(w.Context(), probe, client.DryRunAll), verify.Equal("gates in "+namespace, len(probe.Spec.SchedulingGates), want))
			})
		}

		// AAQ's switch changes nothing.
		w.patch(installation(), settings, "{}", false)
		defer w.patch(installation(), settings, "null", false) // or a failure here would fail every later test
		gates("default", 1)
		gates("kube-system", 0)
		gates("berth-system", 0)
		w.waits(w.pod(ns, "later", ""), "exceeded quota: "+q.Name)
		w.stillGated(pod)
		until(w, q, func(q *clusterQuota) error {
			return errors.Join(verify.Equal("waiting", ptr.Deref(q.Status.Waiting, 0), 2), enforced(q.Status.QuotaOverview, metav1.ConditionTrue))
		})

		w.patch(installation(), settings, "null", false)
		gates("default", 0)
	})
}
