package ledger_test

import (
	"fmt"
	"testing"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// BenchmarkEvent times one pod's way through a full quota (wait, release, run, end) beside n running
// pods and n waiting ones that cannot fit, each of a different size.
func BenchmarkEvent(b *testing.B) {
	for _, n := range []uint64{500, 500_000} {
		for name, order := range map[string]ledger.Order{"best-effort": ledger.BestEffort, "strict": ledger.Strict, "fair": ledger.Fair} {
			b.Run(fmt.Sprintf("pods=%d/order=%s", 2*n, name), func(b *testing.B) {
				l := ledger.New()
				l.SetNamespace("a", true, nil)
				l.SetQuota(ledger.Quota{ID: ledger.QuotaID{Namespace: "a", Name: "q"}, Hard: ledger.Amounts{"cpu": ledger.Units(n + 1)}, Order: order})
				pod := func(name string, cpu ledger.Amount, waiting bool) ledger.Object {
					return ledger.Object{
						ID: ledger.ID{Namespace: "a", Name: name}, Version: ledger.Version{UID: name, Revision: 1},
						Cost: ledger.Cost{Price: ledger.Price{{Key: "cpu", Amount: cpu}}}, Waiting: waiting,
					}
				}
				for i := range n {
					l.Observe(pod(fmt.Sprint("running", i), ledger.Units(1), false))
					l.Observe(pod(fmt.Sprint("waiting", i), ledger.Milli(2000+i), true))
				}
				l.Decide()
				for b.Loop() {
					p := pod("pod", ledger.Units(1), true)
					p.Priority = 1
					l.Observe(p)
					if len(l.Decide()) != 1 {
						b.Fatal("the pod was not released")
					}
					p.Waiting, p.Version.Revision = false, 2
					l.Observe(p)
					l.Forget(p.ID)
					l.Decide()
				}
			})
		}
	}
}
