package ledger_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// crowd is a full cluster quota with so many teams that victims are found through the index of borrowers.
type crowd struct {
	*ledger.Ledger
	t        *testing.T
	revision uint64
}

func gpus(n int) ledger.Amounts { return ledger.Amounts{"gpu": ledger.Units(uint64(n))} }

// newCrowd has the teams 0 to 99 run one GPU each since that many seconds after 1000, and team 50 four more since 1000.
func newCrowd(t *testing.T) *crowd {
	c := &crowd{Ledger: ledger.New(), t: t}
	c.SetTime(2000)
	c.SetQuota(ledger.Quota{ID: ledger.QuotaID{Name: "all"}, Hard: gpus(104), Order: ledger.Fair, ReserveAfter: 3600, MinimumRun: 600})
	c.SetNamespace("owner", true, []string{"all"})
	c.guarantee("owner", 20)
	for i := range 100 {
		c.SetNamespace(fmt.Sprint(i), true, []string{"all"})
		c.observe(fmt.Sprint(i), "small", 1, int64(1000+i))
	}
	c.observe("50", "large", 4, 1000)
	return c
}

func (c *crowd) guarantee(namespace string, n int) {
	c.SetQuota(ledger.Quota{ID: ledger.QuotaID{Namespace: namespace, Name: "team"}, Guaranteed: gpus(n)})
}

// observe shows a pod that waits if started is zero.
func (c *crowd) observe(namespace, name string, n int, started int64) {
	c.revision++
	c.Observe(ledger.Object{
		ID: ledger.ID{Namespace: namespace, Name: name}, Version: ledger.Version{UID: namespace + name, Revision: c.revision},
		Cost: ledger.Cost{Scope: ledger.Scope{Pod: true, Preemptible: true}, Price: ledger.NewPrice(gpus(n))}, Waiting: started == 0, Started: started,
	})
}

// wantVictims has the owner ask for some GPUs, and then takes that back.
func (c *crowd) wantVictims(n int, want ...string) {
	c.t.Helper()
	c.observe("owner", "taker", n, 0)
	c.Decide()
	var got []string
	for _, eviction := range c.TakeEvictions() {
		for _, victim := range eviction.Victims {
			got = append(got, victim.Namespace+"/"+victim.Pods[0].Name)
		}
		c.CancelEviction(eviction)
	}
	c.Forget(ledger.ID{Namespace: "owner", Name: "taker"})
	if slices.Sort(got); !slices.Equal(got, want) {
		c.t.Errorf("victims for %d GPUs (-want +got):\n%s", n, cmp.Diff(want, got))
	}
}

func TestVictimsAmongManyTeams(t *testing.T) {
	c := newCrowd(t)
	c.wantVictims(1, "99/small")
	c.wantVictims(4, "50/large")
	c.wantVictims(6, "50/large", "98/small", "99/small")

	t.Log("a guarantee protects its team for as long as it is there")
	c.guarantee("99", 1)
	c.wantVictims(1, "98/small")
	c.DeleteQuota(ledger.QuotaID{Namespace: "99", Name: "team"})
	c.wantVictims(1, "99/small")

	t.Log("a new pod is the youngest victim once it has had its minimum run")
	c.Forget(ledger.ID{Namespace: "7", Name: "small"})
	c.observe("7", "new", 1, 2000)
	c.wantVictims(1, "99/small")
	c.SetTime(2600)
	c.wantVictims(1, "7/new")

	t.Log("a namespace that has left the quota has no victims")
	c.SetNamespace("7", true, nil)
	c.observe("8", "new", 1, 2600)
	c.wantVictims(1, "99/small")
}
