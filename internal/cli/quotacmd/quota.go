// Package quotacmd has the commands that show quotas and the work that waits for them: quota, queue and why.
package quotacmd

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/cli/connect"
	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/quota/inspect"
)

// NewQuota returns the command quota. Its examples call the program self.
func NewQuota(self string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "quota [NAME...]",
		Aliases: []string{"quotas"},
		Short:   "Show how much of each quota is used",
		Example: fmt.Sprintf("  %[1]s quota -n vision\n  %[1]s quota -A --watch", self),
	}
	target, output := connect.NewTarget(cmd), display.AddFlags(cmd)
	target.OfferAllNamespaces(cmd)
	cmd.ValidArgsFunction = target.Complete(func(ctx context.Context, cluster *inspect.Cluster, namespace string) (names []string, err error) {
		quotas, err := cluster.Quotas(ctx, namespace)
		for _, quota := range quotas.Items {
			names = append(names, quota.Name)
		}
		return names, err
	})
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		for _, name := range names {
			if namespace, bare, qualified := strings.Cut(name, "/"); qualified {
				return fmt.Errorf("give the namespace with -n, as in: %s quota -n %s %s", self, namespace, bare)
			}
		}
		cluster, namespace, err := target.Connect()
		if err != nil {
			return err
		}
		return display.View[inspect.List[inspect.Quota]]{
			Read: func() (inspect.List[inspect.Quota], error) {
				quotas, err := cluster.Quotas(cmd.Context(), namespace)
				if err != nil || len(names) == 0 {
					return quotas, err
				}
				quotas.Items = slices.DeleteFunc(quotas.Items, func(q inspect.Quota) bool { return !slices.Contains(names, q.Name) })
				for _, name := range names {
					if !slices.ContainsFunc(quotas.Items, func(q inspect.Quota) bool { return q.Name == name }) {
						return quotas, fmt.Errorf("there is no quota %q in %s", name, where(namespace))
					}
				}
				return quotas, nil
			},
			Print: func(w io.Writer, quotas inspect.List[inspect.Quota]) { printQuotas(w, quotas.Items, namespace) },
		}.Show(cmd, output)
	}
	return cmd
}

func printQuotas(w io.Writer, quotas []inspect.Quota, namespace string) {
	if len(quotas) == 0 {
		fmt.Fprintf(w, "No quotas in %s.\n", where(namespace))
		return
	}
	rows := [][]string{{"QUOTA", "RESOURCE", "USAGE", "USED", "LIMIT", "WAITING"}}
	var notes []string
	for _, quota := range quotas {
		name := quotaLabel(quota.Name, quota.Cluster)
		if namespace == "" && !quota.Cluster {
			name = quota.Namespace + "/" + name
		}
		for _, note := range append([]string{quota.Message, quota.Doubt}, quota.Warnings...) {
			if note != "" {
				notes = append(notes, display.Caution.Render(name+": "+display.Plain(note)))
			}
		}
		if quota.AsOf != nil {
			notes = append(notes, name+": the total is that of "+quota.AsOf.Local().Format(time.DateTime)+"; the use here is current.")
		}
		waiting := fmt.Sprint(quota.Waiting)
		if quota.Order == aaq.OrderStrict {
			waiting += " (strict order)"
		}
		if len(quota.Resources) == 0 {
			rows = append(rows, []string{name, "<none>", "", "", "", waiting})
		}
		for _, usage := range quota.Resources {
			used := usage.Used.String()
			if usage.UsedHere != nil {
				used += fmt.Sprintf(" (%s here)", usage.UsedHere)
			}
			rows = append(rows, []string{name, display.Plain(usage.Resource), bar(usage), used, usage.Hard.String(), waiting})
			name, waiting = "", ""
		}
	}
	display.PrintTable(w, rows)
	if len(notes) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(notes, "\n"))
	}
}

func quotaLabel(name string, cluster bool) string {
	if cluster {
		return name + " (cluster)"
	}
	return name
}

// bar is empty only when nothing is used, and full only when nothing is free.
func bar(usage inspect.Usage) string {
	const width = 20
	share := usage.Used.AsApproximateFloat64() / usage.Hard.AsApproximateFloat64()
	filled, style, label := width, display.Caution, "100%"
	switch {
	case usage.Used.Cmp(usage.Hard) > 0:
		style, label = display.Bad, "over"
	case usage.Hard.IsZero():
		filled, label = 0, "   -"
	case !usage.Free.IsZero():
		filled, style, label = min(int(math.Ceil(share*width)), width-1), display.Good, fmt.Sprintf("%3d%%", min(int(share*100), 99))
	}
	return style.Render(strings.Repeat("█", filled)) + strings.Repeat("░", width-filled) + " " + label
}

// where names a namespace in a sentence. An empty name stands for all.
func where(namespace string) string {
	if namespace == "" {
		return "any namespace"
	}
	return "namespace " + namespace
}
