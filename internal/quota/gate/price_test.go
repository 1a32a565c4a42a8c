package gate_test

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

func container(name, requests, limits string) corev1.Container {
	return corev1.Container{Name: name, Image: "none", Resources: corev1.ResourceRequirements{Requests: amounts(requests), Limits: amounts(limits)}}
}

// TestPricesAgreeWithNativeQuota puts the same pods under Berth and under native quotas of every scope.
func TestPricesAgreeWithNativeQuota(t *testing.T) {
	inBothModes(t, func(w *world) {
		class := w.unique("class")
		w.create(&schedulingv1.PriorityClass{ObjectMeta: in("", class), Value: 1},
			&nodev1.RuntimeClass{ObjectMeta: in("", class), Handler: "kata", Overhead: &nodev1.Overhead{PodFixed: amounts("cpu=250m memory=120Mi")}})
		sidecar := container("sidecar", "cpu=300m memory=64Mi", "memory=64Mi")
		sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		small := []corev1.Container{container("main", "cpu=10m", "")}
		specs := map[string]corev1.PodSpec{
			"bare":      {Containers: []corev1.Container{container("main", "", "")}},
			"init":      {InitContainers: []corev1.Container{sidecar, container("init", "cpu=2", "")}, Containers: []corev1.Container{container("main", "cpu=1 memory=1Gi", "")}},
			"pod-level": {Resources: &corev1.ResourceRequirements{Requests: amounts("cpu=3 memory=2Gi"), Limits: amounts("cpu=4 memory=2Gi")}, Containers: small},
			"overhead":  {RuntimeClassName: &class, Containers: []corev1.Container{container("main", "", "cpu=1 memory=1G")}},
			"extended":  {Containers: []corev1.Container{container("main", "", "cpu=1 nvidia.com/gpu=2 hugepages-2Mi=8Mi ephemeral-storage=3Gi")}},
			"deadline":  {ActiveDeadlineSeconds: new(int64(3600)), Containers: small},
			"priority":  {PriorityClassName: class, Containers: []corev1.Container{container("main", "cpu=70m", "")}},
			"affinity": {Containers: []corev1.Container{container("main", "cpu=40m", "")}, Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: "zone", Namespaces: []string{"other"}}},
			}}},
		}
		byPriority := func(operator corev1.ScopeSelectorOperator, values ...string) corev1.ResourceQuotaSpec {
			return corev1.ResourceQuotaSpec{Hard: amounts("pods=99 cpu=99"), ScopeSelector: &corev1.ScopeSelector{
				MatchExpressions: []corev1.ScopedResourceSelectorRequirement{{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: operator, Values: values}},
			}}
		}
		scoped := func(hard string, scopes ...corev1.ResourceQuotaScope) corev1.ResourceQuotaSpec {
			return corev1.ResourceQuotaSpec{Hard: amounts(hard), Scopes: scopes}
		}
		quotas := map[string]corev1.ResourceQuotaSpec{
			"all": scoped("pods=99 count/pods=99 cpu=99 requests.cpu=99 limits.cpu=99 memory=1Ti limits.memory=1Ti ephemeral-storage=1Ti " +
				"limits.ephemeral-storage=1Ti hugepages-2Mi=1Gi requests.hugepages-2Mi=1Gi requests.nvidia.com/gpu=9"),
			"terminating":  scoped("pods=99 cpu=99", corev1.ResourceQuotaScopeTerminating),
			"best-effort":  scoped("pods=99", corev1.ResourceQuotaScopeBestEffort),
			"neither":      scoped("pods=99 cpu=99", corev1.ResourceQuotaScopeNotTerminating, corev1.ResourceQuotaScopeNotBestEffort),
			"affinity":     scoped("pods=99 cpu=99", corev1.ResourceQuotaScopeCrossNamespacePodAffinity),
			"in-class":     byPriority(corev1.ScopeSelectorOpIn, class),
			"not-in-class": byPriority(corev1.ScopeSelectorOpNotIn, class),
			"any-class":    byPriority(corev1.ScopeSelectorOpExists),
			"no-class":     byPriority(corev1.ScopeSelectorOpDoesNotExist),
		}

		gated, plain := w.namespace(), w.ungatedNamespace()
		for name, spec := range specs {
			for _, ns := range []string{gated, plain} {
				w.Eventually(func() error {
					return w.Client.Create(w.Context(), &corev1.Pod{ObjectMeta: in(ns, name), Spec: *spec.DeepCopy()})
				})
			}
		}
		for name, spec := range quotas {
			q := &quota{ObjectMeta: in(gated, name)}
			q.Spec.ResourceQuotaSpec = spec
			w.create(q, &corev1.ResourceQuota{ObjectMeta: in(plain, name), Spec: spec})
		}
		for name := range quotas {
			w.Eventually(func() error {
				q, err := stored(w, &quota{ObjectMeta: in(gated, name)})
				native, nativeErr := stored(w, &corev1.ResourceQuota{ObjectMeta: in(plain, name)})
				errs := []error{err, nativeErr, verify.Equal(name+" has pods", native.Status.Used.Pods().Value() > 0, true), verify.Equal("keys", len(q.Status.Used), len(native.Status.Used))}
				for key, want := range native.Status.Used {
					errs = append(errs, verify.Equal(name+" "+string(key), q.Status.Used.Name(key, "").MilliValue(), want.MilliValue()))
				}
				return errors.Join(errs...)
			})
		}
	})
}

