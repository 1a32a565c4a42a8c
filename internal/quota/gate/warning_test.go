package gate_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// warned checks the condition that carries a quota's warnings. Its name and reasons are part of the API.
func warned(overview aaq.QuotaOverview, reason string, parts ...string) error {
	condition := meta.FindStatusCondition(overview.Conditions, "Effective")
	if condition == nil || condition.Reason != reason || (condition.Status == metav1.ConditionTrue) != (reason == "AsExpected") {
		return fmt.Errorf("Effective is %v, want the reason %s", condition, reason)
	}
	return verify.Contains(condition.Message, parts...)
}

type warningRecorder struct{ strings.Builder }

func (r *warningRecorder) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	r.WriteString(text + "\n")
}

// warningsOnSaving returns what kubectl would print for a dry run of a quota's creation.
func (w *world) warningsOnSaving(quota client.Object) string {
	w.Helper()
	config, recorder := rest.CopyConfig(w.Config), &warningRecorder{}
	config.WarningHandlerWithContext = recorder
	c, err := client.New(config, client.Options{Scheme: w.Client.Scheme(), Mapper: w.Client.RESTMapper()})
	w.Must(err)
	w.Must(c.Create(w.Context(), quota, client.DryRunAll))
	return recorder.String()
}

func selecting(label, hard string) *clusterQuota {
	q := &clusterQuota{ObjectMeta: in("", "trial")}
	q.Spec.Quota.Hard, q.Spec.Selector.LabelSelector = amounts(hard), &metav1.LabelSelector{MatchLabels: pairs(label)}
	return q
}

func TestKeysThatNothingOffersAreWarnedOf(t *testing.T) {
	inBothModes(t, func(w *world) {
		label := "warned=" + w.unique("keys")
		ns := w.namespace(label)
		for key, want := range map[string]string{
			"requests.nvidia.com/gpus": "offers nvidia.com/gpus", "limits.amd.com/gpu": "offers amd.com/gpu", "amd.com/gpu": "offers amd.com/gpu",
			"hugepages-1Gi": "offers hugepages-1Gi", "cpus/vmi": "offers cpus/vmi", "requests.kubernetes.io/batch-cpu": "no pod is charged",
			"count/events": "do not count", "count/deployment.apps": "no resource deployment.apps",
			"tpu.deviceclass.resource.k8s.io/devices": "DeviceClass tpu does not exist", "limits.deviceclass.resource.kubernetes.io/tpu": "DeviceClass tpu does not exist",
			"gpu.device.berth.dev/count": "write <class>.devices.berth.dev/count",

			"cpu": "", "limits.memory": "", "count/pods": "", "nvidia.com/gpu": "", "limits.nvidia.com/gpu": "", "requests.hugepages-2Mi": "",
			"simulated.berth.dev/gpu": "",
		} {
			for _, quota := range []client.Object{newQuota(ns, "trial", key+"=1"), selecting(label, key+"=1")} {
				if _, shared := quota.(*clusterQuota); shared && key == "count/deployment.apps" || key == "simulated.berth.dev/gpu" && w.mode != "policy" {
					continue // The first would take seconds to be counted, and the second is alpha in Kubernetes 1.34.
				}
				got := w.warningsOnSaving(quota)
				if !strings.Contains(got, want) || (got == "") != (want == "") {
					w.Errorf("%T with %s: got the warnings %q, want %q", quota, key, got, want)
				}
			}
		}
	})
}

func TestSettingsWithoutEffectAreWarnedOf(t *testing.T) {
	inBothModes(t, func(w *world) {
		label := "warned=" + w.unique("annotations")
		own, shared := newQuota(w.namespace(label), "trial", "cpu=1"), selecting(label, "cpu=1")
		own.Annotations = map[string]string{aaq.MinimumRunAnnotation: "1m"}
		shared.Annotations = map[string]string{aaq.MinimumRunAnnotation: "1m"}
		w.Must(verify.Contains(w.warningsOnSaving(own), aaq.MinimumRunAnnotation+" has no effect"))
		if got := w.warningsOnSaving(shared); strings.Contains(got, aaq.MinimumRunAnnotation) {
			w.Errorf("the cluster quota gets the warnings %q", got)
		}
		shared.Annotations, shared.Labels = pairs("berth.dev/weigth=2"), pairs(aaq.WeightAnnotation+"=2")
		w.Must(verify.Contains(w.warningsOnSaving(shared), `"berth.dev/weigth" has no effect`, "Make it an annotation"))
	})
}

