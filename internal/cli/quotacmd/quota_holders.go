package quotacmd

import (
	"context"
	"fmt"
	"io"

	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/quota/inspect"
)

// readHolders gives each quota its holders.
func readHolders(ctx context.Context, cluster *inspect.Cluster, namespace string, quotas []inspect.Quota) (err error) {
	for i, quota := range quotas {
		quotas[i].Holders, err = cluster.Holders(ctx, namespace, quota)
		if err != nil {
			return err
		}
	}
	return nil
}

func printHolders(w io.Writer, quota inspect.Quota, namespace string) {
	name, holders := qualifiedLabel(quota, namespace), usageRows(*quota.Holders, namespace)
	if len(holders) == 0 {
		fmt.Fprintf(w, "\nNothing holds room in %s.\n", name)
		return
	}
	rows := [][]string{{"WORKLOAD", "PODS", "ENDS", "KEPT", "HOLDS"}}
	for _, row := range holders {
		rows = append(rows, []string{row.label, fmt.Sprint(row.Pods), endsCell(row), amountsCell(row.Kept, ""), amountsCell(row.Amounts, "")})
	}
	fmt.Fprintf(w, "\nHolders of %s:\n", name)
	display.Table{Rows: rows, Details: 3}.Print(w)
}
