package pool

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
)

const (
	// A whole apply takes two or three plans. More means that something undoes its work.
	mostPlans = 6
	// An API server on a busy host is ready and then not, for some time after it starts.
	mostWaits = 20
)

// rounds end an operation whose plans lead nowhere.
type rounds struct {
	last         []string
	plans, waits int
}

// admit counts a plan, and returns why it is not to run.
func (r *rounds) admit(next *plan.Plan, seen *facts.Pool) error {
	steps, lines := next.Steps(), next.Lines()
	if len(steps) == 0 {
		return nil
	}
	if len(steps) == 1 && steps[0].Action == plan.AwaitAPI {
		r.waits++
		if r.waits <= mostWaits {
			return nil
		}
		text := fmt.Sprintf("the control plane has answered %d times, and failed again each time", mostWaits)
		for _, name := range slices.Sorted(maps.Keys(seen.Hosts)) {
			if serving := seen.Hosts[name].Serving; serving != nil && serving.Trouble != "" {
				text += "\n" + name + ": " + serving.Trouble
			}
		}
		return errors.New(text)
	}
	if slices.Equal(lines, r.last) {
		return fmt.Errorf("these steps ran without an error, and are still to do:\n%s", strings.Join(lines, "\n"))
	}
	r.last, r.plans = lines, r.plans+1
	if r.plans > mostPlans {
		return fmt.Errorf("there is still work after %d plans; something else is changing the hosts", mostPlans)
	}
	return nil
}
