package engine

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// A Selector tells the namespaces that a cluster quota applies in.
type Selector func(namespace metav1.Object) bool

// A ClusterQuota is a cluster quota with its compiled selector.
type ClusterQuota struct {
	Object  *aaq.ApplicationAwareClusterResourceQuota
	Selects Selector
}

// Quotas has the quotas, the namespaces and the AAQ object, and keeps the ledger told which quotas apply where.
type Quotas struct {
	tx            *Tx
	aaqs          map[string]aaq.AAQ
	namespaces    map[string]*metav1.PartialObjectMetadata
	quotas        map[ledger.QuotaID]*aaq.ApplicationAwareResourceQuota
	clusterQuotas map[string]*ClusterQuota
	// selectedBy has the names of the cluster quotas that select each namespace.
	selectedBy map[string][]string
	// outdated has the quotas whose status may have to be written again.
	outdated sets.Set[ledger.QuotaID]
}

func newQuotas(tx *Tx) *Quotas {
	return &Quotas{
		tx: tx, aaqs: map[string]aaq.AAQ{}, namespaces: map[string]*metav1.PartialObjectMetadata{},
		quotas: map[ledger.QuotaID]*aaq.ApplicationAwareResourceQuota{}, clusterQuotas: map[string]*ClusterQuota{},
		selectedBy: map[string][]string{}, outdated: sets.New[ledger.QuotaID](),
	}
}

// Namespace returns a namespace, or nil if the watch does not show it.
func (q *Quotas) Namespace(name string) *metav1.PartialObjectMetadata { return q.namespaces[name] }

// Namespaces yields every namespace, in no order.
func (q *Quotas) Namespaces() iter.Seq[*metav1.PartialObjectMetadata] {
	return maps.Values(q.namespaces)
}

// Quota returns a namespace's quota, or nil.
func (q *Quotas) Quota(id ledger.QuotaID) *aaq.ApplicationAwareResourceQuota { return q.quotas[id] }

// ClusterQuota returns a cluster quota, or nil.
func (q *Quotas) ClusterQuota(name string) *ClusterQuota { return q.clusterQuotas[name] }

// In yields each quota of either kind that applies in a namespace.
func (q *Quotas) In(namespace string) iter.Seq2[ledger.QuotaID, metav1.Object] {
	return func(yield func(ledger.QuotaID, metav1.Object) bool) {
		for _, id := range q.tx.Ledger.QuotasIn(namespace) {
			var object metav1.Object = q.quotas[id]
			if id.IsCluster() {
				object = q.clusterQuotas[id.Name].Object
			}
			if !yield(id, object) {
				return
			}
		}
	}
}

// ClusterQuotas yields every cluster quota with its name, in no order.
func (q *Quotas) ClusterQuotas() iter.Seq2[string, *ClusterQuota] { return maps.All(q.clusterQuotas) }

// AAQNames yields the name of each AAQ object.
func (q *Quotas) AAQNames() iter.Seq[string] { return maps.Keys(q.aaqs) }

// Limits yields the limits of every quota of both kinds, with the keys that it only guarantees, in no order.
func (q *Quotas) Limits() iter.Seq2[ledger.QuotaID, corev1.ResourceList] {
	return func(yield func(ledger.QuotaID, corev1.ResourceList) bool) {
		for id, quota := range q.quotas {
			if !yield(id, countedBy(quota)) {
				return
			}
		}
		for name, quota := range q.clusterQuotas {
			if !yield(ledger.QuotaID{Name: name}, specs.Counted(quota.Object.Spec.Quota.Hard, quota.Object.Spec.Guaranteed)) {
				return
			}
		}
	}
}

func countedBy(quota *aaq.ApplicationAwareResourceQuota) corev1.ResourceList {
	return specs.Counted(quota.Spec.Hard, quota.Spec.Guaranteed)
}

