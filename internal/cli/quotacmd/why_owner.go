package quotacmd

import (
	"fmt"
	"io"
	"strings"

	"github.com/berth-dev/berth/internal/cli/devicecmd"
	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/quota/inspect"
)

// maxOtherGroups is how many more reasons are shown for one owner's pods, after the first.
const maxOtherGroups = 10

func printOwner(w io.Writer, owner inspect.Owner) {
	printWarnings(w, owner.Warnings...)
	subject := display.Plain(owner.Kind + " " + owner.Namespace + "/" + owner.Name)
	fmt.Fprintf(w, "%s has %s.\n", subject, podCounts(owner.Pods))
	if owner.Message != "" {
		fmt.Fprintln(w, capitalized(display.Plain(strings.TrimSuffix(owner.Message, ".")))+".")
	}
	// Of an owner that is not preemptible, the advice for its waiting pods says so where it matters.
	if state := owner.Preemption; state != nil && (state.Preemptible || len(owner.Waiting) == 0) {
		printPreemption(w, "It", state)
	}
	if len(owner.Waiting) > 0 {
		printFirstGroup(w, owner.Waiting[0], len(owner.Warnings) == 0)
		printOtherGroups(w, owner.Waiting[1:])
	}
	if pod := owner.Pending; pod != nil {
		if pod.Reason == inspect.ClaimOverQuota {
			printClaimOverQuota(w, "\nPod "+pod.Name, *pod)
		} else {
			fmt.Fprintf(w, "\nPod %s is past quota: %s\n", pod.Name, display.Plain(pod.Message))
		}
		devicecmd.PrintDiagnosis(w, *pod)
	}
}

func podCounts(n inspect.PodCounts) string {
	var (
		parts []string
		total int
	)
	for _, state := range []struct {
		pods  int
		words string
	}{
		{n.Running, "running"}, {n.Pending, "pending"}, {n.Waiting, "waiting"}, {n.Terminating, "terminating"}, {n.Succeeded, "succeeded"}, {n.Failed, "failed"},
	} {
		if state.pods > 0 {
			parts, total = append(parts, fmt.Sprint(state.pods, " ", state.words)), total+state.pods
		}
	}
	if total == 0 {
		return "no pods"
	}
	return countPods(total) + ": " + strings.Join(parts, ", ")
}

func printFirstGroup(w io.Writer, group inspect.Group, advise bool) {
	pod := group.First
	if pod.Position == 0 {
		fmt.Fprintf(w, "Pod %s is not in the queue for quota: %s\n", pod.Name, display.Plain(pod.Message))
		return
	}
	subject := "Pod " + pod.Name
	switch {
	case pod.GangPods > 1:
		subject = "The gang"
	case group.Pods > 1:
		subject = fmt.Sprintf("The first of %d waiting pods", group.Pods)
	}
	fmt.Fprintf(w, "%s has waited %s, and is %s.\n", subject, display.Since(pod.Created), standing(pod))
	printWait(w, pod, advise)
}

func printOtherGroups(w io.Writer, groups []inspect.Group) {
	if len(groups) == 0 {
		return
	}
	rows, left := [][]string{{"ALSO WAITING", "PODS", "REASON"}}, 0
	for i, group := range groups {
		if i < maxOtherGroups {
			rows = append(rows, []string{group.First.Name, fmt.Sprint(group.Pods), display.Plain(group.First.Message)})
		} else {
			left += group.Pods
		}
	}
	if left > 0 {
		rows = append(rows, []string{"(more)", fmt.Sprint(left), display.None})
	}
	fmt.Fprintln(w)
	display.Table{Rows: rows}.Print(w)
}

// capitalized takes one of Berth's own sentences, which begin with an ASCII letter.
func capitalized(sentence string) string { return strings.ToUpper(sentence[:1]) + sentence[1:] }
