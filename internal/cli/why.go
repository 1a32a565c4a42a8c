package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/inspect"
	"github.com/berth-dev/berth/internal/ledger"
)

func newWhy(self string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "why POD",
		Short:   "Explain why a pod waits",
		Example: fmt.Sprintf("  %[1]s why -n vision train-7\n  %[1]s why pod/train-7 --watch", self),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("name one pod, as in: %s why train-7", self)
			}
			return nil
		},
	}
	target, output := newTarget(cmd), newOutput(cmd)
	cmd.ValidArgsFunction = target.complete(func(ctx context.Context, cluster *inspect.Cluster, namespace string) ([]string, error) {
		return cluster.PodNames(ctx, namespace)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := args[0]
		if kind, rest, qualified := strings.Cut(name, "/"); qualified {
			if !slices.Contains([]string{"po", "pod", "pods"}, strings.ToLower(kind)) {
				return fmt.Errorf("%q is not a pod; write NAME or pod/NAME, and give the namespace with -n", name)
			}
			name = rest
		}
		cluster, namespace, err := target.connect()
		if err != nil {
			return err
		}
		return view[inspect.Pod]{
			read:  func() (inspect.Pod, error) { return cluster.Why(cmd.Context(), namespace, name) },
			early: unjudged,
			print: printWhy,
		}.show(cmd, output)
	}
	return cmd
}

func unjudged(pod inspect.Pod) bool { return pod.Reason == ledger.Unjudged }

var advice = map[ledger.Kind]string{
	ledger.NoRoom:    "It starts by itself when there is room.",
	ledger.Behind:    "It starts by itself after the pods ahead of it.",
	ledger.NeverFits: "It waits until the limit is raised. Otherwise, replace it with a smaller pod.",
	ledger.Unstated:  "Replace it with a pod that specifies them.",
	ledger.Refused:   "It holds no room meanwhile. Change the pod, or the policy that refuses it.",
	ledger.Unjudged:  "If it goes on waiting, check that the controller is running.",
}

func printWhy(w io.Writer, pod inspect.Pod) {
	if pod.Position == 0 {
		fmt.Fprintf(w, "Pod %s/%s is not waiting for quota: %s\n", pod.Namespace, pod.Name, plain(pod.Message))
		return
	}
	fmt.Fprintf(w, "Pod %s/%s has waited %s, and is number %d in its namespace's queue.\nReason: %s\n",
		pod.Namespace, pod.Name, since(pod.Created), pod.Position, plain(pod.Message))
	if len(pod.Asks) > 0 {
		rows := [][]string{{"QUOTA", "RESOURCE", "ASKS", "FREE", "LIMIT", "FITS"}}
		for _, ask := range pod.Asks {
			fits := good.Render("yes")
			if !ask.Fits {
				fits = bad.Render("no")
			}
			rows = append(rows, []string{quotaLabel(ask.Quota, ask.Cluster), ask.Resource, ask.Ask.String(), ask.Free.String(), ask.Hard.String(), fits})
		}
		fmt.Fprintln(w)
		printTable(w, rows)
	}
	fmt.Fprintf(w, "\n%s\n", advice[pod.Reason])
}
