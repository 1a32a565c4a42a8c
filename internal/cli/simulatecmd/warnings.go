package simulatecmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/quota/replay"
)

// few is how many of one sort of thing a warning names.
const few = 5

// warnings returns what makes a replay's figures mean less than they seem to.
func warnings(file string, policy *replay.Policy, jobs *replay.Jobs, result *replay.Result) (notes []string) {
	var idle []string
	for _, quota := range result.Idle {
		if quota.IsCluster() {
			idle = append(idle, quota.Name)
		}
	}
	if len(idle) > 0 {
		notes = append(notes, fmt.Sprintf("%s: these cluster quotas select no namespace that has jobs: %s. To give namespaces their labels, add the Namespace objects to the file",
			file, firstFew(idle)))
	}
	if namespaces := policy.IdleGuarantees(); len(namespaces) > 0 {
		notes = append(notes, fmt.Sprintf("%s: no cluster quota selects these namespaces, so their guarantees have no effect: %s", file, firstFew(namespaces)))
	}
	mistakes := slices.Concat(policy.Ignored, result.Flaws)
	for _, mistake := range mistakes[:min(len(mistakes), few)] {
		notes = append(notes, file+": "+mistake)
	}
	if len(result.Unlimited) > 0 {
		notes = append(notes, fmt.Sprintf("%s: no quota limits what the jobs in these namespaces ask for, so they never wait: %s", file, firstFew(result.Unlimited)))
	}
	neverRuns := func(o replay.Outcome) bool { return o.NeverRuns != "" }
	if first := slices.IndexFunc(result.Outcomes, neverRuns); first >= 0 {
		count := len(result.Outcomes) - len(slices.DeleteFunc(slices.Clone(result.Outcomes), neverRuns))
		notes = append(notes, fmt.Sprintf("%s: the waits leave out jobs that never run (%d). The first is on line %d: %s",
			file, count, jobs.Items[first].Line, result.Outcomes[first].NeverRuns))
	}
	return notes
}

func firstFew(names []string) string {
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
