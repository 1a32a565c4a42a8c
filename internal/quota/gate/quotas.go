package gate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/terms"
)

// The resources that set the terms on which pods are judged.
var (
	namespaceResource    = corev1.SchemeGroupVersion.WithResource("namespaces")
	installationResource = aaq.SchemeGroupVersion.WithResource("aaqs")
	quotaResource        = aaq.SchemeGroupVersion.WithResource("applicationawareresourcequotas")
	clusterQuotaResource = aaq.SchemeGroupVersion.WithResource("applicationawareclusterresourcequotas")
)

type clusterQuota struct {
	object  *aaq.ApplicationAwareClusterResourceQuota
	selects selector
}

func (g *Gate) watchTerms() error {
	kinds := g.options.Informers.Aaq().V1alpha1()
	for informer, handler := range map[cache.SharedIndexInformer]cache.ResourceEventHandler{
		kinds.AAQs().Informer():                                  followTerms(g, installationResource, g.setInstallation, g.removeInstallation),
		kinds.ApplicationAwareResourceQuotas().Informer():        followTerms(g, quotaResource, g.setQuota, g.removeQuota),
		kinds.ApplicationAwareClusterResourceQuotas().Informer(): followTerms(g, clusterQuotaResource, g.setClusterQuota, g.removeClusterQuota),
		kinds.AAQJobQueueConfigs().Informer():                    follow(g, g.setRecord, func(*aaq.AAQJobQueueConfig) {}),
	} {
		registration, err := informer.AddEventHandler(handler)
		if err != nil {
			return err
		}
		g.synced = append(g.synced, registration.HasSynced)
	}
	return nil
}

func (g *Gate) watchNamespaces() cache.Controller {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: g.metadataOf(namespaceResource, fields.Everything()),
		ObjectType:    &metav1.PartialObjectMetadata{},
		Handler:       followTerms(g, namespaceResource, g.setNamespace, g.removeNamespace),
	})
	return informer
}

func sameTerms(a, b metav1.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration() && maps.Equal(terms.Annotations(a), terms.Annotations(b))
}

func (g *Gate) setQuota(object *aaq.ApplicationAwareResourceQuota) {
	id := ledger.QuotaID{Namespace: object.Namespace, Name: object.Name}
	old := g.quotas[id]
	g.quotas[id], g.touched[id] = object, struct{}{}
	if old == nil || !sameTerms(old, object) {
		g.ledger.SetQuota(terms.NamespaceQuota(object))
		g.followQuotas(id.Namespace)
		if g.limitsDevices(object.Spec.ResourceQuotaSpec) || old != nil && g.limitsDevices(old.Spec.ResourceQuotaSpec) {
			g.arming.want()
		}
	}
}

func (g *Gate) removeQuota(object *aaq.ApplicationAwareResourceQuota) {
	id := ledger.QuotaID{Namespace: object.Namespace, Name: object.Name}
	delete(g.quotas, id)
	g.ledger.DeleteQuota(id)
	g.followQuotas(id.Namespace)
	if g.limitsDevices(object.Spec.ResourceQuotaSpec) {
		g.arming.want()
	}
}

func (g *Gate) setClusterQuota(object *aaq.ApplicationAwareClusterResourceQuota) {
	g.touched[ledger.QuotaID{Name: object.Name}] = struct{}{}
	if old := g.clusterQuotas[object.Name]; old != nil && sameTerms(old.object, object) {
		old.object = object
		return
	}
	// A selector that is not valid selects nothing, and the quota's status says so.
	selects, _ := terms.Members(object.Spec.Selector)
	g.clusterQuotas[object.Name] = &clusterQuota{object, selects}
	g.ledger.SetQuota(terms.ClusterQuota(object, object.Spec))
	g.reselect()
}

func (g *Gate) removeClusterQuota(object *aaq.ApplicationAwareClusterResourceQuota) {
	delete(g.clusterQuotas, object.Name)
	g.ledger.DeleteQuota(ledger.QuotaID{Name: object.Name})
	g.reselect()
}

func (g *Gate) setNamespace(namespace *metav1.PartialObjectMetadata) {
	g.namespaces[namespace.Name] = namespace
	g.ledger.SetNamespace(namespace.Name, g.settings.Gated(namespace), g.clusterQuotasOf(namespace))
	g.ledger.SetTerminating(namespace.Name, namespace.DeletionTimestamp != nil)
	g.followQuotas(namespace.Name)
}

func (g *Gate) clusterQuotasOf(namespace metav1.Object) (names []string) {
	for name, quota := range g.clusterQuotas {
		if quota.selects(namespace) {
			names = append(names, name)
		}
	}
	return names
}

// followQuotas renews what depends on which quotas apply in a namespace: prices, and the limit on waiting pods.
func (g *Gate) followQuotas(namespace string) {
	g.followWaitingLimit(namespace)
	g.wake(namespace)
	if len(g.devices.pods[namespace]) == 0 {
		return
	}
	limits := g.deviceKeys(namespace)
	for _, p := range slices.Collect(maps.Values(g.devices.pods[namespace])) {
		if !slices.Equal(p.basket.limits, limits) {
			g.price(p)
		}
	}
}

func (g *Gate) removeNamespace(namespace *metav1.PartialObjectMetadata) {
	delete(g.namespaces, namespace.Name)
	g.ledger.DeleteNamespace(namespace.Name)
	g.followWaitingLimit(namespace.Name)
	g.failures.forgetNamespace(namespace.Name)
}

// reselect applies a change of selectors to every namespace.
func (g *Gate) reselect() {
	for _, namespace := range g.namespaces {
		g.setNamespace(namespace)
	}
	g.arming.want()
}

func (g *Gate) setInstallation(object *aaq.AAQ) {
	g.installations[object.Name] = *object
	g.applySettings()
}

func (g *Gate) removeInstallation(object *aaq.AAQ) {
	delete(g.installations, object.Name)
	g.applySettings()
}

func (g *Gate) applySettings() {
	object := terms.InForce(slices.Collect(maps.Values(g.installations)))
	settings, err := terms.NewSettings(object.Spec, g.options.Namespace)
	if err != nil {
		klog.ErrorS(err, "Keeping the last valid settings", "aaq", object.Name)
		return
	}
	old := g.settings
	if g.settings = settings; settings.Sidecars != old.Sidecars {
		g.resetSidecars()
	}
	if settings.VMMode != old.VMMode {
		g.priceMachines()
	}
	if settings.Sidecars != old.Sidecars || settings.VMMode != old.VMMode {
		g.ledger.OutdateReleases()
	}
	g.reselect()
	for id := range g.quotas {
		g.touched[id] = struct{}{}
	}
	for name := range g.clusterQuotas {
		g.touched[ledger.QuotaID{Name: name}] = struct{}{}
	}
}
