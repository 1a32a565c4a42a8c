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
		Example: fmt.Sprintf("  %[1]s quota -n vision\n  %[1]s quota team --holders\n  %[1]s quota -A --watch", self),
	}
	target, output := connect.NewTarget(cmd), display.AddFlags(cmd)
	target.OfferAllNamespaces(cmd)
	holders := cmd.Flags().Bool("holders", false, "also list the workloads that hold the room of each quota")
	cmd.ValidArgsFunction = target.Complete(func(ctx context.Context, cluster *inspect.Cluster, namespace string) (names []string,
		err error) {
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
		cluster, namespace, err := target.ConnectToNamespace(cmd.Context())
		if err != nil {
			return err
		}
		read := func() (report quotaReport, err error) {
			report.List, err = namedQuotas(cmd.Context(), cluster, namespace, names)
			if err == nil && slices.ContainsFunc(report.Items, func(q inspect.Quota) bool { return q.Enforced }) {
				report.Warning = cluster.Outage(cmd.Context(), namespace)
			}
			if err == nil && *holders {
				err = readHolders(cmd.Context(), cluster, namespace, report.Items)
			}
			// While the leader is down, the queue would take long to read and would not say which limits are short.
			report.waiting.unreadable = report.Warning != ""
			if err == nil && output.ForPeople() && !report.waiting.unreadable {
				report.waiting, err = readWaiting(cmd.Context(), cluster, namespace, report.Items)
			}
			return report, err
		}
		return display.View[quotaReport]{
			Read:     read,
			Print:    func(w io.Writer, report quotaReport) { printQuotas(w, report, namespace) },
			TextOnly: func(report quotaReport) string { return fmt.Sprint(quotaTable(report, namespace, 1).Rows) },
		}.Show(cmd, output)
	}
	return cmd
}

// A quotaReport is the quotas, and what only their table shows.
type quotaReport struct {
	inspect.List[inspect.Quota]
	waiting waitingPods
}

// namedQuotas returns all quotas if there are no names.
func namedQuotas(ctx context.Context, cluster *inspect.Cluster, namespace string, names []string) (inspect.List[inspect.Quota], error) {
	quotas, err := cluster.Quotas(ctx, namespace)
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
}

func printQuotas(w io.Writer, report quotaReport, namespace string) {
	if len(report.Items) == 0 {
		fmt.Fprintf(w, "No quotas in %s.\n", where(namespace))
		return
	}
	printWarnings(w, report.Warning)
	fittingQuotaTable(w, report, namespace).Print(w)

	var notes []string
	for _, quota := range report.Items {
		name := qualifiedLabel(quota, namespace)
		for _, note := range append([]string{quota.Message, quota.Doubt}, quota.Warnings...) {
			if note != "" {
				notes = append(notes, display.Caution.Render(name+": "+display.Plain(note)))
			}
		}
		if quota.Nodes != "" {
			notes = append(notes, name+": only on nodes with "+display.Plain(quota.Nodes)+".")
		}
		if quota.AsOf != nil {
			notes = append(notes, name+": the total is that of "+quota.AsOf.Local().Format(time.DateTime)+"; the use here is current.")
		}
	}
	if len(notes) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(notes, "\n"))
	}
	for _, quota := range report.Items {
		if quota.Holders != nil {
			printHolders(w, quota, namespace)
		}
	}
}

// fittingQuotaTable has the widest bars that fit. The columns of guarantees may leave room for none, or go below their rows.
func fittingQuotaTable(w io.Writer, report quotaReport, namespace string) (table display.Table) {
	barWidths := []int{20, 10, 5}
	withGuarantees := slices.ContainsFunc(report.Items, hasGuarantees)
	if withGuarantees {
		barWidths = append(barWidths, 0)
	}
	for _, barWidth := range barWidths {
		table = quotaTable(report, namespace, barWidth)
		if table.Fits(w) {
			return table
		}
	}
	if withGuarantees {
		table.Details = len(guaranteeHeaders) + 1
	}
	return table
}

// quotaTable has no column of bars if their width is zero.
func quotaTable(report quotaReport, namespace string, barWidth int) display.Table {
	var rows [][]string
	withGuarantees := slices.ContainsFunc(report.Items, hasGuarantees)
	add := func(resource, bar, used, limit string, guarantee []string, waiting string) {
		row := []string{"", resource}
		if barWidth > 0 {
			row = append(row, bar)
		}
		row = append(row, used, limit)
		if withGuarantees {
			row = append(row, guarantee...)
		}
		rows = append(rows, append(row, waiting))
	}
	add("RESOURCE", "USAGE", "USED", "LIMIT", guaranteeHeaders, "WAITING")
	rows[0][0] = "QUOTA"
	blank := make([]string, len(guaranteeHeaders))
	for _, branch := range quotaTree(report.Items) {
		first, quota := len(rows), branch.Quota
		for _, limit := range quota.Resources {
			used := limit.Used.String()
			if limit.UsedHere != nil {
				used += fmt.Sprintf(" (%s here)", limit.UsedHere)
			}
			waiting := report.waiting.shortOf(quota, limit.Resource)
			add(display.Plain(limit.Resource), bar(limit, max(barWidth, 1)), used, limit.Hard.String(), guaranteeCells(quota, limit.Resource), waiting)
		}
		for _, g := range onlyGuaranteed(quota) {
			add(display.Plain(g.Resource), "", g.Used.String(), display.None, guaranteeCells(quota, g.Resource), display.None)
		}
		if len(rows) == first {
			add("<none>", "", "", "", blank, display.None)
		}
		for _, others := range report.waiting.others(quota, namespace) {
			add(others.label, "", "", "", blank, fmt.Sprint(others.pods))
		}
		rows[first][0] = branch.indent() + labelWithOrder(quota, namespace)
	}
	return display.Table{Rows: rows, Headings: true}
}

func labelWithOrder(quota inspect.Quota, namespace string) string {
	switch {
	case quota.Order == aaq.OrderFair:
		return qualifiedLabel(quota, namespace)
	case quota.Cluster:
		return quota.Name + " (cluster, " + quota.Order + " order)"
	}
	return qualifiedLabel(quota, namespace) + " (" + quota.Order + " order)"
}

// qualifiedLabel names a quota, with its namespace if all namespaces are shown.
func qualifiedLabel(quota inspect.Quota, namespace string) string {
	if namespace == "" && !quota.Cluster {
		return quota.Namespace + "/" + quota.Name
	}
	return quotaLabel(quota.Name, quota.Cluster)
}

func quotaLabel(name string, cluster bool) string {
	if cluster {
		return name + " (cluster)"
	}
	return name
}

// bar is empty only when nothing is used, and full only when nothing is free.
func bar(limit inspect.Usage, width int) string {
	fraction := limit.Used.AsApproximateFloat64() / limit.Hard.AsApproximateFloat64()
	filled, style, label := width, display.Caution, "100%"
	switch {
	case limit.Used.Cmp(limit.Hard) > 0:
		style, label = display.Bad, "over"
	case limit.Hard.IsZero():
		filled, label = 0, "   -"
	case !limit.Free.IsZero():
		filled, style, label = min(int(math.Ceil(fraction*float64(width))), width-1), display.Good, fmt.Sprintf("%3d%%",
			min(int(fraction*100), 99))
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
