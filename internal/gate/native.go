package gate

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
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
