package plan_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
)

type operation struct {
	verb    string
	pool    *berth.Pool
	rollout plan.Rollout
	// from is the backup to restore.
	from *kept
	// named are the machines to reboot.
	named  []string
	decide func(*facts.Pool) *plan.Plan
}

type outcome struct {
	lines []string
	// ran has the steps that ended, and harmed the machines for which consent was asked.
	ran, harmed []string
	cut         string
	finished    bool
}

// attempt plans and runs until nothing is left, or until cut says so.
func (s *scenario) attempt(w *world, op operation, cut func(effects int, point string) bool) (o outcome) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			o.lines = append(o.lines, "failed: "+string(cause))
		default:
			panic(cause)
		}
	}()
	effects := 0
	for round := range 5 {
		seen, store := w.look(op.pool)
		next := op.decide(seen)
		for _, warning := range plan.Lines(next.Warnings) {
			if line := "warning: " + warning; !slices.Contains(o.lines, line) {
				o.lines = append(o.lines, line)
			}
		}
		for _, problem := range plan.Lines(next.Problems) {
			o.lines = append(o.lines, "refused: "+problem)
		}
		if len(next.Stages) == 0 {
			o.finished = len(next.Problems) == 0
			if o.finished && round == 0 {
				o.lines = append(o.lines, "nothing to do")
			}
			return o
		}
		var asked []string
		for _, step := range next.Steps() {
			if step.Harm != "" {
				asked = with(asked, step.Machine)
			}
		}
		o.lines, o.harmed = append(o.lines, next.Lines()...), with(o.harmed, asked...)
		if len(asked) > 0 {
			o.lines = append(o.lines, "consent for "+strings.Join(asked, ", "))
		}
		r := &run{w, next, store, op}
		steps := next.Steps()
		for i, step := range steps {
			name := strings.Join(strings.Fields(fmt.Sprint(step.Machine, " ", step.Action, " ", step.Component, step.Part)), " ")
			for _, effect := range r.effects(step) {
				s.checked(r, name, effect)
				effects++
				if effect.name == "done" {
					o.ran = append(o.ran, name)
				}
				if next.Final && i == len(steps)-1 && effect.name == "done" {
					o.finished = true
					return o
				}
				if cut != nil && cut(effects, name+": "+effect.name) {
					o.cut = name + ": " + effect.name
					return o
				}
			}
		}
	}
	s.Fatalf("five plans were not enough:\n%s", strings.Join(o.lines, "\n"))
	return o
}

// checked holds every moment to the promises: one cluster, which keeps its quorum unless it is being erased.
func (s *scenario) checked(r *run, step string, e effect) {
	before := r.live()
	e.do()
	after := r.live()
	for _, broken := range slices.Concat(r.brokenPromises(), r.brokenSecurity()) {
		s.Errorf("after %s (%s), %s", step, e.name, broken)
	}
	if len(after) > max(1, len(before)) && r.Clusters["empty"] == nil {
		s.Errorf("%s (%s) made a second cluster", step, e.name)
	}
	for _, store := range without(before, after...) {
		for name, h := range r.Hosts {
			if r.Clusters[store].Joined && h.Store == store && h.In(facts.Joined) {
				s.Errorf("%s (%s) cost %s its quorum", step, e.name, name)
			}
		}
	}
}

func (s *scenario) everyWay(op operation) outcome {
	start := clone(s.world)
	whole := s.attempt(s.world, op, nil)
	s.cuts = nil
	for at := 1; whole.finished; at++ {
		w := clone(start)
		first := s.attempt(w, op, func(effects int, _ string) bool { return effects == at })
		if first.cut == "" {
			break
		}
		valued := slices.DeleteFunc(w.live(), func(store string) bool { return !w.Clusters[store].Joined || !s.quorum(store) })
		next := s.attempt(w, op, nil)
		if diff := cmp.Diff(s.outcome(), w.outcome()); !next.finished || diff != "" {
			s.Fatalf("cut after %q, the next did not finish the work:\n%s\n%s", first.cut, strings.Join(next.lines, "\n"), diff)
		}
		if more := without(next.harmed, whole.harmed...); len(more) > 0 {
			s.Errorf("cut after %q, the next needs consent for %v", first.cut, more)
		}
		for name, h := range start.Hosts {
			if left := w.Hosts[name]; op.verb == "restore" && h.In(facts.Joined) && h.EtcdData && left.Store != h.Store && !slices.Contains(left.Aside, h.Store) {
				s.Errorf("cut after %q, the next lost the old data of %s", first.cut, name)
			}
		}
		if len(without(valued, w.live()...)) > 0 {
			s.Errorf("cut after %q, the next replaced the cluster", first.cut)
		}
		extra := slices.Concat(first.ran, next.ran)
		for _, step := range whole.ran {
			if i := slices.Index(extra, step); i >= 0 {
				extra = slices.Delete(extra, i, i+1)
			}
		}
		if len(extra) == 0 {
			extra = []string{"goes on"}
		}
		s.cuts = append(s.cuts, first.cut+" -> "+strings.Join(extra, ", "))
	}
	return whole
}
