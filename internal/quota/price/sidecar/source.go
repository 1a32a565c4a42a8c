package sidecar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/price/sidecar/evaluators"
)

// admittedFor is how long an answer that admission got is kept for the watch.
const admittedFor = 5 * time.Minute

// A fullPodInTransit carries a fullPod from the informer to podChanged, which takes it out. The informer keeps the record,
// and would otherwise keep the pod's JSON after the sidecars are removed.
type fullPodInTransit struct{ full *fullPod }

// Read implements engine.PriceSource.
func (s *Source) Read(pod *corev1.Pod, r *price.Record) {
	if s.enabled() && !r.InAdmission {
		price.AddDetail(r, &fullPodInTransit{newFullPod(pod, r.Object.Cost)})
	}
}

// MayRaisePrice implements engine.PriceSource.
func (s *Source) MayRaisePrice(*price.Record) bool { return s.enabled() }

// Applies implements engine.PriceSource.
func (s *Source) Applies(*engine.Tx, *price.Record) bool { return s.enabled() }

// Refresh implements engine.PriceSource. An answer changes only through the handlers and the Caller.
func (*Source) Refresh(_ *engine.Tx, pods []*price.Pod) []*price.Pod { return pods }

// Part implements engine.PriceSource.
func (s *Source) Part(_ *engine.Tx, p *price.Pod) price.Part {
	quote, unknown := s.quoteOf(p)
	part := partOf(p.Record, quote)
	part.Unknown = unknown
	return part
}

func partOf(r *price.Record, quote evaluators.Quote) price.Part {
	if !quote.Matched {
		return price.Part{}
	}
	return r.Fixed(quote.Price)
}

// quoteOf returns what the sidecars charge a pod, or why that is not known. A finished pod is never unknown, since it
// would stop the releases into its quotas.
func (s *Source) quoteOf(p *price.Pod) (quote evaluators.Quote, unknown string) {
	switch e := s.evaluations[p]; {
	case e == nil || e.quote == nil && p.Finished:
		return quote, ""
	case e.fresh || e.quote != nil && !p.Object.Waiting:
		return *e.quote, ""
	default:
		return quote, cmp.Or(s.outage, e.failure, "a sidecar evaluator has not answered yet")
	}
}

// AddToReceipt implements engine.PriceSource.
func (s *Source) AddToReceipt(_ *engine.Tx, p *price.Pod, receipt *contract.Receipt) {
	quote, unknown := s.quoteOf(p)
	if quote.Matched {
		receipt.Sidecars = new(charge.List(charge.FewestSpellings(quote.Price)))
	} else {
		receipt.Unmatched = s.evaluations[p] != nil && unknown == ""
	}
}

// quoteIn returns the answer that a receipt records, or nil.
func quoteIn(receipt *contract.Receipt) *evaluators.Quote {
	switch {
	case receipt != nil && receipt.Sidecars != nil:
		return &evaluators.Quote{Matched: true, Price: charge.AllSpellings(ledger.Price(*receipt.Sidecars))}
	case receipt != nil && receipt.Unmatched:
		return &evaluators.Quote{}
	default:
		return nil
	}
}

// PriceDraft implements engine.PriceSource.
func (s *Source) PriceDraft(ctx context.Context, d *price.Draft) (price.Part, error) {
	if !d.Limited || !s.enabled() {
		return price.Part{}, nil
	}
	var (
		full     = newFullPod(d.Full, d.Object.Cost)
		key      cacheKey
		others   [][]byte
		outage   string
		complete bool
	)
	s.engine.View(func(tx *engine.Tx) { _, complete = s.podsIn(tx, d.Namespace, d.Name) })
	if !complete {
		if err := s.fetchFullPods(ctx, d.Namespace); err != nil {
			return price.Part{}, fmt.Errorf("list the pods for the sidecar evaluators: %w", err)
		}
	}
	timedOut := s.engine.Await(ctx, func(tx *engine.Tx) bool {
		key, outage = s.keyOf(&d.Pod, full), s.outage
		others, complete = s.podsIn(tx, d.Namespace, d.Name)
		return outage != notFoundYet && (complete || outage != "")
	})
	if timedOut != nil {
		outage = "the sidecar evaluators are not ready yet"
	}
	if outage != "" {
		return price.Part{}, errors.New(outage)
	}
	quote, err := key.client.Quote(ctx, full.json, append(others, full.json))
	if err != nil {
		return price.Part{}, err
	}
	s.admitted.Set(key, quote, admittedFor)
	return partOf(d.Record, quote), nil
}