// OutdateStatus has a quota's status written again.
func (q *Quotas) OutdateStatus(id ledger.QuotaID) { q.outdated.Insert(id) }

// OutdateStatuses is OutdateStatus for each quota with a key that passes a test, or for all if the test is nil.
func (q *Quotas) OutdateStatuses(test func(corev1.ResourceName) bool) {
	for id, hard := range q.Limits() {
		if test == nil || slices.ContainsFunc(slices.Collect(maps.Keys(hard)), test) {
			q.OutdateStatus(id)
		}
	}
}

// TakeOutdated returns the quotas whose status has been outdated since the last call.
func (q *Quotas) TakeOutdated() sets.Set[ledger.QuotaID] {
	outdated := q.outdated
	q.outdated = sets.New[ledger.QuotaID]()
	return outdated
}

// sameSpec reports whether two versions of an object differ only in what no decision depends on.
func sameSpec(a, b metav1.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration() && maps.Equal(specs.Annotations(a), specs.Annotations(b))
}

// SetQuota takes in a new version of a namespace's quota.
func (q *Quotas) SetQuota(object *aaq.ApplicationAwareResourceQuota) {
	defer q.tx.SpecWrites.observe(contract.Quotas, object)
	id := ledger.QuotaID{Namespace: object.Namespace, Name: object.Name}
	old := q.quotas[id]
	q.quotas[id] = object
	q.OutdateStatus(id)
	var oldLimits corev1.ResourceList
	if old != nil {
		if sameSpec(old, object) {
			return
		}
		oldLimits = countedBy(old)
	}
	q.tx.Ledger.SetQuota(specs.NamespaceQuota(object))
	q.quotaChanged(id.Namespace, oldLimits, countedBy(object))
}

// DeleteQuota takes in the deletion of a namespace's quota.
func (q *Quotas) DeleteQuota(object *aaq.ApplicationAwareResourceQuota) {
	defer q.tx.SpecWrites.observeDeletion(contract.Quotas, object)
	id := ledger.QuotaID{Namespace: object.Namespace, Name: object.Name}
	delete(q.quotas, id)
	q.tx.Ledger.DeleteQuota(id)
	q.quotaChanged(id.Namespace, countedBy(object), nil)
}

func (q *Quotas) quotaChanged(namespace string, old, now corev1.ResourceList) {
	q.namespaceChanged(namespace)
	for _, h := range q.tx.engine.handlers {
		if h.QuotaChanged != nil {
			h.QuotaChanged(q.tx, old, now)
		}
	}
}

// SetClusterQuota takes in a new version of a cluster quota.
func (q *Quotas) SetClusterQuota(object *aaq.ApplicationAwareClusterResourceQuota) {
	defer q.tx.SpecWrites.observe(contract.ClusterQuotas, object)
	q.OutdateStatus(ledger.QuotaID{Name: object.Name})
	if old := q.clusterQuotas[object.Name]; old != nil && sameSpec(old.Object, object) {
		old.Object = object
		return
	}
	selects, _ := specs.Members(object.Spec.Selector) // A selector that is not valid selects nothing, and the status says so.
	q.clusterQuotas[object.Name] = &ClusterQuota{object, selects}
	q.tx.Ledger.SetQuota(specs.ClusterQuota(object, object.Spec))
	q.reselect(object.Name, selects)
}

// DeleteClusterQuota takes in the deletion of a cluster quota.
func (q *Quotas) DeleteClusterQuota(object *aaq.ApplicationAwareClusterResourceQuota) {
	defer q.tx.SpecWrites.observeDeletion(contract.ClusterQuotas, object)
	delete(q.clusterQuotas, object.Name)
	q.tx.Ledger.DeleteQuota(ledger.QuotaID{Name: object.Name})
	q.reselect(object.Name, func(metav1.Object) bool { return false })
}

