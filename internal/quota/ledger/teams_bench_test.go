package ledger_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// busyTeams is a full, fair cluster quota in which every team has jobs that run and jobs that wait.
type busyTeams struct {
	*ledger.Ledger
	now    int64
	serial uint64
	// running is in order of the jobs' starts.
	running []ledger.ID
}

// newBusyTeams gives each team two running jobs of one GPU. With guarantees, one of the two is borrowed, and there is one
// more team, "owner", that does not use its own. Jobs are due for a reservation at once, since otherwise only those in the
// longer queue would be.
func newBusyTeams(teams int, guarantees bool) *busyTeams {
	t := &busyTeams{Ledger: ledger.New()}
	t.SetQuota(ledger.Quota{ID: ledger.QuotaID{Name: "all"}, Hard: gpus(2 * teams), Order: ledger.Fair, MinimumRun: 10})
	addTeam := func(name string) {
		t.SetNamespace(name, true, []string{"all"})
		quota := ledger.Quota{ID: ledger.QuotaID{Namespace: name, Name: "team"}, Hard: gpus(2 * teams), Order: ledger.Fair}
		if guarantees {
			quota.Guaranteed = gpus(1)
		}
		t.SetQuota(quota)
	}
	addTeam("owner")
	for i := range teams {
		addTeam(fmt.Sprint("team-", i))
	}
	for i := range 4 * teams {
		t.submit(fmt.Sprint("team-", i%teams))
		t.decide()
	}
	return t
}

func (t *busyTeams) observe(id ledger.ID, waiting bool) {
	t.serial++
	job := ledger.Object{
		ID: id, Version: ledger.Version{UID: id.Name, Revision: t.serial}, Waiting: waiting, Created: t.now,
		Cost: ledger.Cost{Scope: ledger.Scope{Pod: true, Preemptible: true}, Price: ledger.Price{{Key: "gpu", Amount: ledger.Units(1)}}},
	}
	if !waiting {
		job.Started = t.now
	}
	t.Observe(job)
}

func (t *busyTeams) submit(namespace string) ledger.ID {
	id := ledger.ID{Namespace: namespace, Name: fmt.Sprint(t.serial)}
	t.observe(id, true)
	return id
}

// decide lets a second pass, and starts what is released.
func (t *busyTeams) decide() (released int) {
	t.now++
	t.SetTime(t.now)
	releases := t.Decide()
	for _, release := range releases {
		t.observe(release.ID, false)
		t.running = append(t.running, release.ID)
	}
	return len(releases)
}

// replace ends a job, and has its team submit another.
func (t *busyTeams) replace(id ledger.ID) {
	t.Forget(id)
	t.submit(id.Namespace)
}

// takeTurn ends the oldest job, so that the team that is next starts one.
func (t *busyTeams) takeTurn(b *testing.B) {
	t.replace(t.running[0])
	if t.running = t.running[1:]; t.decide() != 1 {
		b.Fatal("no job was released")
	}
}

// reclaim has a borrower evicted for a job of the owner, which then ends.
func (t *busyTeams) reclaim(b *testing.B) {
	taker := t.submit("owner")
	t.decide()
	evictions := t.TakeEvictions()
	if len(evictions) != 1 {
		b.Fatalf("got %d evictions", len(evictions))
	}
	t.replace(evictions[0].Victims[0].Pods[0])
	released := t.decide()
	t.Forget(taker)
	if released += t.decide(); released != 2 {
		b.Fatalf("%d jobs were released", released)
	}
	t.running = nil
}

// BenchmarkAmongTeams times a decision among 50 teams and one among 5,000. The two take turns, so that a change in the
// machine's speed leaves their ratio alone.
func BenchmarkAmongTeams(b *testing.B) {
	for _, c := range []struct {
		name       string
		guarantees bool
		step       func(*busyTeams, *testing.B)
	}{
		{"turn", false, (*busyTeams).takeTurn},
		{"turn-with-guarantees", true, (*busyTeams).takeTurn},
		{"eviction", true, (*busyTeams).reclaim},
	} {
		b.Run(c.name, func(b *testing.B) {
			const batch = 100
			sizes := []*busyTeams{newBusyTeams(50, c.guarantees), newBusyTeams(5000, c.guarantees)}
			for _, teams := range sizes {
				c.step(teams, b) // the first search for victims builds the index of borrowers
			}
			var spent [2]time.Duration
			for b.Loop() {
				for i, teams := range sizes {
					start := time.Now()
					for range batch {
						c.step(teams, b)
					}
					spent[i] += time.Since(start)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(spent[0].Microseconds())/float64(b.N*batch), "µs/among-50")
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "ratio-for-5000")
		})
	}
}
