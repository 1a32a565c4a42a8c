package gate

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/replica"
	"github.com/berth-dev/berth/internal/quota/specs"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// State is the gate's knowledge at one moment, for reports. The objects that it returns are shared, and must not be changed.
type State struct {
	gate *Gate
	tx   *engine.Tx
}

// Read calls a function with the present state. No pod is released meanwhile, so it must be quick.
func (g *Gate) Read(read func(State)) { g.engine.View(func(tx *engine.Tx) { read(State{g, tx}) }) }

// TakeChanges returns what has changed in the ledger since the last call, and the quotas whose status may be outdated.
func (g *Gate) TakeChanges() (changes ledger.Changes, quotas sets.Set[ledger.QuotaID]) {
	g.engine.View(func(tx *engine.Tx) {
		changes, quotas = tx.Ledger.TakeChanges(), tx.Quotas.TakeOutdated()
		maps.Copy(changes.Queues, g.keptRoom.TakeChanges(tx)) // a namespace's record of replicas is on its queue object
	})
	return changes, quotas
}

// Settings returns the settings in force.
func (s State) Settings() *specs.Settings { return s.tx.Settings() }

// SidecarOutage returns why the sidecar evaluators that the settings ask for cannot be asked, or nothing.
func (s State) SidecarOutage() string { return s.gate.sidecars.Outage(s.tx) }

// Populated returns the namespaces that have pods, in no order.
func (s State) Populated() []string { return s.tx.Pods.Namespaces() }

// Namespace reports whether a namespace is gated, and whether it exists and is not being deleted.
func (s State) Namespace(name string) (gated, active bool) {
	namespace := s.tx.Quotas.Namespace(name)
	if namespace == nil {
		return false, false
	}
	return s.Settings().Gated(namespace), namespace.DeletionTimestamp == nil
}

// Quota returns a namespace quota as the ledger knows it, or nil.
func (s State) Quota(id ledger.QuotaID) *aaq.ApplicationAwareResourceQuota {
	return s.tx.Quotas.Quota(id)
}

// ClusterQuota returns a cluster quota as the ledger knows it, or nil.
func (s State) ClusterQuota(name string) *aaq.ApplicationAwareClusterResourceQuota {
	if quota := s.tx.Quotas.ClusterQuota(name); quota != nil {
		return quota.Object
	}
	return nil
}

// Surroundings is warning.Facts.Surroundings.
func (s State) Surroundings(namespaces ...string) specs.Surroundings {
	return s.gate.warnings.Surroundings(s.tx, namespaces...)
}

// Usage is ledger.Ledger.Usage.
func (s State) Usage(id ledger.QuotaID) ledger.Usage { return s.tx.Ledger.Usage(id) }

// UsedIn is ledger.Ledger.UsedIn.
func (s State) UsedIn(id ledger.QuotaID, namespace string) (ledger.Amounts, bool) {
	return s.tx.Ledger.UsedIn(id, namespace)
}

// Members is ledger.Ledger.Members.
func (s State) Members(id ledger.QuotaID) []string { return s.tx.Ledger.Members(id) }

// Waiters is ledger.Ledger.Waiters.
func (s State) Waiters(namespace string) []ledger.Waiter { return s.tx.Ledger.Waiters(namespace) }

// Replicas is replica.Keeper.Record.
func (s State) Replicas(namespace string) replica.Record {
	return s.gate.keptRoom.Record(s.tx, namespace)
}

// A Subject is a waiting pod that a sidecar prices, that asks for DRA devices, or that runs a virtual machine.
type Subject struct {
	// Launcher is set for the pod of a virtual machine, and Machine if a VirtualMachine owns its instance.
	Launcher *vm.Launcher
	Machine  *metav1.OwnerReference
}

// Subjects describes, by name, those of a namespace's waiters that are not ordinary pods.
func (s State) Subjects(namespace string, waiters []ledger.Waiter) map[string]*Subject {
	subjects, pods := map[string]*Subject{}, s.tx.Pods.In(namespace)
	for _, waiter := range waiters {
		p := pods[waiter.Name]
		if p == nil || s.tx.Pods.HasOrdinaryPrice(p.Record) {
			continue
		}
		if sum := s.tx.Pods.SumWith(p, nil, price.Part{}); p.Launcher != nil || sum.Instead != nil || len(sum.Claims) > 0 {
			subjects[waiter.Name] = &Subject{Launcher: p.Launcher, Machine: s.gate.launchers.VirtualMachine(s.tx, p)}
		}
	}
	return subjects
}