func TestTheWarningAboutAKeyFollowsTheNodes(t *testing.T) {
	inBothModes(t, func(w *world) {
		resource := w.unique("fpga") + ".example.com/card"
		label, shared := w.sharedQuota(resource + "=1")
		ns := w.namespace(label)
		own := newQuota(ns, "team", "limits."+resource+"=1")
		w.create(own)
		allSay := func(reason string, parts ...string) {
			w.Helper()
			check := func(overview aaq.QuotaOverview) error {
				return errors.Join(warned(overview, reason, parts...), enforced(overview, metav1.ConditionTrue))
			}
			until(w, own, func(q *quota) error { return check(q.Status.QuotaOverview) })
			until(w, shared, func(q *clusterQuota) error { return check(q.Status.QuotaOverview) })
			until(w, viewOf(shared, ns), func(v *appliedView) error { return check(v.Status.QuotaOverview) })
		}
		allSay("KeyNotOffered", "offers "+resource)
		large := limitedTo(ns, "large", resource+"=2")
		w.create(large)
		w.waits(large, "exceeded quota")

		node := &corev1.Node{ObjectMeta: in("", "simulated-3")}
		w.Must(w.Client.Status().Patch(w.Context(), node, merge(`{"status":{"capacity":{%q:"4"}}}`, resource)))
		allSay("AsExpected")
		w.Must(w.Client.Status().Patch(w.Context(), node, merge(`{"status":{"capacity":{%q:"0"}}}`, resource)))
		allSay("KeyNotOffered", "offers "+resource)
	})
}

func TestSelectorsAndGatingAreWarnedOf(t *testing.T) {
	inBothModes(t, func(w *world) {
		label, q := w.sharedQuota("pods=1")
		w.Must(verify.Contains(w.warningsOnSaving(selecting(label, "pods=1")), "matches no namespace"))
		until(w, q, func(q *clusterQuota) error { return warned(q.Status.QuotaOverview, "NoNamespaceSelected") })

		gated := w.namespace(label)
		w.Must(verify.Equal("warnings", w.warningsOnSaving(selecting(label, "pods=1"))+w.warningsOnSaving(newQuota(gated, "trial", "pods=1")), ""))
		until(w, q, func(q *clusterQuota) error { return warned(q.Status.QuotaOverview, "AsExpected") })

		ungated := w.ungatedNamespace(label)
		w.Eventually(func() error {
			return errors.Join(
				verify.Contains(w.warningsOnSaving(selecting(label, "pods=1")), "not enforced in 1 of its 2 namespaces", "kubectl label namespace "+ungated),
				verify.Contains(w.warningsOnSaving(newQuota(ungated, "trial", "pods=1")), "namespace "+ungated+" is not gated"))
		})

		for _, namespace := range []string{gated, ungated} {
			w.patch(namespaceNamed(namespace), `{"metadata":{"labels":{"pool":null}}}`)
		}
		until(w, q, func(q *clusterQuota) error { return warned(q.Status.QuotaOverview, "NoNamespaceSelected") })
	})
}

func TestNativeQuotasAreWarnedOf(t *testing.T) {
	inBothModes(t, func(w *world) {
		label, shared := w.sharedQuota("requests.cpu=8")
		ns, neighbour := w.namespace(label), w.namespace(label)
		own, batch, secrets := newQuota(ns, "team", "requests.cpu=4 secrets=9"), newQuota(ns, "batch", "cpu=4"), newQuota(ns, "secrets", "secrets=1")
		batch.Spec.Scopes = []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeTerminating}
		native := &corev1.ResourceQuota{ObjectMeta: in(ns, "old")}
		native.Spec.Hard, native.Spec.Scopes = amounts("cpu=2 pods=5"), []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeNotTerminating}
		harmless := &corev1.ResourceQuota{ObjectMeta: in(neighbour, "storage"), Spec: corev1.ResourceQuotaSpec{Hard: amounts("requests.storage=1Ti services=2")}}
		w.create(own, harmless)
		until(w, own, func(q *quota) error { return warned(q.Status.QuotaOverview, "AsExpected") })

		w.create(native)
		conflict := func(overview aaq.QuotaOverview) error {
			return warned(overview, "NativeQuotaConflict", "ResourceQuota "+ns+"/old", "cpu, pods")
		}
		until(w, own, func(q *quota) error { return conflict(q.Status.QuotaOverview) })
		until(w, shared, func(q *clusterQuota) error { return conflict(q.Status.QuotaOverview) })
		until(w, viewOf(shared, ns), func(v *appliedView) error { return conflict(v.Status.QuotaOverview) })
		w.Must(errors.Join(verify.Contains(w.warningsOnSaving(newQuota(ns, "trial", "pods=1")), ns+"/old"), verify.Contains(w.warningsOnSaving(selecting(label, "pods=1")), ns+"/old")))

		// The other team is not told, and neither is a quota that covers none of the same pods.
		w.released(w.pod(neighbour, "pod", "cpu=1"))
		until(w, viewOf(shared, neighbour), func(v *appliedView) error {
			return errors.Join(verify.Equal("total", spelled(v.Status.Total.Used), "requests.cpu=1"), warned(v.Status.QuotaOverview, "AsExpected"))
		})
		w.Must(verify.Equal("warnings", w.warningsOnSaving(batch)+w.warningsOnSaving(secrets), ""))

		w.remove(native)
		until(w, own, func(q *quota) error { return warned(q.Status.QuotaOverview, "AsExpected") })
		until(w, shared, func(q *clusterQuota) error { return warned(q.Status.QuotaOverview, "AsExpected") })
	})
}
