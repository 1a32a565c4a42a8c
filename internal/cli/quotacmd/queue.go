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
		cluster, namespace, err := target.Connect()
		if err != nil {
			return err
		}
		return display.View[inspect.List[inspect.Pod]]{
			Read:  func() (inspect.List[inspect.Pod], error) { return cluster.Queue(cmd.Context(), namespace) },
			Early: func(queue inspect.List[inspect.Pod]) bool { return slices.ContainsFunc(queue.Items, inspect.Pod.Early) },
			Print: func(w io.Writer, queue inspect.List[inspect.Pod]) { printQueue(w, queue.Items, namespace) },
		}.Show(cmd, output)
	}
	return cmd
}

func printQueue(w io.Writer, pods []inspect.Pod, namespace string) {
	if len(pods) == 0 {
		fmt.Fprintf(w, "No pods wait in %s.\n", where(namespace))
		return
	}
	rows := [][]string{{"#", "POD", "PRIORITY", "WAITED", "REASON"}}
	for _, pod := range pods {
		position, name := "-", pod.Name
		if pod.Position > 0 {
			position = fmt.Sprint(pod.Position)
		}
		if namespace == "" {
			name = pod.Namespace + "/" + name
		}
		if pod.Migration {
			name += " (migration of vm/" + display.Plain(pod.VM) + ")"
		} else if pod.VM != "" {
			name += " (vm/" + display.Plain(pod.VM) + ")"
		}
		rows = append(rows, []string{position, name, fmt.Sprint(pod.Priority), display.Since(pod.Created), display.Plain(pod.Message)})
	}
	display.PrintTable(w, rows)
}
