// Package warning gathers what the warnings about a quota depend on, such as a key that no node offers. Package specs
// words them. No decision depends on anything here.
package warning

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/native"
	"github.com/berth-dev/berth/internal/quota/nodes"
	"github.com/berth-dev/berth/internal/quota/price/dra"
	"github.com/berth-dev/berth/internal/quota/specs"
	"github.com/berth-dev/berth/internal/quota/watch"
)

// servedInterval is how often to ask whether the resources that quotas need are served.
const servedInterval = 10 * time.Second

// Facts follows the API's resources, and asks other parts for the rest. Make one with New.
type Facts struct {
	env     watch.Env
	native  *native.Quotas
	devices *dra.Source
	nodes   *nodes.Source

	// unserved is that of specs.Offers. It is read outside the lock, so a change makes a new set.
	unserved sets.Set[schema.GroupResource]
}

// New adds Facts to a manager.
func New(m *manager.Manager, nativeQuotas *native.Quotas, devices *dra.Source, cluster *nodes.Source) *Facts {
	f := &Facts{env: m.Env, native: nativeQuotas, devices: devices, nodes: cluster}
	m.AddLoop(manager.Ready, func(ctx context.Context) { wait.UntilWithContext(ctx, f.checkAllServed, servedInterval) })
	return f
}

// Surroundings returns what the warnings depend on, for a quota that applies in the given namespaces. The result may be
// used without the lock.
func (f *Facts) Surroundings(tx *engine.Tx, namespaces ...string) specs.Surroundings {
	around := specs.Surroundings{
		Settings: *tx.Settings(), NodeLabels: f.nodes.Labels(tx),
		Offers: specs.Offers{OnNodes: f.nodes.Nodes.Offered(tx), Unserved: f.unserved, Devices: f.devices.Published(tx)},
	}
	for _, name := range slices.Sorted(slices.Values(namespaces)) {
		namespace := tx.Quotas.Namespace(name)
		gated := namespace != nil && tx.Settings().Gated(namespace)
		around.Members = append(around.Members, specs.Member{Name: name, Gated: gated, NativeQuotas: f.native.In(tx, name)})
	}
	return around
}

// OnSave returns the warnings for whoever saves a quota that applies in the selected namespaces. It runs without the lock.
func (f *Facts) OnSave(spec corev1.ResourceQuotaSpec, guaranteed corev1.ResourceList, nodeSelector map[string]string, selects engine.Selector) []specs.Warning {
	f.checkServed(spec.Hard, guaranteed)
	var around specs.Surroundings
	f.env.Engine.View(func(tx *engine.Tx) {
		members := tx.SpecWrites.LatestNamespaces(selects)
		around = f.Surroundings(tx, slices.Collect(maps.Keys(members))...)
		if label := specs.NodeLabel(nodeSelector); label != "" && f.nodes.HasLabel(tx, label) {
			around.NodeLabels = label
		}
		for i, member := range around.Members {
			around.Members[i].Gated = tx.Settings().Gated(members[member.Name])
		}
	})
	return around.Warnings(spec, guaranteed, nodeSelector)
}

func (f *Facts) checkAllServed(context.Context) {
	var limits []corev1.ResourceList
	f.env.Engine.View(func(tx *engine.Tx) {
		for _, hard := range tx.Quotas.Limits() {
			limits = append(limits, hard)
		}
	})
	f.checkServed(limits...)
}

// checkServed asks the API server about the resources that some limits need. It runs without the lock.
func (f *Facts) checkServed(limits ...corev1.ResourceList) {
	keys, needed := sets.New[corev1.ResourceName](), sets.New[schema.GroupResource]()
	for _, hard := range limits {
		for key := range hard {
			keys.Insert(key)
		}
	}
	for key := range keys {
		if resource, found := specs.NeededResource(key); found {
			needed.Insert(resource)
		}
	}
	served, unserved := sets.New[schema.GroupResource](), sets.New[schema.GroupResource]()
	for resource := range needed {
		// Any other error tells nothing, so the last answer stands.
		if _, err := f.env.Served(resource); err == nil {
			served.Insert(resource)
		} else if meta.IsNoMatchError(err) {
			unserved.Insert(resource)
		}
	}
	f.env.Engine.View(func(tx *engine.Tx) {
		if now := f.unserved.Difference(served).Union(unserved); !now.Equal(f.unserved) {
			f.unserved = now
			tx.Quotas.OutdateStatuses(nil)
		}
	})
}
