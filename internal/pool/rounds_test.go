package pool

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
)

func TestRounds(t *testing.T) {
	only := func(action plan.Action, title string) []*plan.Plan {
		return []*plan.Plan{{Stages: [][]plan.Step{{{Action: action, Title: title}}}}}
	}
	wait, work, done := only(plan.AwaitAPI, "wait"), only(plan.ApplyFlannel, "apply flannel"), []*plan.Plan{{}}
	var endless []*plan.Plan
	for i := range mostPlans + 1 {
		endless = append(endless, only(plan.ApplyFlannel, fmt.Sprint("apply flannel ", i))...)
	}
	seen := &facts.Pool{Hosts: map[string]*facts.Host{"m1": {Serving: &facts.Serving{Trouble: "it fails etcd"}}, "w1": {}}}
	for name, c := range map[string]struct {
		plans []*plan.Plan
		// last is in the error for the last plan. All others are admitted.
		last string
	}{
		"an API server that wavers":    {slices.Concat(slices.Repeat(wait, mostWaits), work, done), ""},
		"one that never settles":       {slices.Repeat(wait, mostWaits+1), "failed again each time\nm1: it fails etcd"},
		"work that has no effect":      {slices.Concat(work, work), "are still to do:\n 1. apply flannel"},
		"the same, with a wait inside": {slices.Concat(work, wait, work), "are still to do"},
		"work without end":             {endless, "something else is changing the hosts"},
	} {
		t.Run(name, func(t *testing.T) {
			var r rounds
			for i, next := range c.plans {
				err := r.admit(next, seen)
				if i < len(c.plans)-1 || c.last == "" {
					if err != nil {
						t.Fatalf("plan %d: %v", i+1, err)
					}
				} else if err == nil || !strings.Contains(err.Error(), c.last) {
					t.Fatalf("got %v, want %q", err, c.last)
				}
			}
		})
	}
}
