package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
)

// A machine is one of the file, or one that has left it and that the cluster still has a record of.
type machine struct {
	*render.Node
	host *facts.Host
}

func (m *machine) reachable() bool { return m.host.Unreachable == "" }

// joinedIntact reports whether it has finished joining, and still has the files from that.
func (m *machine) joinedIntact() bool { return m.host.In(facts.Joined) && m.host.Intact() }

func (m *machine) step(action Action, format string, args ...any) Step {
	return Step{Action: action, Machine: m.Name, Title: fmt.Sprintf(format, args...)}
}

func each(machines []*machine, step func(*machine) Step) (steps []Step) {
	for _, m := range machines {
		steps = append(steps, step(m))
	}
	return steps
}

func stepsOf(machines []*machine, steps func(*machine) []Step) (all []Step) {
	for _, m := range machines {
		all = append(all, steps(m)...)
	}
	return all
}

func not(test func(*machine) bool) func(*machine) bool {
	return func(m *machine) bool { return !test(m) }
}

func only(machines []*machine, keep func(*machine) bool) []*machine {
	return slices.DeleteFunc(slices.Clone(machines), func(m *machine) bool { return !keep(m) })
}

func names(machines []*machine) string {
	var list []string
	for _, m := range machines {
		list = append(list, m.Name)
	}
	return strings.Join(list, ", ")
}
