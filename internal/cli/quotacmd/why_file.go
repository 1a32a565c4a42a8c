package quotacmd

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/connect"
	"github.com/berth-dev/berth/internal/cli/devicecmd"
	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/device/convert"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/text/manifest"
)

// whyPlanned is "why -f".
func whyPlanned(cmd *cobra.Command, files []string, target *connect.Target, output *display.Flags) error {
	documents, err := manifest.Read(files, cmd.InOrStdin())
	if err != nil {
		return err
	}
	objects, notes, err := convert.Objects(documents)
	if err != nil {
		return err
	}
	err = inspect.CheckPlanned(objects)
	if err != nil {
		return err
	}
	display.Warn(cmd, append(notes, inspect.Caveats(objects)...))
	cluster, namespace, err := target.Connect()
	if err != nil {
		return err
	}
	err = cluster.CheckPlannedNamespaces(cmd.Context(), namespace, objects)
	if err != nil {
		return err
	}
	return display.View[inspect.List[inspect.Pod]]{
		Read: func() (inspect.List[inspect.Pod], error) {
			return cluster.WhyPlanned(cmd.Context(), namespace, objects)
		},
		Print: printPlanned,
	}.Show(cmd, output)
}

var plannedVerdicts = map[ledger.Kind]string{
	inspect.NotWaiting:      "would not wait for quota",
	inspect.Undecided:       "may or may not wait for quota",
	inspect.OverNativeQuota: "would be refused",
	explain.TooManyWaiting:  "would be refused",
}

func printPlanned(w io.Writer, list inspect.List[inspect.Pod]) {
	for i, pod := range list.Items {
		if i > 0 {
			fmt.Fprintln(w)
		}
		subject := display.Plain(pod.Kind + " " + pod.Namespace + "/" + pod.Name)
		if pod.Kind != "Pod" {
			subject = "A pod of " + subject
		}
		verdict := cmp.Or(plannedVerdicts[pod.Reason], "would wait")
		fmt.Fprintf(w, "%s %s: %s\n", subject, verdict, display.Plain(pod.Message))
		printWarnings(w, pod.Warnings...)
		printAsks(w, pod.Asks)
		devicecmd.PrintDiagnosis(w, pod)
	}
}
