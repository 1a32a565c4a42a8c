// Package dra is the source of prices for DRA devices. Package device says what a claim costs. This one follows the
// claims, the templates and the published devices, charges pods for their claims, and checks writes to claims.
//
// While a pod waits, the price of a claim that is not allocated follows the published devices. The release fixes it.
// From then on it changes only with a write to the claim, which admission checks. So a larger device that is published
// later cannot take the pod past a limit. A pod that was released before any device matched is the one exception: it
// reserves room for the first devices that do, if that fits.
package dra

import (
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/admit"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
)

// A Source prices the DRA devices of pods. Make one with New.
type Source struct {
	// Catalog, Claims and Estimates have what the prices depend on.
	Catalog   *Catalog
	Claims    *Claims
	Estimates *Estimates

	engine    *engine.Engine
	nodes     Nodes
	unmatched *unmatchedPods
	// served is set once the cluster is known to serve claims.
	served atomic.Bool
	// prices has an entry for each pod that may have devices. byNamespace has those pods, and dependents has them by what
	// their price depends on.
	prices      map[*price.Pod]*podPrice
	byNamespace price.Index[string]
	dependents  price.Index[dependency]
	// stockChanged is the callback set by OnStockChange.
	stockChanged func(tx *engine.Tx, node string)
	// refused is the callback set by OnRefusal.
	refused func(tx *engine.Tx, p *price.Pod, reason *ledger.Reason)
}

// Nodes knows which nodes a pod may go to. Its methods, and the functions that they take and return, run under the lock.
type Nodes interface {
	// Constraints returns the node selector, required node affinity and tolerations of a pod that has no node, as a text that
	// is equal where they are.
	Constraints(r *price.Record) string
	// Allowed returns a function that reports whether a pod with some constraints may go to a node. It allows a node that it does not know.
	Allowed(constraints string) func(node string) bool
	// OnChange has a function called whenever a node may take other pods than before.
	OnChange(changed func())
}

// A dependency names something in a namespace that the price of a pod's devices depends on.
type dependency struct {
	types.NamespacedName
	kind dependencyKind
	// constraints is set for an estimate, and is what Nodes.Constraints returns.
	constraints string
}

type dependencyKind int

const (
	onClaim dependencyKind = iota
	onTemplate
	onEstimate
)

// New adds the source to a manager. Call SetNodes and OnRefusal before that runs.
func New(m *manager.Manager, admitter *admit.Admitter) *Source {
	s := &Source{engine: m.Engine, prices: map[*price.Pod]*podPrice{}, byNamespace: price.Index[string]{}, dependents: price.Index[dependency]{}}
	s.Catalog, s.Claims, s.Estimates = newCatalog(m, s), newClaims(m, s), newEstimates(m, s)
	s.unmatched = newUnmatchedPods(s)
	m.AddWebhook(contract.PathClaim, claimWebhook{s, admitter}.admit)
	m.Engine.AddSource(s)
	m.Engine.AddHandlers(engine.Handlers{
		PodDeleted:       func(_ *engine.Tx, p *price.Pod) { s.setPrice(p, nil) },
		NamespaceChanged: s.namespaceChanged,
		QuotaChanged: func(tx *engine.Tx, old, now corev1.ResourceList) {
			if s.Limits(tx, old) || s.Limits(tx, now) {
				tx.RulesChanged()
			}
		},
		AddRules: func(tx *engine.Tx, rules *contract.Rules) {
			for _, hard := range tx.Quotas.Limits() {
				rules.Claims = rules.Claims || s.Limits(tx, hard)
			}
		},
	})
	return s
}

// SetNodes has claims priced only for the nodes that their pods may go to.
func (s *Source) SetNodes(nodes Nodes) {
	s.nodes = nodes
	nodes.OnChange(s.Estimates.nodesChanged)
}

// OnRefusal has a function called for each pod for which the scheduler has chosen devices that a quota refuses.
func (s *Source) OnRefusal(refused func(tx *engine.Tx, p *price.Pod, reason *ledger.Reason)) {
	s.refused = refused
}

// SetServed says that the cluster serves claims. Until then, no pod is charged for devices.
func (s *Source) SetServed() { s.served.Store(true) }

// Published returns the catalog of the published devices, or nil where DRA is off. It may be used without the lock.
func (s *Source) Published(*engine.Tx) *device.Catalog {
	if !s.served.Load() {
		return nil
	}
	return s.Catalog.current
}

// Limits reports whether a quota's limits have a key that DRA devices are charged under.
func (s *Source) Limits(_ *engine.Tx, hard corev1.ResourceList) bool {
	for key := range hard {
		if s.Catalog.current.Charges(ledger.Key(key)) {
			return true
		}
	}
	return false
}

// limitedKeys returns the device keys of the quotas that apply in a namespace.
func (s *Source) limitedKeys(tx *engine.Tx, namespace string) []ledger.Key {
	return tx.Ledger.Limits(namespace, s.Catalog.current.Charges)
}

func (s *Source) namespaceChanged(tx *engine.Tx, namespace string) {
	if len(s.byNamespace[namespace]) == 0 {
		return
	}
	keys := s.limitedKeys(tx, namespace)
	for _, p := range s.byNamespace.List(namespace) {
		if !slices.Equal(s.prices[p].limitedKeys, keys) {
			tx.Pods.Reprice(p)
		}
	}
	s.unmatched.update(tx, namespace)
}

// setPrice replaces a pod's price, which may be nil, and has the pod priced again when what that depends on changes.
func (s *Source) setPrice(p *price.Pod, now *podPrice) {
	old := s.prices[p]
	if now != nil {
		s.prices[p] = now
		s.byNamespace.Add(p.Namespace, p)
		for _, d := range now.dependencies {
			s.dependents.Add(d, p)
		}
	}
	if old == nil {
		return
	}
	if now == nil {
		delete(s.prices, p)
		s.byNamespace.Remove(p.Namespace, p)
	}
	for _, d := range old.dependencies {
		if now != nil && slices.Contains(now.dependencies, d) {
			continue
		}
		s.dependents.Remove(d, p)
		if s.dependents[d] == nil {
			s.Estimates.forget(d)
		}
	}
}

func repriceAll(tx *engine.Tx, pods []*price.Pod) {
	for p := range sets.New(pods...) {
		tx.Pods.Reprice(p)
	}
}
