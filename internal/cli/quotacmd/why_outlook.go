package quotacmd

import (
	"fmt"
	"io"
	"strings"
	"time"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// standing says where a waiting pod is in the queue: under the limit that holds it back, if the leader has named one.
func standing(pod inspect.Pod) string {
	o := pod.Outlook
	if o == nil {
		return fmt.Sprintf("number %d in its namespace's queue", pod.Position)
	}
	quota := ledger.QuotaID{Namespace: pod.Namespace, Name: o.Quota.Name}
	if o.Quota.Cluster {
		quota.Namespace = ""
	}
	return fmt.Sprintf("number %d in the queue for %s of %s", o.Position, display.Plain(o.Resource), explain.QuotaName(quota))
}

// printWait prints why a pod in the queue waits, and what is to be expected. Advice holds only while the leader runs.
func printWait(w io.Writer, pod inspect.Pod, advise bool) {
	fmt.Fprintf(w, "Reason: %s\n", display.Plain(pod.Message))
	printAsks(w, pod.Asks)
	printWorstCase(w, pod)
	if pod.Outlook != nil {
		printRoom(w, pod.Outlook, pod.Namespace)
	}
	if sentences := adviceFor(pod); advise && len(sentences) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(sentences, "\n"))
	}
}

func printWorstCase(w io.Writer, pod inspect.Pod) {
	if pod.WorstCase != "" {
		fmt.Fprintf(w, "\n%s\n", display.Plain(pod.WorstCase))
	}
}

// printRoom prints who holds the room that a pod waits for, and who is ahead of it.
func printRoom(w io.Writer, o *berth.Outlook, namespace string) {
	holders, ahead := [][]string{{"HELD BY", "PODS", "HOLDS", "ENDS"}}, [][]string{{"AHEAD", "PODS", "ASKS"}}
	for _, row := range usageRows(o.Holders, namespace) {
		holds, kept := amountsCell(row.Amounts, o.Resource), amountsCell(row.Kept, o.Resource)
		switch {
		case len(row.Kept) == 0:
		case len(row.Amounts) == 0:
			holds = kept + " kept"
		default:
			holds += " and " + kept + " kept"
		}
		holders = append(holders, []string{row.label, fmt.Sprint(row.Pods), holds, endsCell(row)})
	}
	for _, row := range usageRows(o.Ahead, namespace) {
		ahead = append(ahead, []string{row.label, fmt.Sprint(row.Pods), amountsCell(row.Amounts, o.Resource)})
	}
	for _, rows := range [][][]string{holders, ahead} {
		if len(rows) > 1 {
			fmt.Fprintln(w)
			display.Table{Rows: rows}.Print(w)
		}
	}
}

var advice = map[ledger.Kind]string{
	ledger.NoRoom:         "It waits until there is room.",
	ledger.Behind:         "It does not start before the pods ahead of it have room. Ask why about the first of those.",
	ledger.Reserved:       "It does not start before that workload does, unless an activeDeadlineSeconds has it gone by that workload's latest start.",
	ledger.Reclaimed:      "Work within a guarantee goes first. It waits until there is room beside that.",
	ledger.Incomplete:     "None of the gang starts until all of it exists. If the rest do not come, look at the events of its owner, and at the gang's size.",
	ledger.Paused:         "None of the gang starts meanwhile, however much room there is.",
	ledger.NeverFits:      "It waits until the limit is raised. Otherwise, replace it with a smaller pod.",
	ledger.OtherNodesFull: "It starts by itself when another kind of node has room for it. No autoscaler adds a node for a pod that waits.",
	ledger.Unstated:       "Replace it with a pod that specifies them.",
	ledger.Unpriced:       "It is judged again by itself once the price is known.",
	ledger.Refused:        "It holds no room meanwhile. Change the pod, or the policy that refuses it.",
	ledger.Unjudged:       "If it goes on waiting, check that the controller is running.",
}

const rolloutAdvice = "Set maxUnavailable to 1 or more, use the strategy Recreate, or raise the limit."

var obstacleAdvice = map[berth.Obstacle]string{
	berth.ObstacleServices: "It does not start by itself: services hold the room that it needs, and they do not end. Scale one down or delete it, or raise the limit.",
	berth.ObstacleStuckPods: "It does not start while its room is held by pods that no node can take, or whose containers crash or lack their image. " +
		"They may start once a node has room, and a gang that is not scheduled in time goes back to the queue. Otherwise, mend or delete them.",
	berth.ObstacleFinishedPods: "It does not start until pods are deleted, since count/pods also counts those that have finished. " +
		"Delete them, or limit pods in place of count/pods.",
	berth.ObstacleOldReplicas: "It does not start by itself: the old pods of its own Deployment hold the room, and they wait for it. " + rolloutAdvice,
	berth.ObstacleRollout: "The old pods of its own Deployment hold the room, so it starts only if the rollout removes more of them first. " +
		"If the rollout has stalled, raise maxUnavailable or the limit.",
	berth.ObstacleParent:       "The pod that owns it holds the room that it needs, and may be waiting for it. Make one of them smaller, or raise the limit.",
	berth.ObstacleOtherObjects: "It does not start by itself: objects that no pod uses hold the room that it needs. Delete one, or raise the limit.",
}

