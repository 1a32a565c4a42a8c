package ledger_test

import (
	"fmt"
	"testing"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// benchLedger has one fair quota, whose clock is a day past the creation of every pod.
func benchLedger(cpus, gpus uint64) *ledger.Ledger {
	l := ledger.New()
	l.SetTime(24 * 60 * 60)
	l.SetNamespace("a", true, nil)
	hard := ledger.Amounts{"cpu": ledger.Units(cpus), "gpu": ledger.Units(gpus)}
	l.SetQuota(ledger.Quota{ID: ledger.QuotaID{Namespace: "a", Name: "q"}, Hard: hard, Order: ledger.Fair, ReserveAfter: 60 * 60})
	return l
}

// addGang has a gang's pods arrive one by one, and returns them with the releases that follow.
func addGang(l *ledger.Ledger, name string, size int, created int64, amounts ledger.Amounts) (pods []ledger.Object, released int) {
	cost := ledger.Cost{Price: ledger.NewPrice(amounts)}
	l.SetGang("a", name, ledger.Gang{Roles: []ledger.Role{{Min: size, Cost: cost}}, KeepFor: 60 * 60})
	for i := range size {
		podName := fmt.Sprint(name, "-", i)
		pod := ledger.Object{
			ID: ledger.ID{Namespace: "a", Name: podName}, Version: ledger.Version{UID: podName, Revision: 1},
			Cost: cost, Waiting: true, Created: created, Member: &ledger.Member{Gang: name},
		}
		l.Observe(pod)
		pods, released = append(pods, pod), released+len(l.Decide())
	}
	return pods, released
}

// runGang takes the pods of a released gang to their end, one by one.
func runGang(l *ledger.Ledger, pods []ledger.Object) (released int) {
	for _, pod := range pods {
		pod.Waiting, pod.Version.Revision = false, 2
		l.Observe(pod)
		released += len(l.Decide())
	}
	for _, pod := range pods {
		l.Forget(pod.ID)
		released += len(l.Decide())
	}
	l.DeleteGang("a", pods[0].Member.Gang)
	return released + len(l.Decide())
}

// BenchmarkBesideGangs times a gang of two on its way through a quota, beside n overdue gangs of which one fits at a time.
// In "passing" it goes ahead of them all. In "turns" it joins the end of the queue while the first runs and ends, so that
// the reservation moves on each time.
func BenchmarkBesideGangs(b *testing.B) {
	for _, sizes := range []string{"equal", "different"} {
		for _, n := range []int{100, 100_000} {
			l, next := benchLedger(1000, 1000), 0
			var queue [][]ledger.Object
			add := func() {
				cpu, gpu := uint64(300_000), uint64(300_000)
				if sizes == "different" {
					// All are short of CPUs beside the gang that runs, and some of GPUs too.
					cpu, gpu = 260_000+uint64(next*7919%200_000), 20_000+uint64(next*104_729%440_000)
				}
				next++
				pods, _ := addGang(l, fmt.Sprintf("gang%09d", next), 2, 1+int64(next)/1000, ledger.Amounts{"cpu": ledger.Milli(cpu), "gpu": ledger.Milli(gpu)})
				queue = append(queue, pods)
			}
			fill := func() {
				for len(queue) <= n {
					add()
				}
			}
			b.Run(fmt.Sprintf("sizes=%s/gangs=%d/passing", sizes, n), func(b *testing.B) {
				fill()
				for b.Loop() {
					pods, released := addGang(l, "small", 2, 0, ledger.Amounts{"cpu": ledger.Units(1), "gpu": ledger.Units(1)})
					if released != 2 {
						b.Fatal("the gang was not released")
					}
					runGang(l, pods)
				}
			})
			b.Run(fmt.Sprintf("sizes=%s/gangs=%d/turns", sizes, n), func(b *testing.B) {
				turn := func() {
					add()
					if runGang(l, queue[0]) != 2 {
						b.Fatal("the next gang was not released")
					}
					queue = queue[1:]
				}
				fill()
				// Each gang is judged once more when it first has room but for a reservation. The first turns do that for all.
				for range 100 {
					turn()
				}
				for b.Loop() {
					turn()
				}
			})
		}
	}
}

// BenchmarkLargeGang times a gang from its first pod's arrival to its last one's end.
func BenchmarkLargeGang(b *testing.B) {
	for _, size := range []int{100, 10_000} {
		b.Run(fmt.Sprint("pods=", size), func(b *testing.B) {
			l := benchLedger(10_000, 10_000)
			for b.Loop() {
				pods, released := addGang(l, "large", size, 0, ledger.Amounts{"cpu": ledger.Units(1), "gpu": ledger.Units(1)})
				if released != size {
					b.Fatal("the gang was not released")
				}
				runGang(l, pods)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/pod")
		})
	}
}
