package gate

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// The clock is simulated. Each round is followed by another, as it is when Berth sees its own write.
func TestQuotasWrittenTogetherShareARoundOfArming(t *testing.T) {
	const round, uptake = 3 * time.Second, 3 * time.Second
	synctest.Test(t, func(t *testing.T) {
		var g *Gate
		g, err := newGate(Options{Namespace: "berth", Lapse: DefaultLapse, Uptake: uptake, Arm: func(context.Context, Rules) error {
			time.Sleep(round)
			g.Rearm()
			return nil
		}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer g.closeQueues()
		ctx, cancel := context.WithCancel(t.Context())
		var keeper, writes sync.WaitGroup
		defer keeper.Wait()
		defer cancel()
		keeper.Go(func() { g.keepArmed(ctx) })
		synctest.Wait()

		start := time.Now()
		for range 5 {
			writes.Go(func() {
				// The first round had begun without the new rule.
				if err, want := g.armFor(ctx, checks{claims: true}), 2*round+uptake; err != nil || time.Since(start) != want {
					t.Errorf("answered %v after %v, want success after %v", err, time.Since(start), want)
				}
			})
		}
		writes.Wait()
	})
}