// adviceFor returns a line for each thing that there is to say about a waiting pod.
func adviceFor(pod inspect.Pod) []string {
	switch {
	case pod.Migration && (pod.Reason == ledger.NoRoom || pod.Reason == ledger.NeverFits):
		return []string{"The machine runs on as it is. It migrates when there is room for what the new pod adds, unless KubeVirt gives up first."}
	case pod.VM != "" && pod.Reason == ledger.NeverFits:
		return []string{"It waits until the limit is raised. Otherwise, make the machine smaller and restart it."}
	case pod.VM != "" && pod.Reason == ledger.Unstated:
		return []string{"Specify them in the machine's resources, and restart it."}
	case pod.GangPods > 1 && pod.Reason == ledger.NeverFits:
		return []string{"It waits until the limit is raised. Otherwise, make the gang smaller. If its pods can run one by one, " +
			`give them the annotation berth.dev/gang-size: "1".`}
	case pod.Reason == ledger.NotPreemptible:
		return notPreemptibleAdvice(pod.Preemption)
	case pod.Outlook != nil && pod.Guarantee != nil && (pod.Reason == ledger.NoRoom || pod.Reason == ledger.Reclaimed):
		return withinGuaranteeAdvice(pod.Blocked, pod.Outlook)
	case pod.Outlook != nil && pod.Outlook.CannotBorrow:
		return append(outlookAdvice(pod.Reason, pod.Outlook), notPreemptibleAdvice(pod.Preemption)...)
	case pod.Outlook != nil:
		return outlookAdvice(pod.Reason, pod.Outlook)
	case advice[pod.Reason] == "":
		return nil
	}
	return []string{advice[pod.Reason]}
}

func outlookAdvice(reason ledger.Kind, o *berth.Outlook) []string {
	// Only a latest start that nobody stands before is a reason to expect the pod to beat its Job's deadline.
	mayFail := o.Deadline != nil && (o.LatestStart == nil || !o.LatestStart.Before(o.Deadline) || !o.Reserved)
	var lines []string
	switch {
	case obstacleAdvice[o.Obstacle] != "":
		lines = append(lines, obstacleAdvice[o.Obstacle])
	case reason != ledger.NoRoom || o.Obstacle != "" || o.CannotBorrow:
		lines = append(lines, advice[reason])
	case o.BestEffort:
		lines = append(lines, "It starts once enough room is free at one time. In the order best-effort, smaller work may take freed room first, "+
			"and so keep it waiting for ever. The order fair would reserve room for it.")
	case mayFail:
		lines = append(lines, "It starts if there is room in time.")
	default:
		lines = append(lines, "It starts by itself when there is room.")
	}
	if o.OtherTeamsTurn {
		lines = append(lines, "It is another team's turn: room goes first to the team that has used least of late, whatever the priority of its work.")
	}
	if mayFail {
		lines = append(lines, deadlineAdvice(o))
	}
	if o.Obstacle != "" || reason != ledger.NoRoom || o.CannotBorrow {
		return lines
	}

	switch {
	case o.Reserved:
		lines = append(lines, "Room that is freed is reserved for it.")
	case o.ReservedFrom == nil:
	case o.ReservedFrom.After(time.Now()):
		lines = append(lines, "Smaller work may pass it until "+clockTime(*o.ReservedFrom)+". From then on, freed room is reserved for it once it is next.")
	default:
		lines = append(lines, "Freed room is reserved for it once it is next.")
	}
	return append(lines, latestStart(o))
}

func deadlineAdvice(o *berth.Outlook) string {
	return "Its Job fails at " + clockTime(*o.Deadline) + " even if it has not started, since the Job's activeDeadlineSeconds runs " +
		"while it waits. The one in the pod template runs only once a pod has started."
}

func latestStart(o *berth.Outlook) string {
	if o.Position > 1 {
		return "It has no latest start while other work is ahead of it."
	}
	if o.LatestStart == nil {
		return "It has no latest start, since too little of the room is held by pods with a deadline."
	}
	if o.Deadline != nil && !o.LatestStart.Before(o.Deadline) {
		return "The holders' deadlines leave room only by " + clockTime(*o.LatestStart) + ", which is too late."
	}
	rivals := "a new service"
	if !o.Reserved && (o.ReservedFrom != nil || o.BestEffort) {
		rivals = "smaller work, " + rivals
	}
	if o.Quota.Cluster {
		rivals += ", another team's work"
	}
	return fmt.Sprintf("By the holders' deadlines it starts by %s, unless %s or work of higher priority takes the room first, or a holder is slow to stop.",
		clockTime(*o.LatestStart), rivals)
}
