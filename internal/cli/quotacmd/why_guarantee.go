package quotacmd

import (
	"cmp"
	"fmt"
	"io"
	"time"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// guaranteeAdvice is for a pod that is within its guarantee, by what keeps room from being freed for it.
var guaranteeAdvice = map[ledger.Blocked]string{
	"":                  "It starts by itself once the pods that are leaving have gone. Their room is kept for it.",
	ledger.ByMinimumRun: "It starts once the borrowers have had their minimum run and are evicted, or earlier if room comes free.",
	ledger.ByHolders:    "It goes before work that is not within a guarantee, but must wait until some of the holders end.",
	ledger.ByServices:   obstacleAdvice[berth.ObstacleServices],
	ledger.ByRefusals:   "Berth tries again every few minutes. Look at the borrowers' PodDisruptionBudgets, and at policies that refuse evictions.",
	ledger.ByNodes:      "Berth evicts nothing for it meanwhile. Compare its requests, node selector and tolerations with the nodes.",
}

// withinGuaranteeAdvice takes the place of all that is said about reservations and deadlines, which do not decide its start.
func withinGuaranteeAdvice(blocked ledger.Blocked, o *berth.Outlook) []string {
	lines := []string{cmp.Or(obstacleAdvice[o.Obstacle], guaranteeAdvice[blocked], advice[ledger.NoRoom])}
	if o.Deadline != nil {
		lines = append(lines, deadlineAdvice(o))
	}
	return lines
}

// notPreemptibleAdvice says what keeps a pod out of the room that is guaranteed to other teams. The state may be nil.
func notPreemptibleAdvice(state *berth.Preemption) []string {
	const rule = "Room that is guaranteed to other teams is lent only to preemptible pods, so it needs room outside their guarantees, or a larger guarantee of its own."
	if state == nil || state.Preemptible {
		return []string{rule}
	}
	return []string{notPreemptibleLine("It", state), rule}
}

func notPreemptibleLine(subject string, state *berth.Preemption) string {
	return subject + " is not preemptible: " + display.Plain(state.Message) + "."
}

// printPreemption says whether a pod that holds room may be evicted. The state may be nil.
func printPreemption(w io.Writer, subject string, state *berth.Preemption) {
	switch {
	case state == nil:
	case !state.Preemptible:
		fmt.Fprintln(w, notPreemptibleLine(subject, state))
	case state.Borrowing == nil:
		fmt.Fprintf(w, "%s is preemptible, but is not evicted as long as its team does not borrow.\n", subject)
	default:
		fmt.Fprintf(w, "%s is preemptible, and its team is borrowing in cluster quota %s.\nIt may be evicted %s, if another team asks for its guarantee.\n",
			subject, display.Plain(state.Borrowing.ClusterQuota), evictableFrom(state.Borrowing))
	}
}

func evictableFrom(b *berth.Borrowing) string {
	if b.EvictableFrom.After(time.Now()) {
		return "from " + clockTime(b.EvictableFrom)
	}
	return "at any time"
}

// plannedGuaranteeLines says what guarantees would mean for pods that do not exist.
func plannedGuaranteeLines(pod inspect.Pod) (lines []string) {
	p := pod.Planned
	if pod.Reason == explain.TooManyWaiting || pod.Reason == inspect.OverNativeQuota {
		return nil
	}
	subject := "It"
	if p.Guaranteed < p.Pods {
		subject = fmt.Sprintf("%d of the %d pods", p.Guaranteed, p.Pods)
	} else if p.Pods > 1 {
		subject = "All of them"
	}
	switch {
	case p.Guaranteed == 0:
	case p.Guaranteed <= p.Starting:
		lines = append(lines, subject+" would be within a guarantee.")
	case pod.Blocked == ledger.ByServices:
		lines = append(lines, subject+" would be within a guarantee, but "+explain.Blocked(pod.Blocked)+".")
	default:
		lines = append(lines, subject+" would be within a guarantee, for which Berth evicts preemptible borrowers that have had their minimum run.")
	}
	switch {
	case pod.Reason == ledger.NotPreemptible:
		return append(lines, notPreemptibleAdvice(pod.Preemption)...)
	case pod.Preemption != nil && pod.Preemption.Preemptible && p.Guaranteed < p.Pods:
		return append(lines, "The work would be preemptible, and may be evicted while its team borrows.")
	}
	return lines
}
