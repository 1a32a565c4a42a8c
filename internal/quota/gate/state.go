package gate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/replica"
	"github.com/berth-dev/berth/internal/quota/terms"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// State is the gate's knowledge at one moment, for reports. The objects it returns are shared and
// must not be changed.
type State struct{ gate *Gate }

// Read calls a function with the present state. No pod is released meanwhile, so it must be quick.
func (g *Gate) Read(read func(State)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	read(State{g})
}

// TakeChanges returns what has changed since the last call: in the ledger, and among quota objects.
func (g *Gate) TakeChanges() (ledger.Changes, map[ledger.QuotaID]struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	touched := g.touched
	g.touched = map[ledger.QuotaID]struct{}{}
	changes := g.ledger.TakeChanges()
	maps.Copy(changes.Queues, g.services.keeper.TakeChanges()) // a namespace's record of replicas is on its queue object
	return changes, touched
}

// Settings returns the settings in force.
func (s State) Settings() terms.Settings { return s.gate.settings }

// SidecarOutage returns why the sidecar evaluators that the settings ask for cannot be asked, or nothing.
func (s State) SidecarOutage() string {
	if s.gate.settings.Sidecars == 0 {
		return ""
	}
	return s.gate.sidecars.outage
}

// Populated returns the namespaces that have pods, in no order.
func (s State) Populated() []string { return slices.Collect(maps.Keys(s.gate.pods)) }

// Namespace reports whether a namespace is gated, and whether it exists and is not being deleted.
func (s State) Namespace(name string) (gated, active bool) {
	namespace := s.gate.namespaces[name]
	if namespace == nil {
		return false, false
	}
	return s.gate.settings.Gated(namespace), namespace.DeletionTimestamp == nil
}

// Quota returns a namespace quota as the ledger knows it, or nil.
func (s State) Quota(id ledger.QuotaID) *aaq.ApplicationAwareResourceQuota { return s.gate.quotas[id] }

// ClusterQuota returns a cluster quota as the ledger knows it, or nil.
func (s State) ClusterQuota(name string) *aaq.ApplicationAwareClusterResourceQuota {
	if quota := s.gate.clusterQuotas[name]; quota != nil {
		return quota.object
	}
	return nil
}

// NativeQuotas returns a namespace's ResourceQuotas, Berth's managed ones too, sorted by name. When the
// spec of one changes, TakeChanges reports every quota that applies in its namespace.
func (s State) NativeQuotas(namespace string) []*corev1.ResourceQuota {
	return s.gate.nativeQuotas.in(namespace)
}

// Usage is ledger.Ledger.Usage.
func (s State) Usage(id ledger.QuotaID) ledger.Usage { return s.gate.ledger.Usage(id) }

// UsedIn is ledger.Ledger.UsedIn.
func (s State) UsedIn(id ledger.QuotaID, namespace string) (ledger.Amounts, bool) {
	return s.gate.ledger.UsedIn(id, namespace)
}

// Members is ledger.Ledger.Members.
func (s State) Members(id ledger.QuotaID) []string { return s.gate.ledger.Members(id) }

// Waiters is ledger.Ledger.Waiters.
func (s State) Waiters(namespace string) []ledger.Waiter { return s.gate.ledger.Waiters(namespace) }

// Replicas is replica.Keeper.Record.
func (s State) Replicas(namespace string) replica.Record {
	return s.gate.services.keeper.Record(namespace)
}

// A Subject is a waiting pod that a sidecar prices, that asks for DRA devices, or that runs a virtual machine.
type Subject struct {
	// Launcher is set for the pod of a virtual machine, and Machine if a VirtualMachine owns its instance.
	Launcher *vm.Launcher
	Machine  *metav1.OwnerReference
}

// Subjects describes, by name, those of a namespace's waiters that are not ordinary pods.
func (s State) Subjects(namespace string, waiters []ledger.Waiter) map[string]*Subject {
	subjects := map[string]*Subject{}
	if len(s.gate.launchers) == 0 && s.gate.settings.Sidecars == 0 && len(s.gate.devices.pods[namespace]) == 0 {
		return subjects
	}
	for _, waiter := range waiters {
		p := s.gate.pods[namespace][waiter.Name]
		if p == nil {
			continue
		}
		if quote, _ := s.gate.quoteOf(p); quote.Matched || p.launch != nil || p.basket != nil && len(p.basket.shares) > 0 {
			subject := &Subject{Launcher: p.launcher}
			if p.launch != nil {
				if instance := s.gate.instance(p.launch.machine); instance != nil {
					subject.Machine = instance.Machine
				}
			}
			subjects[waiter.Name] = subject
		}
	}
	return subjects
}