func TestScopedQuotaHoldsOnlyItsPods(t *testing.T) {
	inBothModes(t, func(w *world) {
		q := newQuota(w.namespace(), "batch", "pods=0")
		q.Spec.Scopes = []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeTerminating}
		inside := newPod(q.Namespace, "inside", "")
		inside.Spec.ActiveDeadlineSeconds = new(int64(3600))
		w.create(q, inside)
		w.waits(inside, "batch")
		w.released(w.pod(q.Namespace, "outside", ""))
	})
}

func TestPodsWithoutRequests(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("requests.cpu=4")
		w.released(w.pod(ns, "before", ""))

		w.patch(q, `{"metadata":{"annotations":{"berth.dev/require-requests":"true"}}}`)
		w.waits(w.pod(ns, "after", "memory=1Gi"), "team", "must specify requests.cpu")
		w.released(w.pod(ns, "stated", "cpu=1"))
		w.denied(w.Client.Create(w.Context(), pinned(ns, "pinned", "")), "must specify requests.cpu")
	})
}

func TestWhatOtherPluginsAddIsCharged(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=3")
		w.injectSidecar(ns, "cpu=2")
		w.released(w.pod(ns, "first", "cpu=1"))
		w.waits(w.pod(ns, "second", ""), "requested: cpu=2")
		w.denied(w.Client.Create(w.Context(), pinned(ns, "pinned", "")), "requested: cpu=2")
		w.uses(q, "cpu=3")
	})
}

func TestPodKeysAreNeverDelegated(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("count/pods=1 hugepages-2Mi=4Mi cpu/vmi=1 memory/vmi=1Gi instances/vmi=1 secrets=9")
		w.managedIs(q, "secrets=9")
		first, second := w.pod(ns, "first", ""), w.pod(ns, "second", "")
		w.waits(second, "count/pods=1")
		huge := &corev1.Pod{ObjectMeta: in(ns, "huge"), Spec: corev1.PodSpec{Containers: []corev1.Container{container("main", "", "cpu=1 hugepages-2Mi=8Mi")}}}
		w.create(huge)
		w.waits(huge, "hugepages-2Mi=8Mi")
		w.uses(q, "count/pods=1 cpu/vmi=0 hugepages-2Mi=0 instances/vmi=0 memory/vmi=0 secrets=0")
		w.remove(first)
		w.released(second)
	})
}

func TestBadQuotasAreRefused(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("pods=1")
		create := func(object client.Object) error { return w.Client.Create(w.Context(), object) }
		w.denied(create(newQuota(ns, "bad", "cpu=-1")), "spec.hard[cpu]", "greater than or equal to 0")
		w.denied(create(newQuota(ns, "bad", "cpus=1")), "spec.hard[cpus]")
		w.denied(w.Client.Patch(w.Context(), q, merge(`{"spec":{"scopes":["Weekdays"]}}`)), "spec.scopes", "unsupported scope")
		w.denied(w.Client.Patch(w.Context(), q, merge(`{"metadata":{"annotations":{"berth.dev/order":"fifo"}}}`)), "berth.dev/order", "strict")

		shared := &clusterQuota{ObjectMeta: in("", "bad")}
		shared.Spec.Quota.Hard = amounts("pods=500m")
		shared.Spec.Selector.LabelSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "team", Operator: "Near"}}}
		w.denied(create(shared), "spec.quota.hard[pods]", "spec.selector.labels.matchExpressions[0].operator")
		w.denied(w.Client.Patch(w.Context(), installation(), merge(`{"spec":{"namespaceSelector":{"matchLabels":{"no spaces":"x"}}}}`)), "spec.namespaceSelector")
		w.denied(create(&aaq.AAQ{ObjectMeta: in("", "second")}), "one AAQ object")
	})
}
