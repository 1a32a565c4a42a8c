// Package explain puts the ledger's reasons into words, for events, refusals and the command line.
package explain

import (
	"fmt"
	"strings"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// The reasons in a QueueReview that do not come from the ledger.
const (
	// OtherGates is for a pod that joins the queue once its other gates are gone.
	OtherGates ledger.Kind = "OtherGates"
	// TooManyWaiting is for a new pod that would be refused, because its namespace's queue is full.
	TooManyWaiting ledger.Kind = "TooManyWaiting"
)

// HeldByOtherGates is the message for OtherGates.
func HeldByOtherGates(gates string) string {
	return "held by other scheduling gates, and judged once they are gone: " + gates
}

// Message gives a reason in full. Where a limit is in the way it begins as native quota's and AAQ's
// messages do, because programs look for those words.
func Message(r *ledger.Reason) string {
	switch r.Kind {
	case ledger.NoRoom:
		return "exceeded quota: " + figures(r) + gangAsks(r) + UnseenUse(r) + otherNodes(r) + guarantee(r)
	case ledger.Reclaimed:
		return "exceeded quota: " + figures(r) + gangAsks(r) + "; the free room is kept for " + keptFor(r) + guarantee(r)
	case ledger.NotPreemptible:
		return "exceeded quota: " + figures(r) + gangAsks(r) + "; " + notPreemptible(r)
	case ledger.Reserved:
		return "exceeded quota: " + figures(r) + gangAsks(r) + "; the free room is reserved for a workload that is ahead and has waited long"
	case ledger.Failing:
		return fmt.Sprintf("exceeded quota: %s: earlier writes from this namespace have failed after they took room, so it may not take the %s that another namespace is waiting for",
			r.Quota.Name, r.Key)
	case ledger.Yielding:
		return "a waiting pod is next for this room, unless the writes that were admitted before are stored; try again"
	case ledger.NeverFits:
		return "exceeded quota: " + figures(r) + "; " + asker(r) + " can never fit, as it asks more than the whole limit" + otherNodes(r)
	case ledger.OtherNodesFull:
		return "exceeded quota: " + figures(r) + "; " + asker(r) + " can never fit there" + otherNodes(r)
	case ledger.Behind:
		return "behind an earlier pod in the strict order of quota: " + figures(r) + gangAsks(r)
	case ledger.Incomplete:
		// The events of a gang's pods are not written again for each new member, so they do not count those that exist.
		return fmt.Sprintf("its gang needs %d pods, and not all of them exist", r.Gang.Size)
	default:
		return Brief(r)
	}
}

// asker names what a reason's figures are for.
func asker(r *ledger.Reason) string {
	if r.Pods > 1 {
		return fmt.Sprintf("the gang of %d pods", r.Pods)
	}
	return "the pod"
}

func otherNodes(r *ledger.Reason) string {
	if r.AlsoTooSmall.Name != "" {
		return "; " + QuotaName(r.AlsoTooSmall) + ", on other nodes, is too small for it as well"
	}
	if r.OtherNodesFull {
		return "; no other kind of node has both quota and room for it"
	}
	return ""
}

func gangAsks(r *ledger.Reason) string {
	if r.Pods > 1 {
		return "; " + asker(r) + " asks this as a whole"
	}
	return ""
}

func figures(r *ledger.Reason) string {
	var requested, used, limited, free []string
	shown, more := firstKeys(r.Decisive())
	for _, f := range shown {
		pair := func(amount ledger.Amount) string { return string(f.Key) + "=" + charge.Format(f.Key, amount) }
		requested, used = append(requested, pair(f.Ask)), append(used, pair(f.Used))
		limited, free = append(limited, pair(f.Hard)), append(free, pair(f.Free()))
	}
	text := fmt.Sprintf("%s, requested: %s, used: %s, limited: %s, free: %s", r.Quota.Name,
		strings.Join(requested, ","), strings.Join(used, ","), strings.Join(limited, ","), strings.Join(free, ","))
	if r.Quota.IsCluster() {
		text += " (cluster quota)"
	}
	return text + onNodes(r) + more
}

func onNodes(r *ledger.Reason) string {
	if r.Nodes != "" {
		return " on nodes with " + string(r.Nodes)
	}
	return ""
}

// These keep a message short under a quota with hundreds of keys.
const maxKeys, maxKeyBytes = 20, 400

// firstKeys returns the figures that a message shows, which are at least one, and words for the rest.
func firstKeys(all []ledger.LimitUsage) (shown []ledger.LimitUsage, more string) {
	size := 0
	for i, f := range all {
		size += len(f.Key)
		if i == maxKeys || i > 0 && size > maxKeyBytes {
			return all[:i], fmt.Sprintf("; and likewise for %d more keys", len(all)-i)
		}
	}
	return all, ""
}

const (
	keptWords     = " is kept for the replacements of replicas that have just gone"
	inFlightWords = " is held by writes that were admitted and are not stored yet"
)

// UnseenUse names the room that no stored pod accounts for, if a pod or a write would fit without it.
func UnseenUse(r *ledger.Reason) (text string) {
	for _, f := range r.Decisive() {
		if f.Ask.Exceeds(f.Hard.Minus(f.Used.Minus(f.Kept.Plus(f.InFlight)))) {
			return ""
		}
		if f.Key == r.Key && !f.Kept.IsZero() {
			text += fmt.Sprintf("; %s=%s"+keptWords, f.Key, charge.Format(f.Key, f.Kept))
		}
		if f.Key == r.Key && !f.InFlight.IsZero() {
			text += fmt.Sprintf("; %s=%s"+inFlightWords, f.Key, charge.Format(f.Key, f.InFlight))
		}
	}
	return text
}

// Brief gives a reason in few words.
func Brief(r *ledger.Reason) string {
	quota := QuotaName(r.Quota) + onNodes(r)
	var parts []string
	shown, more := firstKeys(r.Decisive())
	gang := ""
	if r.Pods > 1 {
		gang = asker(r) + " "
	}
	switch r.Kind {
	case ledger.NoRoom:
		for _, f := range shown {
			parts = append(parts, fmt.Sprintf("asks %s %s, %s of %s free", charge.Format(f.Key, f.Ask), f.Key, charge.Format(f.Key, f.Free()), charge.Format(f.Key, f.Hard)))
		}
		return quota + ": " + gang + strings.Join(parts, "; ") + more + otherNodes(r) + guarantee(r)
	case ledger.Reclaimed:
		return fmt.Sprintf("%s: its free %s is kept for %s", quota, r.Key, keptFor(r)) + guarantee(r)
	case ledger.NotPreemptible:
		return quota + ": " + notPreemptible(r)
	case ledger.NeverFits:
		for _, f := range shown {
			parts = append(parts, fmt.Sprintf("asks %s %s, the whole limit is %s", charge.Format(f.Key, f.Ask), f.Key, charge.Format(f.Key, f.Hard)))
		}
		return "can never fit in " + quota + ": " + gang + strings.Join(parts, "; ") + more + otherNodes(r)
	case ledger.OtherNodesFull:
		return fmt.Sprintf("%s: %sasks more %s than it may ever have there", quota, gang, r.Key) + otherNodes(r)
	case ledger.Behind:
		return fmt.Sprintf("behind pod %s in the strict order of %s", r.Ahead.Name, quota)
	case ledger.Reserved:
		return fmt.Sprintf("%s: its free %s is reserved for a workload that is ahead and has waited long", quota, r.Key)
	case ledger.Incomplete:
		return fmt.Sprintf("only %d of the %d pods that its gang needs exist", r.Gang.Present, r.Gang.Size)
	case ledger.Paused:
		return r.Gang.Paused
	case ledger.Unstated:
		for _, key := range r.Unstated {
			parts = append(parts, string(key))
		}
		return fmt.Sprintf("%s requires requests: every container must specify %s", quota, strings.Join(parts, ", "))
	case ledger.Unpriced:
		if r.Quota.Name == "" {
			return asker(r) + " cannot be priced: " + r.Unknown.Why
		}
		// The other members of a cluster quota have no right to see the pod.
		return fmt.Sprintf("the use of %s is not known, as %s", quota, UnknownCost(r.Unknown, !r.Quota.IsCluster()))
	case ledger.Refused:
		return "the pod fits, but its release was refused and will be retried: " + r.Refusal
	default:
		return "it fits, and is released as soon as Berth's controller gets to it"
	}
}

// QuotaName names a quota and its kind.
func QuotaName(id ledger.QuotaID) string {
	if id.IsCluster() {
		return "cluster quota " + id.Name
	}
	return "quota " + id.Name
}

// UnknownCost says which pod holds an unknown amount, and why.
func UnknownCost(unknown ledger.UnknownCost, named bool) string {
	pod := "a pod"
	if named {
		pod = "pod " + unknown.ID.Name
	}
	return fmt.Sprintf("%s in namespace %s cannot be priced: %s", pod, unknown.ID.Namespace, unknown.Why)
}

// Machine names what a launcher is for.
func Machine(name string, migration bool) string {
	if migration {
		return "the migration of virtual machine " + name
	}
	return "virtual machine " + name
}
