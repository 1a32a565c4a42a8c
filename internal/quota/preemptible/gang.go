package preemptible

import (
	"fmt"

	"github.com/berth-dev/berth/internal/quota/gang"
	"github.com/berth-dev/berth/internal/quota/preemptible/rule"
	"github.com/berth-dev/berth/internal/quota/price"
)

// A gangState sums up the members of a gang, which is evicted whole or not at all.
type gangState struct {
	gang    *gang.Gang
	members map[*price.Pod]struct{}
	// released counts those that were released as preemptible, and against those that are not preemptible on their own.
	released, against int
	// budgets counts the others by their disruption budget.
	budgets map[*Budget]int
	// told is the obstacle with which the members were last priced.
	told string
}

func (g *gangState) count(s *podState, delta int) {
	switch {
	case s.fixed != nil && s.fixed.Preemptible:
		g.released += delta
	case s.fixed != nil || s.obstacle != "":
		g.against += delta
	case s.budget != nil:
		if g.budgets[s.budget] += delta; g.budgets[s.budget] == 0 {
			delete(g.budgets, s.budget)
		}
	}
}

// obstacle says why a member is not preemptible that would be on its own.
func (g *gangState) obstacle() (why string) {
	switch {
	case g.released > 0:
		return ""
	case g.against > 0:
		return rule.GangMember
	case g.gang.IsSweep():
		return ""
	}
	for budget, members := range g.budgets {
		if text := fmt.Sprintf("PodDisruptionBudget %s would not allow the eviction of its whole gang", budget.name); members > budget.allowedWhenReady && (why == "" || text < why) {
			why = text
		}
	}
	return why
}
