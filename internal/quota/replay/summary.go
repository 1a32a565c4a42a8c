package replay

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A Summary sums up the outcomes of some jobs.
type Summary struct {
	// Namespace is empty for that of all jobs.
	Namespace string `json:"namespace,omitempty"`
	Jobs      int    `json:"jobs"`
	// NeverRun counts those of them that never finish. The waits leave them out.
	NeverRun           int     `json:"neverRun,omitempty"`
	MeanWaitSeconds    float64 `json:"meanWaitSeconds"`
	P95WaitSeconds     int64   `json:"p95WaitSeconds"`
	LongestWaitSeconds int64   `json:"longestWaitSeconds"`
	Evictions          int     `json:"evictions"`
	// UsedHours is how much of each resource the jobs have held, times for how long. LostHours is the part of that which
	// evicted jobs had to do again.
	UsedHours map[corev1.ResourceName]float64 `json:"usedHours"`
	LostHours map[corev1.ResourceName]float64 `json:"lostHours"`
}

// Summarize returns the summary of each namespace, in order of their names, and that of all.
func (r *Result) Summarize(jobs *Jobs) (teams []Summary, total Summary) {
	all, byNamespace := make([]int, len(jobs.Items)), map[string][]int{}
	for i, job := range jobs.Items {
		all[i], byNamespace[job.Namespace] = i, append(byNamespace[job.Namespace], i)
	}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		team := r.summarize(jobs, byNamespace[namespace])
		team.Namespace = namespace
		teams = append(teams, team)
	}
	return teams, r.summarize(jobs, all)
}

func (r *Result) summarize(jobs *Jobs, rows []int) Summary {
	s := Summary{Jobs: len(rows), UsedHours: map[corev1.ResourceName]float64{}, LostHours: map[corev1.ResourceName]float64{}}
	var (
		waits  []int64
		waited float64
	)
	for _, i := range rows {
		o := r.Outcomes[i]
		s.Evictions += o.Evictions
		for j, amount := range jobs.Items[i].amounts {
			s.UsedHours[jobs.Resources[j]] += amount * float64(o.Ran) / 3600
			s.LostHours[jobs.Resources[j]] += amount * float64(o.Lost) / 3600
		}
		if o.NeverRuns != "" {
			s.NeverRun++
		} else {
			waits, waited = append(waits, o.Waited), waited+float64(o.Waited)
		}
	}
	if n := len(waits); n > 0 {
		slices.Sort(waits)
		s.MeanWaitSeconds, s.P95WaitSeconds, s.LongestWaitSeconds = waited/float64(n), waits[int(math.Ceil(0.95*float64(n)))-1], waits[n-1]
	}
	return s
}
