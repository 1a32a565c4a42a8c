package gate

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/inflight"
	"github.com/berth-dev/berth/internal/quota/rules"
)

// The clock is simulated. Each round is followed by another, as it is when Berth sees its own write.
func TestQuotasWrittenTogetherNeedOneUpdateOfTheRules(t *testing.T) {
	const round, propagation = 3 * time.Second, 3 * time.Second
	synctest.Test(t, func(t *testing.T) {
		var g *Gate
		g, err := newTestGate(Options{Rules: rules.Options{Propagation: propagation, Apply: func(context.Context, contract.Rules) error {
			time.Sleep(round)
			g.ReapplyRules()
			return nil
		}}}, engine.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer g.manager.ShutDown()
		ctx, cancel := context.WithCancel(t.Context())
		var keeper, writes sync.WaitGroup
		defer keeper.Wait()
		defer cancel()
		keeper.Go(func() { g.rules.Run(ctx) })
		synctest.Wait()

		start := time.Now()
		for range 5 {
			writes.Go(func() {
				// The first round had begun without the new rule.
				if err, want := g.rules.Ensure(ctx, inflight.Needs{Claims: true}), 2*round+propagation; err != nil || time.Since(start) != want {
					t.Errorf("answered %v after %v, want success after %v", err, time.Since(start), want)
				}
			})
		}
		writes.Wait()
	})
}
