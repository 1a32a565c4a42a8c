// Package sidecar is the source of prices that asks sidecar evaluators: programs beside the controller, which speak
// AAQ's gRPC protocol. Package evaluators is their client.
//
// The sidecars are asked about each pod once, and again when something changes that its price may depend on. A pod that
// has been released keeps its last price until there is a new one. All of this is idle unless the AAQ object asks for sidecars.
package sidecar

import (
	"context"
	"crypto/sha256"
	"time"

	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/price/sidecar/evaluators"
	"github.com/berth-dev/berth/internal/quota/specs"
)

const (
	findInterval = 500 * time.Millisecond
	notFoundYet  = "the sidecar evaluators have not been found yet"
)

// A Client asks all the sidecar evaluators about a pod, given the other pods of its namespace.
type Client interface {
	Quote(ctx context.Context, pod []byte, namespace [][]byte) (evaluators.Quote, error)
}

// A Source prices pods by what the sidecars say. Make one with New.
type Source struct {
	// Calls makes the calls for stored pods.
	Calls *Caller

	engine *engine.Engine
	// client is the last one that had all the sidecars, and outage says why it cannot be used now.
	client Client
	outage string
	// full has the pods as the sidecars see them, and evaluations what they have said about each that is charged.
	full        map[*price.Pod]*fullPod
	evaluations map[*price.Pod]*evaluation
	// pending has, by namespace, the pods that need an answer.
	pending price.Index[string]
	// admitted has the answers that admission got, by their cacheKey, for when the watch shows the write.
	admitted *expiring.Expiring
}

// A cacheKey is all that an answer depends on.
type cacheKey struct {
	client  Client
	hash    [sha256.Size]byte
	overdue bool
}

// An evaluation is what the sidecars have said about a pod.
type evaluation struct {
	key cacheKey
	// quote is the last answer, and fresh says whether it is for that key.
	quote *evaluators.Quote
	fresh bool

	calling bool
	// failure is the error of the last of some failed attempts, and retry the time of the next.
	failure  string
	attempts int
	retry    time.Time
}

// New adds the source to a manager. The sidecars listen in socketsDir.
func New(m *manager.Manager, socketsDir string) *Source {
	s := &Source{
		engine: m.Engine, full: map[*price.Pod]*fullPod{}, evaluations: map[*price.Pod]*evaluation{},
		pending: price.Index[string]{}, admitted: expiring.NewExpiring(),
	}
	s.Calls = newCaller(m, s)
	m.AddLoop(manager.BeforePods, func(ctx context.Context) { s.find(ctx, socketsDir) })
	m.Engine.AddSource(s)
	m.Engine.AddHandlers(engine.Handlers{
		PodChanged: s.podChanged, PodDeleted: s.podDeleted, NamespaceChanged: s.Calls.wake, SettingsChanged: s.settingsChanged,
		AddRules: func(_ *engine.Tx, rules *contract.Rules) { rules.Sidecars = s.enabled() },
	})
	return s
}

func (s *Source) enabled() bool { return s.engine.Settings().Sidecars > 0 }

// Outage returns why the sidecars that the settings ask for cannot be asked, or nothing.
func (s *Source) Outage(*engine.Tx) string {
	if !s.enabled() {
		return ""
	}
	return s.outage
}

// find follows the sockets until the context ends.
func (s *Source) find(ctx context.Context, socketsDir string) {
	finder := evaluators.Finder{Dir: socketsDir}
	defer finder.Close()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		wanted := s.engine.Settings().Sidecars
		if wanted == 0 {
			finder.Close()
			return
		}
		found, err := finder.Find(ctx, wanted)
		s.engine.Update(func(tx *engine.Tx) {
			if wanted == tx.Settings().Sidecars && ctx.Err() == nil {
				s.SetClient(tx, found, err)
			}
		})
	}, findInterval)
}

// SetClient takes in the result of one search for the sidecars.
func (s *Source) SetClient(tx *engine.Tx, found Client, err error) {
	switch {
	case err != nil && err.Error() != s.outage:
		klog.ErrorS(err, "Pods that have no price yet will wait")
		s.outage = err.Error()
		for p := range s.pending.All() {
			tx.Pods.Reprice(p)
		}
	case err == nil && (found != s.client || s.outage != ""):
		klog.InfoS("The sidecar evaluators answer", "count", tx.Settings().Sidecars)
		s.client, s.outage = found, ""
		s.reviewAll(tx)
	}
}

func (s *Source) settingsChanged(tx *engine.Tx, old *specs.Settings) {
	if tx.Settings().Sidecars == old.Sidecars {
		return
	}
	s.client, s.outage = nil, notFoundYet
	if !s.enabled() {
		clear(s.full)
	}
	s.reviewAll(tx)
}

func (s *Source) podChanged(tx *engine.Tx, p *price.Pod, old *price.Record) {
	if p.Record != old {
		delete(s.full, p)
		if read := price.Detail[fullPodInTransit](p.Record); read != nil {
			if read.full != nil && s.enabled() {
				s.full[p] = read.full
			}
			read.full = nil
		}
	}
	s.review(tx, p)
}

func (s *Source) podDeleted(_ *engine.Tx, p *price.Pod) {
	delete(s.full, p)
	delete(s.evaluations, p)
	s.pending.Remove(p.Namespace, p)
}

func (s *Source) reviewAll(tx *engine.Tx) {
	for p := range tx.Pods.All() {
		s.review(tx, p)
		tx.Pods.Reprice(p)
	}
}

// review works out whether the sidecars must be asked about a pod. The caller must then have the pod priced.
func (s *Source) review(tx *engine.Tx, p *price.Pod) {
	s.pending.Remove(p.Namespace, p)
	if !s.enabled() || !p.Charged() {
		delete(s.evaluations, p)
		return
	}
	e := s.evaluations[p]
	if e == nil {
		e = &evaluation{}
		s.evaluations[p] = e
	}
	if key := s.keyOf(p, s.full[p]); key != e.key {
		*e = evaluation{key: key, quote: e.quote}
		if admitted, known := s.admitted.Get(key); known {
			e.quote, e.fresh = new(admitted.(evaluators.Quote)), true
		}
	}
	if e.quote == nil {
		e.quote = quoteIn(p.Receipt)
	}
	if !e.fresh {
		s.pending.Add(p.Namespace, p)
		s.Calls.wake(tx, p.Namespace)
	}
}

func (s *Source) keyOf(p *price.Pod, full *fullPod) cacheKey {
	key := cacheKey{client: s.client, overdue: p.Overdue}
	if full != nil {
		key.hash = full.hash
	}
	return key
}
