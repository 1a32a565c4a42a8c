package gate_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

type (
	quota        = aaq.ApplicationAwareResourceQuota
	clusterQuota = aaq.ApplicationAwareClusterResourceQuota
	appliedView  = aaq.ApplicationAwareAppliedClusterResourceQuota
)

// A world is one test on one cluster.
type world struct {
	verify.T
	*cluster
}

func denial(err error, parts ...string) error {
	if !apierrors.IsForbidden(err) {
		return fmt.Errorf("want a denial with %q, got: %w", parts, err)
	}
	return verify.Contains(err.Error(), parts...)
}

func (w *world) denied(err error, parts ...string) {
	w.Helper()
	w.Must(denial(err, parts...))
}

// pairs reads "a=1 b=2".
func pairs(text string) map[string]string {
	m := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		m[key] = value
	}
	return m
}

func amounts(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for key, value := range pairs(text) {
		list[corev1.ResourceName(key)] = resource.MustParse(value)
	}
	return list
}

// spelled is the reverse of amounts, sorted by key.
func spelled(list corev1.ResourceList) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(list)) {
		parts = append(parts, fmt.Sprintf("%s=%s", key, list.Name(key, resource.DecimalSI)))
	}
	return strings.Join(parts, " ")
}

func (w *world) unique(prefix string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.namespaces++
	return fmt.Sprintf("%s-%04d", prefix, w.namespaces)
}

func (w *world) ungatedNamespace(labels ...string) string {
	w.Helper()
	name := w.unique("team")
	w.Must(w.CreateNamespace(w.Context(), name, pairs(strings.Join(labels, " "))))
	return name
}

func (w *world) namespace(labels ...string) string {
	w.Helper()
	return w.ungatedNamespace(append(labels, aaq.GatingLabel+"=true")...)
}

func namespaceNamed(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func in(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func (w *world) create(objects ...client.Object) {
	w.Helper()
	for _, object := range objects {
		w.Must(w.Client.Create(w.Context(), object))
		if object.GetNamespace() == "" {
			w.Cleanup(func() { w.Must(client.IgnoreNotFound(w.Client.Delete(context.Background(), object))) })
		}
	}
}

func (w *world) remove(object client.Object) {
	w.Helper()
	w.Must(w.Client.Delete(w.Context(), object))
}

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

func (w *world) patch(object client.Object, format string, args ...any) {
	w.Helper()
	w.Must(w.Client.Patch(w.Context(), object, merge(format, args...)))
}

// stored returns the object as the API server has it now.
func stored[T any, P interface {
	*T
	client.Object
}](w *world, object P) (P, error) {
	fresh := P(new(T))
	return fresh, w.Client.Get(w.Context(), client.ObjectKeyFromObject(object), fresh)
}

// until waits for an object to exist and pass a check, and returns it.
func until[T any, P interface {
	*T
	client.Object
}](w *world, object P, check func(P) error) (fresh P) {
	w.Helper()
	w.Eventually(func() (err error) {
		if fresh, err = stored(w, object); err != nil {
			return err
		}
		return check(fresh)
	})
	return fresh
}

func (w *world) gone(object client.Object) {
	w.Helper()
	w.Eventually(func() error {
		err := w.Client.Get(w.Context(), client.ObjectKeyFromObject(object), object.DeepCopyObject().(client.Object))
		return verify.Equal(object.GetName()+" gone", apierrors.IsNotFound(err), true)
	})
}

func newQuota(namespace, name, hard string, annotations ...string) *quota {
	q := &quota{ObjectMeta: in(namespace, name)}
	q.Annotations, q.Spec.Hard = pairs(strings.Join(annotations, " ")), amounts(hard)
	return q
}

// limited makes a gated namespace with a quota named team.
func (w *world) limited(hard string, annotations ...string) (namespace string, q *quota) {
	w.Helper()
	q = newQuota(w.namespace(), "team", hard, annotations...)
	w.create(q)
	return q.Namespace, q
}

// sharedQuota makes a cluster quota, and returns the label of its members.
func (w *world) sharedQuota(hard string) (label string, q *clusterQuota) {
	w.Helper()
	q = &clusterQuota{ObjectMeta: in("", w.unique("shared"))}
	q.Spec.Quota.Hard = amounts(hard)
	q.Spec.Selector.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"pool": q.Name}}
	w.create(q)
	return "pool=" + q.Name, q
}

func (w *world) uses(q *quota, want string) *quota {
	w.Helper()
	return until(w, q, func(q *quota) error { return verify.Equal("use", spelled(q.Status.Used), want) })
}

func (w *world) clusterUses(q *clusterQuota, want string) *clusterQuota {
	w.Helper()
	return until(w, q, func(q *clusterQuota) error { return verify.Equal("use", spelled(q.Status.Total.Used), want) })
}

func enforced(overview aaq.QuotaOverview, want metav1.ConditionStatus, parts ...string) error {
	condition := meta.FindStatusCondition(overview.Conditions, aaq.ConditionEnforced)
	if condition == nil || condition.Status != want {
		return fmt.Errorf("Enforced is %v, want %s", condition, want)
	}
	return verify.Contains(condition.Message, parts...)
}

func newPod(namespace, name, requests string) *corev1.Pod {
	return sandbox.NewPod(namespace, name, amounts(requests))
}

func (w *world) pod(namespace, name, requests string) *corev1.Pod {
	w.Helper()
	pod := newPod(namespace, name, requests)
	w.create(pod)
	return pod
}

func (w *world) released(pods ...*corev1.Pod) {
	w.Helper()
	for _, pod := range pods {
		until(w, pod, func(p *corev1.Pod) error {
			return verify.Equal(p.Name+" gated", charge.HasGate(p.Spec.SchedulingGates), false)
		})
	}
}

func (w *world) running(pod *corev1.Pod) *corev1.Pod {
	w.Helper()
	return until(w, pod, func(p *corev1.Pod) error {
		if p.Status.Phase != corev1.PodRunning {
			return fmt.Errorf("%s is %s, want it running: %+v", p.Name, p.Status.Phase, p.Status.Conditions)
		}
		return nil
	})
}

func (w *world) stillGated(pod *corev1.Pod) {
	w.Helper()
	now, err := stored(w, pod)
	w.Must(err)
	w.Must(verify.Equal(pod.Name+" gated", charge.HasGate(now.Spec.SchedulingGates), true))
}

func (w *world) events(pod *corev1.Pod) []corev1.Event {
	w.Helper()
	events, err := w.Kube.CoreV1().Events(pod.Namespace).List(w.Context(), metav1.ListOptions{FieldSelector: "source=berth,involvedObject.uid=" + string(pod.UID)})
	w.Must(err)
	return events.Items
}

// waits returns once Berth has judged a pod and held it, with one event that has the given words.
func (w *world) waits(pod *corev1.Pod, parts ...string) (event corev1.Event) {
	w.Helper()
	w.Eventually(func() error {
		w.stillGated(pod)
		events := w.events(pod)
		if len(events) != 1 {
			return fmt.Errorf("%s has %d events", pod.Name, len(events))
		}
		event = events[0]
		return verify.Contains(event.Message, parts...)
	})
	return event
}

// race makes n writes at once and returns how many were admitted. The others must be over quota.
func (w *world) race(n int, write func(i int) error) (admitted int) {
	w.Helper()
	errs := make([]error, n)
	var writers sync.WaitGroup
	for i := range n {
		writers.Go(func() { errs[i] = write(i) })
	}
	writers.Wait()
	for _, err := range errs {
		if err == nil {
			admitted++
		} else {
			w.denied(err, "exceeded quota")
		}
	}
	return admitted
}
