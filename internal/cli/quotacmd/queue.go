package quotacmd

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/connect"
	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/cli/usage"
	"github.com/berth-dev/berth/internal/quota/inspect"
)

// NewQueue returns the command queue. Its examples call the program self.
func NewQueue(self string) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "queue",
		Short:             "List the waiting pods in release order",
		Example:           fmt.Sprintf("  %[1]s queue -n vision\n  %[1]s queue -A -o json", self),
		Args:              usage.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	target, output := connect.NewTarget(cmd), display.AddFlags(cmd)
	target.OfferAllNamespaces(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, namespace, err := target.ConnectToNamespace(cmd.Context())
		if err != nil {
			return err
		}
		return display.View[inspect.List[inspect.Pod]]{
			Read:  func() (inspect.List[inspect.Pod], error) { return cluster.Queue(cmd.Context(), namespace) },
			Early: func(queue inspect.List[inspect.Pod]) bool { return slices.ContainsFunc(queue.Items, inspect.Pod.Early) },
			Print: func(w io.Writer, queue inspect.List[inspect.Pod]) {
				printWarnings(w, queue.Warning)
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
	// Where long names leave no room for a column of reasons, each run of pods that wait for the same gets a heading.
	rows, byReason := [][]string{{"#", "POD", "PRIORITY", "WAITED", "REASON"}}, [][]string{{"REASON", "#", "POD", "PRIORITY", "WAITED"}}
	if namespace == "" {
		byReason[0][0] = "NAMESPACE: REASON"
	}
	for _, pod := range pods {
		position, name, reason := display.None, queuedName(pod), display.Plain(pod.Message)
		if pod.Position > 0 {
			position = fmt.Sprint(pod.Position)
		}
		qualified, heading := name, reason
		if namespace == "" {
			qualified, heading = pod.Namespace+"/"+name, pod.Namespace+": "+reason
		}
		priority, waited := fmt.Sprint(pod.Priority), display.Since(pod.Created)
		rows = append(rows, []string{position, qualified, priority, waited, reason})
		byReason = append(byReason, []string{heading, position, name, priority, waited})
	}
	table := display.Table{Rows: rows}
	if !table.Fits(w) {
		table = display.Table{Rows: byReason, Headings: true}
	}
	table.Print(w)
}

// queuedName adds its virtual machine to the name of a launcher.
func queuedName(pod inspect.Pod) string {
	switch {
	case pod.Migration:
		return pod.Name + " (migration of vm/" + display.Plain(pod.VM) + ")"
	case pod.VM != "":
		return pod.Name + " (vm/" + display.Plain(pod.VM) + ")"
	}
	return pod.Name
}
