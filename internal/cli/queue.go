package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/quota/inspect"
)

func newQueue(self string) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "queue",
		Short:             "List the waiting pods in release order",
		Example:           fmt.Sprintf("  %[1]s queue -n vision\n  %[1]s queue -A -o json", self),
		Args:              noArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	target, output := newTarget(cmd), newOutput(cmd)
	target.offerAllNamespaces(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, namespace, err := target.connect()
		if err != nil {
			return err
		}
		return view[inspect.List[inspect.Pod]]{
			read:  func() (inspect.List[inspect.Pod], error) { return cluster.Queue(cmd.Context(), namespace) },
			early: func(queue inspect.List[inspect.Pod]) bool { return slices.ContainsFunc(queue.Items, inspect.Pod.Early) },
			print: func(w io.Writer, queue inspect.List[inspect.Pod]) { printQueue(w, queue.Items, namespace) },
		}.show(cmd, output)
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
			name += " (migration of vm/" + plain(pod.VM) + ")"
		} else if pod.VM != "" {
			name += " (vm/" + plain(pod.VM) + ")"
		}
		rows = append(rows, []string{position, name, fmt.Sprint(pod.Priority), since(pod.Created), plain(pod.Message)})
	}
	printTable(w, rows)
}
