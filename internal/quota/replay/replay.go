// Package replay runs a table of jobs through the ledger on a simulated clock, so that a policy can be tried without a
// cluster. It knows no nodes, and a job starts and stops in no time.
package replay

import (
	"cmp"
	"container/heap"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// Options is how to replay.
type Options struct {
	// Resume has an evicted job go on where it stopped. Otherwise it starts over.
	Resume bool
	// Progress, if set, is told now and then how many jobs have finished.
	Progress func(finished int)
}

// An Outcome is what has happened to one job. Its times are in seconds.
type Outcome struct {
	// Waited sums all of its waits. Ran sums all of its runs, and Lost those that it had to do again.
	Waited, Ran, Lost int64
	Evictions         int
	// NeverRuns, if set, says why it still waits when all else has finished.
	NeverRuns string
}

// A Result has the outcome of each job, in the order of the rows.
type Result struct {
	Outcomes []Outcome
	// Span is the seconds from the first job's arrival until the last one's end.
	Span int64
	// Idle has the quotas that apply to no job.
	Idle []ledger.QuotaID
	// Unlimited has, in order, the namespaces in which no quota limits anything that a job asks for.
	Unlimited []string
	// Flaws has a sentence for each thing that may keep a guarantee from being kept.
	Flaws []string
}

// epoch is the ledger's time at the first job, since a time of zero means none there.
const epoch = 1

type replay struct {
	Options
	ledger   *ledger.Ledger
	jobs     []Job
	outcomes []Outcome
	// since is, for each job, when its present wait or run began.
	since []int64
	// arrivals has the jobs that are yet to be submitted, in order.
	arrivals []int
	ends     endings

	now, lastEnd int64
	finished     int
}

// Run replays some jobs under a policy, with every namespace gated.
func Run(ctx context.Context, policy *Policy, jobs *Jobs, options Options) (*Result, error) {
	n := len(jobs.Items)
	r := &replay{Options: options, ledger: ledger.New(), jobs: jobs.Items, outcomes: make([]Outcome, n), since: make([]int64, n), arrivals: make([]int, n)}
	namespaces := map[string]bool{}
	for i, job := range r.jobs {
		r.arrivals[i], namespaces[job.Namespace] = i, true
	}
	slices.SortStableFunc(r.arrivals, func(a, b int) int { return cmp.Compare(r.jobs[a].Submitted, r.jobs[b].Submitted) })
	idle := r.setPolicy(policy, namespaces)

	for steps := 0; len(r.arrivals) > 0 || r.dropStaleEnds() > 0; steps++ {
		if steps%1024 == 0 {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			if r.Progress != nil {
				r.Progress(r.finished)
			}
		}
		r.step()
	}
	for namespace := range namespaces {
		for _, waiter := range r.ledger.Waiters(namespace) {
			r.outcomes[index(waiter.Name)].NeverRuns = explain.Brief(waiter.Reason)
		}
	}
	return &Result{Outcomes: r.outcomes, Span: max(r.lastEnd-epoch, 0), Idle: idle, Unlimited: r.unlimited(namespaces), Flaws: r.flaws(policy)}, nil
}

func (r *replay) unlimited(namespaces map[string]bool) []string {
	left, tried := maps.Clone(namespaces), map[Job]bool{}
	for _, job := range r.jobs {
		if alike := (Job{Namespace: job.Namespace, size: job.size}); left[job.Namespace] && !tried[alike] {
			tried[alike] = true
			if len(r.ledger.Limits(job.Namespace, func(key ledger.Key) bool { return !job.price.Of(key).IsZero() })) > 0 {
				delete(left, job.Namespace)
			}
		}
	}
	return slices.Sorted(maps.Keys(left))
}

// setPolicy returns the quotas that apply in none of the jobs' namespaces.
func (r *replay) setPolicy(policy *Policy, withJobs map[string]bool) (idle []ledger.QuotaID) {
	namespaces := map[string]bool{}
	for _, quota := range policy.quotas {
		r.ledger.SetQuota(quota)
		namespaces[quota.ID.Namespace] = true
	}
	for name := range policy.namespaces {
		namespaces[name] = true
	}
	for name := range withJobs {
		namespaces[name] = true
	}
	delete(namespaces, "")
	for name := range namespaces {
		r.ledger.SetNamespace(name, true, policy.clusterQuotasOf(name))
	}
	for _, quota := range policy.quotas {
		if !slices.ContainsFunc(r.ledger.Members(quota.ID), func(name string) bool { return withJobs[name] }) {
			idle = append(idle, quota.ID)
		}
	}
	return idle
}

// step goes to the next time at which something happens.
func (r *replay) step() {
	next, set := r.ledger.NextTimer()
	if !set {
		next = math.MaxInt64
	}
	if len(r.arrivals) > 0 {
		next = min(next, epoch+r.jobs[r.arrivals[0]].Submitted)
	}
	if r.dropStaleEnds() > 0 {
		next = min(next, r.ends[0].at)
	}
	r.now = max(r.now, next)
	r.ledger.SetTime(r.now)
	for r.dropStaleEnds() > 0 && r.ends[0].at <= r.now {
		r.stop(heap.Pop(&r.ends).(ending).job)
		r.finished, r.lastEnd = r.finished+1, r.now
	}
	for ; len(r.arrivals) > 0 && epoch+r.jobs[r.arrivals[0]].Submitted <= r.now; r.arrivals = r.arrivals[1:] {
		r.observe(r.arrivals[0], true)
	}
	for changed := true; changed; {
		releases := r.ledger.Decide()
		evictions := r.ledger.TakeEvictions()
		for _, release := range releases {
			r.start(index(release.ID.Name))
		}
		for _, eviction := range evictions {
			for _, victim := range eviction.Victims {
				r.evict(index(victim.Pods[0].Name))
			}
		}
		changed = len(releases)+len(evictions) > 0
	}
}

// observe shows the ledger a job as one object, since it is released and evicted whole. It keeps its age after an eviction.
func (r *replay) observe(i int, waiting bool) {
	job, revision := r.jobs[i], uint64(2*i+1)
	object := ledger.Object{
		ID: r.id(i), Waiting: waiting, Created: epoch + job.Submitted,
		Cost: ledger.Cost{Scope: ledger.Scope{Pod: true, Preemptible: true}, Price: job.price},
	}
	if !waiting {
		object.Started, revision = r.now, revision+1
	}
	object.Version, r.since[i] = ledger.Version{UID: object.ID.Name, Revision: revision}, r.now
	r.ledger.Observe(object)
}

func (r *replay) id(i int) ledger.ID {
	return ledger.ID{Resource: charge.Pods, Namespace: r.jobs[i].Namespace, Name: strconv.Itoa(i)}
}

func index(name string) int {
	i, _ := strconv.Atoi(name) // id has made it
	return i
}

func (r *replay) start(i int) {
	o := &r.outcomes[i]
	o.Waited += r.now - r.since[i]
	r.observe(i, false)
	heap.Push(&r.ends, ending{r.now + r.jobs[i].Duration - (o.Ran - o.Lost), i, o.Evictions})
}

func (r *replay) stop(i int) {
	r.outcomes[i].Ran += r.now - r.since[i]
	r.ledger.Forget(r.id(i))
}

func (r *replay) evict(i int) {
	r.stop(i)
	o := &r.outcomes[i]
	o.Evictions++
	if !r.Resume {
		o.Lost = o.Ran
	}
	r.observe(i, true)
}

// dropStaleEnds removes those of evicted runs from the head of the heap, and returns how many are left.
func (r *replay) dropStaleEnds() int {
	for len(r.ends) > 0 && r.ends[0].evictions != r.outcomes[r.ends[0].job].Evictions {
		heap.Pop(&r.ends)
	}
	return len(r.ends)
}

// An ending is when a job's run after so many evictions ends.
type ending struct {
	at             int64
	job, evictions int
}

// endings is a heap with the earliest first.
type endings []ending

func (h endings) Len() int           { return len(h) }
func (h endings) Less(i, j int) bool { return h[i].at < h[j].at }
func (h endings) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *endings) Push(e any)        { *h = append(*h, e.(ending)) }

func (h *endings) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
