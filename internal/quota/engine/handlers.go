package engine

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// Handlers are the functions through which a part hears of changes. All run under the lock, and any may be nil.
type Handlers struct {
	// PodChanged is called before a pod is priced, when it has a new record or has become overdue. The old record is nil
	// for a pod that is new.
	PodChanged func(tx *Tx, p *price.Pod, old *price.Record)
	// PodPriced is called just before the ledger gets a pod's price, with the sum of what the sources say.
	PodPriced func(tx *Tx, p *price.Pod, priced ledger.Object, sum price.Part)
	// PodDeleted is called just before the ledger forgets a pod.
	PodDeleted func(tx *Tx, p *price.Pod)
	// PodsUpdated is called once the ledger has taken in a watch event of a pod in the namespace.
	PodsUpdated func(tx *Tx, namespace string)

	// QuotaChanged is called with the old and the new limits of a namespace's quota. Either may be nil.
	QuotaChanged func(tx *Tx, old, now corev1.ResourceList)
	// NamespaceChanged is called when a namespace, or the quotas that apply in it, may have changed.
	NamespaceChanged func(tx *Tx, namespace string)
	// NamespaceDeleted is called when a namespace is gone.
	NamespaceDeleted func(tx *Tx, namespace string)
	// SettingsChanged is called when the AAQ object has changed.
	SettingsChanged func(tx *Tx, old *specs.Settings)

	// Started is called once, just before the first decision.
	Started func(tx *Tx)
	// Woken is called at the earliest time that any part has given to Tx.WakeBy, which forgets the later ones.
	Woken func(tx *Tx)
	// Decided is called when the ledger has taken room for something that waited.
	Decided func(tx *Tx, room ledger.Hold)
	// Evicting is called when the ledger has chosen victims to restore a guarantee.
	Evicting func(tx *Tx, eviction ledger.Eviction)
	// AddRules adds what the part needs to the rules of the admission configuration.
	AddRules func(tx *Tx, rules *contract.Rules)
	// RulesInForce is called when the API servers have taken up rules with other Bindings.
	RulesInForce func(tx *Tx, rules contract.Rules)
}
