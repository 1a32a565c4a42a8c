package quotacmd

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-dev/berth/internal/cli/connect"
	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/cli/usage"
	"github.com/berth-dev/berth/internal/quota/inspect"
)

// NewQueue returns the command queue. Its examples call the program self.
func NewQueue(self string) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "queue",
		Short:             "List the waiting workloads in release order",
		Example:           fmt.Sprintf("  %[1]s queue -n vision\n  %[1]s queue -l app=train\n  %[1]s queue -A -o json", self),
		Args:              usage.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	target, output := connect.NewTarget(cmd), display.AddFlags(cmd)
	target.OfferAllNamespaces(cmd)
	selector := cmd.Flags().StringP("selector", "l", "", "show only the pods that match a label selector, such as app=train")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := labels.Parse(*selector); err != nil {
			return fmt.Errorf("--selector: %w", err)
		}
		cluster, namespace, err := target.ConnectToNamespace(cmd.Context())
		if err != nil {
			return err
		}
		return display.View[inspect.List[inspect.Pod]]{
			Read: func() (inspect.List[inspect.Pod], error) {
				return cluster.QueueMatching(cmd.Context(), namespace, *selector)
			},
			Early: func(queue inspect.List[inspect.Pod]) bool { return slices.ContainsFunc(queue.Items, inspect.Pod.Early) },
			Print: func(w io.Writer, queue inspect.List[inspect.Pod]) {
				printWarnings(w, queue.Warning)
				if len(queue.Items) == 0 && *selector != "" {
					fmt.Fprintf(w, "No pods that match %s wait in %s.\n", display.Plain(*selector), where(namespace))
					return
				}
				printQueue(w, queue.Items, namespace)
			},
		}.Show(cmd, output)
	}
	return cmd
}

func printWarnings(w io.Writer, warnings ...string) {
	for _, warning := range warnings {
		if warning != "" {
			fmt.Fprintln(w, display.WarningLine(warning))
		}
	}
}

func printQueue(w io.Writer, pods []inspect.Pod, namespace string) {
	if len(pods) == 0 {
		fmt.Fprintf(w, "No pods wait in %s.\n", where(namespace))
		return
	}
	// Where long names leave no room for a column of reasons, each run of rows that wait for the same gets a heading.
	rows := [][]string{{"#", "WORKLOAD", "PODS", "PRIORITY", "WAITED", "REASON"}}
	byReason := [][]string{{"REASON", "#", "WORKLOAD", "PODS", "PRIORITY", "WAITED"}}
	if namespace == "" {
		byReason[0][0] = "NAMESPACE: REASON"
	}
	for _, group := range inspect.Groups(pods) {
		pod := group.First
		position, name, reason := display.None, queuedName(pod), display.Plain(pod.Message)
		if pod.Position > 0 {
			position = fmt.Sprint(pod.Position)
		}
		qualified, heading := name, reason
		if namespace == "" {
			qualified, heading = pod.Namespace+"/"+name, pod.Namespace+": "+reason
		}
		count, priority, waited := fmt.Sprint(group.Pods), fmt.Sprint(pod.Priority), display.Since(pod.Created)
		rows = append(rows, []string{position, qualified, count, priority, waited, reason})
		byReason = append(byReason, []string{heading, position, name, count, priority, waited})
	}
	table := display.Table{Rows: rows}
	if !table.Fits(w) {
		table = display.Table{Rows: byReason, Headings: true}
	}
	table.Print(w)
}

// queuedName names the workload of a pod. Without an owner, or with a virtual machine, it has the name of the pod.
func queuedName(pod inspect.Pod) string {
	switch w := pod.Workload; {
	case pod.Migration:
		return pod.Name + " (migration of vm/" + display.Plain(pod.VM) + ")"
	case pod.VM != "":
		return pod.Name + " (vm/" + display.Plain(pod.VM) + ")"
	case w == nil:
		return pod.Name
	case w.Name == "" || w.Kind == "Pod":
		return pod.Name + gangSuffix(*w)
	}
	return workloadLabel(*pod.Workload)
}
