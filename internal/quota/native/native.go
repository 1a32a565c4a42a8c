// Package native follows the cluster's own ResourceQuotas, and foresees their refusals.
//
// Kubernetes checks those quotas after every webhook. So a write that one of them refuses would hold room in Berth's
// quotas until it expired, and a write that is repeated could hold it for ever.
package native

import (
	"cmp"
	"context"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	apiadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/watch"
)

// Quotas has every ResourceQuota, those that Berth manages too.
type Quotas struct {
	env watch.Env
	// byNamespace has them by namespace, and then by name.
	byNamespace map[string]map[string]*corev1.ResourceQuota
}

// New adds the watch of ResourceQuotas to a manager.
func New(m *manager.Manager) *Quotas {
	q := &Quotas{env: m.Env, byNamespace: map[string]map[string]*corev1.ResourceQuota{}}
	resource := corev1.SchemeGroupVersion.WithResource(string(corev1.ResourceQuotas))
	m.AddWatches(watch.Builtin(resource, &corev1.ResourceQuota{}, watch.Handler[*corev1.ResourceQuota, *corev1.ResourceQuota]{
		Read: watch.WithoutManagedFields[*corev1.ResourceQuota], Set: q.set, Delete: q.delete,
	}))
	return q
}

// In returns a namespace's ResourceQuotas, sorted by name.
func (q *Quotas) In(_ *engine.Tx, namespace string) []*corev1.ResourceQuota {
	return slices.SortedFunc(maps.Values(q.byNamespace[namespace]), func(a, b *corev1.ResourceQuota) int { return cmp.Compare(a.Name, b.Name) })
}

func (q *Quotas) set(tx *engine.Tx, name types.NamespacedName, quota *corev1.ResourceQuota) {
	if q.byNamespace[name.Namespace] == nil {
		q.byNamespace[name.Namespace] = map[string]*corev1.ResourceQuota{}
	}
	old := q.byNamespace[name.Namespace][name.Name]
	q.byNamespace[name.Namespace][name.Name] = quota
	if old == nil || !equality.Semantic.DeepEqual(old.Spec, quota.Spec) {
		outdateWarnings(tx, name.Namespace)
	}
}

func (q *Quotas) delete(tx *engine.Tx, name types.NamespacedName, _ *corev1.ResourceQuota) {
	delete(q.byNamespace[name.Namespace], name.Name)
	if len(q.byNamespace[name.Namespace]) == 0 {
		delete(q.byNamespace, name.Namespace)
	}
	outdateWarnings(tx, name.Namespace)
}

// outdateWarnings has the status of Berth's quotas written again, since it warns of ResourceQuotas that limit pods.
func outdateWarnings(tx *engine.Tx, namespace string) {
	for _, id := range tx.Ledger.QuotasIn(namespace) {
		tx.Quotas.OutdateStatus(id)
	}
}

// Refusal returns the error with which a ResourceQuota is about to refuse a write, or nil. If the write is to a pod, the
// caller passes that pod, which saves decoding it again.
func (q *Quotas) Refusal(ctx context.Context, request admission.Request, pod *corev1.Pod) error {
	var cached []corev1.ResourceQuota
	q.env.Engine.View(func(tx *engine.Tx) {
		if tx.Ledger.Limited(request.Namespace) {
			for _, quota := range q.In(tx, request.Namespace) {
				cached = append(cached, *quota)
			}
		}
	})
	if len(cached) == 0 {
		return nil
	}
	write, err := attributesOf(request, pod)
	if err != nil || charge.NativeRefusal(cached, write) == nil {
		return err
	}
	// The watch may not show yet that there is room. If the API server cannot be asked, its own check decides.
	current, err := q.env.Kube.CoreV1().ResourceQuotas(request.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		klog.ErrorS(err, "Cannot read the ResourceQuotas", "namespace", request.Namespace)
		return nil
	}
	return charge.NativeRefusal(current.Items, write)
}

// attributesOf turns a request into what the API server's own admission plugins get.
func attributesOf(request admission.Request, pod *corev1.Pod) (_ apiadmission.Attributes, err error) {
	resource := schema.GroupVersionResource(request.Resource)
	var object, old runtime.Object = charge.Blank(resource.GroupResource()), charge.Blank(resource.GroupResource())
	if pod != nil {
		object, old = pod, &corev1.Pod{}
	} else {
		err = json.Unmarshal(request.Object.Raw, object)
	}
	if err == nil && request.Operation == admissionv1.Update {
		err = json.Unmarshal(request.OldObject.Raw, old)
	}
	return apiadmission.NewAttributesRecord(object, old, schema.GroupVersionKind(request.Kind), request.Namespace, request.Name,
		resource, request.SubResource, apiadmission.Operation(request.Operation), nil, false, nil), err
}
