// Package snapshot copies the engine's state for those who only read it: status, events, metrics and QueueReviews.
//
// A snapshot is one queue or one quota at one moment. It is copied under the lock, and sorted and put into words outside
// it, so no reader's code ever holds up a release. The API objects in a snapshot are shared, and must not be changed.
package snapshot

import (
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/gang"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/preemptible"
	"github.com/berth-dev/berth/internal/quota/price/launcher"
	"github.com/berth-dev/berth/internal/quota/price/sidecar"
	"github.com/berth-dev/berth/internal/quota/replica"
	"github.com/berth-dev/berth/internal/quota/services"
	"github.com/berth-dev/berth/internal/quota/warning"
)

// A Source takes snapshots of an engine and its parts.
type Source struct {
	engine      *engine.Engine
	launchers   *launcher.Source
	sidecars    *sidecar.Source
	keptRoom    *services.KeptRoom
	warnings    *warning.Facts
	gangs       *gang.Tracker
	preemptible *preemptible.Source
}

// NewSource returns the Source for some parts of one engine.
func NewSource(
	e *engine.Engine, launchers *launcher.Source, sidecars *sidecar.Source, kept *services.KeptRoom, warnings *warning.Facts, gangs *gang.Tracker,
	preemptiblePods *preemptible.Source,
) *Source {
	return &Source{e, launchers, sidecars, kept, warnings, gangs, preemptiblePods}
}

// TakeChanges returns what has changed in the ledger since the last call, and the quotas whose status may be outdated.
// It can have only one caller.
func (s *Source) TakeChanges() (changes ledger.Changes, quotas sets.Set[ledger.QuotaID]) {
	s.engine.View(func(tx *engine.Tx) {
		changes, quotas = tx.Ledger.TakeChanges(), tx.Quotas.TakeOutdated()
		maps.Copy(changes.Queues, s.keptRoom.TakeChanges(tx)) // a namespace's record of replicas is on its queue object
	})
	return changes, quotas
}

// Sidecars is the state of the sidecar evaluators.
type Sidecars struct {
	// Wanted is how many the settings ask for.
	Wanted int
	// Outage says why they cannot be asked, if they cannot.
	Outage string
}

// Sidecars returns their present state.
func (s *Source) Sidecars() (state Sidecars) {
	s.engine.View(func(tx *engine.Tx) { state = Sidecars{tx.Settings().Sidecars, s.sidecars.Outage(tx)} })
	return state
}

// Replicas returns which room the services of a namespace hold.
func (s *Source) Replicas(namespace string) (record replica.Record) {
	s.engine.View(func(tx *engine.Tx) { record = s.keptRoom.Record(tx, namespace) })
	return record
}

// active reports whether a namespace exists and is not being deleted.
func active(tx *engine.Tx, name string) bool {
	namespace := tx.Quotas.Namespace(name)
	return namespace != nil && namespace.DeletionTimestamp == nil
}
