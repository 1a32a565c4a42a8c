package pool

import (
	"context"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// Apply makes the hosts into what the file describes.
func (p *Pool) Apply(ctx context.Context, source supply.Source, options Options) (Result, error) {
	return (&work{Pool: p, Options: options, source: source, decide: func(seen *facts.Pool) *plan.Plan {
		p.lookAtEndpoint(ctx, seen)
		return plan.Apply(p.file, source.Offer(), seen, options.Rollout)
	}}).do(ctx)
}