// reselect tries the selector of one cluster quota that has changed on every namespace. It looks no further at those
// that the quota neither has nor gets, so its cost does not grow with the other quotas.
func (q *Quotas) reselect(quota string, selects Selector) {
	for name, namespace := range q.namespaces {
		i, now := slices.Index(q.selectedBy[name], quota), selects(namespace)
		switch {
		case i < 0 && !now:
			continue
		case i < 0:
			q.selectedBy[name] = append(q.selectedBy[name], quota)
		case !now:
			q.selectedBy[name] = slices.Delete(q.selectedBy[name], i, i+1)
		}
		q.tellLedger(namespace)
	}
	q.tx.RulesChanged()
}

// SetNamespace takes in a new version of a namespace.
func (q *Quotas) SetNamespace(namespace *metav1.PartialObjectMetadata) {
	defer q.tx.SpecWrites.observe(contract.Namespaces, namespace)
	q.namespaces[namespace.Name] = namespace
	var selectedBy []string
	for name, quota := range q.clusterQuotas {
		if quota.Selects(namespace) {
			selectedBy = append(selectedBy, name)
		}
	}
	q.selectedBy[namespace.Name] = selectedBy
	q.tellLedger(namespace)
}

func (q *Quotas) tellLedger(namespace *metav1.PartialObjectMetadata) {
	q.tx.Ledger.SetNamespace(namespace.Name, q.tx.Settings().Gated(namespace), q.selectedBy[namespace.Name])
	q.tx.Ledger.SetTerminating(namespace.Name, namespace.DeletionTimestamp != nil)
	q.namespaceChanged(namespace.Name)
}

// DeleteNamespace takes in the deletion of a namespace.
func (q *Quotas) DeleteNamespace(namespace *metav1.PartialObjectMetadata) {
	defer q.tx.SpecWrites.observeDeletion(contract.Namespaces, namespace)
	delete(q.namespaces, namespace.Name)
	delete(q.selectedBy, namespace.Name)
	q.tx.Ledger.DeleteNamespace(namespace.Name)
	for _, h := range q.tx.engine.handlers {
		if h.NamespaceDeleted != nil {
			h.NamespaceDeleted(q.tx, namespace.Name)
		}
	}
}

func (q *Quotas) namespaceChanged(namespace string) {
	for _, h := range q.tx.engine.handlers {
		if h.NamespaceChanged != nil {
			h.NamespaceChanged(q.tx, namespace)
		}
	}
}

// SetAAQ takes in a new version of an AAQ object.
func (q *Quotas) SetAAQ(object *aaq.AAQ) {
	defer q.tx.SpecWrites.observe(contract.AAQs, object)
	old, known := q.aaqs[object.Name]
	q.aaqs[object.Name] = *object
	if !known || !sameSpec(&old, object) {
		q.applySettings()
	}
}

// DeleteAAQ takes in the deletion of an AAQ object.
func (q *Quotas) DeleteAAQ(object *aaq.AAQ) {
	defer q.tx.SpecWrites.observeDeletion(contract.AAQs, object)
	delete(q.aaqs, object.Name)
	q.applySettings()
}

func (q *Quotas) applySettings() {
	e := q.tx.engine
	object := specs.InForce(slices.Collect(maps.Values(q.aaqs)))
	settings, err := specs.NewSettings(object.Spec, e.Namespace)
	if err != nil {
		klog.ErrorS(err, "Keeping the last valid settings", "aaq", object.Name)
		return
	}
	old := e.settings.Swap(&settings)
	for _, h := range e.handlers {
		if h.SettingsChanged != nil {
			h.SettingsChanged(q.tx, old)
		}
	}
	if settings.Sidecars != old.Sidecars || settings.VMMode != old.VMMode {
		q.tx.Ledger.OutdateReleases()
	}
	for _, namespace := range q.namespaces {
		q.tellLedger(namespace)
	}
	q.tx.RulesChanged()
	q.OutdateStatuses(nil)
}
