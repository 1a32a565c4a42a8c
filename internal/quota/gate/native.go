package gate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	apiadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/quota/charge"
)

// nativeQuotas has the cluster's ResourceQuotas, by namespace and then by name.
type nativeQuotas map[string]map[string]*corev1.ResourceQuota

func (n nativeQuotas) in(namespace string) []*corev1.ResourceQuota {
	return slices.SortedFunc(maps.Values(n[namespace]), func(a, b *corev1.ResourceQuota) int { return cmp.Compare(a.Name, b.Name) })
}

func (g *Gate) watchNativeQuotas() cache.Controller {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(g.options.Kube.CoreV1().RESTClient(), string(corev1.ResourceQuotas), metav1.NamespaceAll, fields.Everything()),
		ObjectType:    &corev1.ResourceQuota{},
		Handler:       follow(g, g.setNativeQuota, g.removeNativeQuota),
		Transform: keepOnly(func(quota *corev1.ResourceQuota) *corev1.ResourceQuota {
			quota.ManagedFields = nil
			return quota
		}),
	})
	return informer
}

func (g *Gate) setNativeQuota(quota *corev1.ResourceQuota) {
	if g.nativeQuotas[quota.Namespace] == nil {
		g.nativeQuotas[quota.Namespace] = map[string]*corev1.ResourceQuota{}
	}
	old := g.nativeQuotas[quota.Namespace][quota.Name]
	g.nativeQuotas[quota.Namespace][quota.Name] = quota
	if old == nil || !equality.Semantic.DeepEqual(old.Spec, quota.Spec) {
		g.touchQuotasIn(quota.Namespace)
	}
}

func (g *Gate) removeNativeQuota(quota *corev1.ResourceQuota) {
	delete(g.nativeQuotas[quota.Namespace], quota.Name)
	if len(g.nativeQuotas[quota.Namespace]) == 0 {
		delete(g.nativeQuotas, quota.Namespace)
	}
	g.touchQuotasIn(quota.Namespace)
}

func (g *Gate) touchQuotasIn(namespace string) {
	for _, id := range g.ledger.QuotasIn(namespace) {
		g.touched[id] = struct{}{}
	}
}

// nativeRefusal returns the error with which a ResourceQuota is about to refuse a write, or nil. Kubernetes
// checks those after every webhook, so such a write would hold room in Berth's quotas until it lapsed.
// The draft is nil unless the write is to a pod.
func (g *Gate) nativeRefusal(ctx context.Context, request admission.Request, d *draft) error {
	var cached []corev1.ResourceQuota
	g.Read(func(State) {
		if g.ledger.Limited(request.Namespace) {
			for _, quota := range g.nativeQuotas.in(request.Namespace) {
				cached = append(cached, *quota)
			}
		}
	})
	if len(cached) == 0 {
		return nil
	}
	write, err := attributesOf(request, d)
	if err != nil || charge.NativeRefusal(cached, write) == nil {
		return err
	}
	// The watch may not show yet that there is room. If the API server cannot be asked, its own check decides.
	current, err := g.options.Kube.CoreV1().ResourceQuotas(request.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		klog.ErrorS(err, "Cannot read the ResourceQuotas", "namespace", request.Namespace)
		return nil
	}
	return charge.NativeRefusal(current.Items, write)
}

// attributesOf turns a request into what the API server's own admission plugins get.
func attributesOf(request admission.Request, d *draft) (_ apiadmission.Attributes, err error) {
	resource := schema.GroupVersionResource(request.Resource)
	var object, old runtime.Object = charge.Blank(resource.GroupResource()), charge.Blank(resource.GroupResource())
	if d != nil {
		object, old = d.stored, &corev1.Pod{}
	} else {
		err = json.Unmarshal(request.Object.Raw, object)
	}
	if err == nil && request.Operation == admissionv1.Update {
		err = json.Unmarshal(request.OldObject.Raw, old)
	}
	return apiadmission.NewAttributesRecord(object, old, schema.GroupVersionKind(request.Kind), request.Namespace, request.Name,
		resource, request.SubResource, apiadmission.Operation(request.Operation), nil, false, nil), err
}
