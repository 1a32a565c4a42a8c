package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/device/convert"
	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/text/manifest"
)

// whyPlanned is "why -f".
func whyPlanned(cmd *cobra.Command, files []string, target *target, output *output) error {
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
	warn(cmd, append(notes, inspect.Caveats(objects)...))
	cluster, namespace, err := target.connect()
	if err != nil {
		return err
	}
	return view[inspect.List[inspect.Pod]]{
		read: func() (inspect.List[inspect.Pod], error) {
			return cluster.WhyPlanned(cmd.Context(), namespace, objects)
		},
		print: printPlanned,
	}.show(cmd, output)
}

var plannedVerdicts = map[ledger.Kind]string{
	inspect.NotWaiting: "would not wait for quota", inspect.Undecided: "may or may not wait for quota", inspect.OverNativeQuota: "would be refused",
}

func printPlanned(w io.Writer, list inspect.List[inspect.Pod]) {
	for i, pod := range list.Items {
		if i > 0 {
			fmt.Fprintln(w)
		}
		subject := plain(pod.Kind + " " + pod.Namespace + "/" + pod.Name)
		if pod.Kind != "Pod" {
			subject = "A pod of " + subject
		}
		verdict := cmp.Or(plannedVerdicts[pod.Reason], "would wait")
		fmt.Fprintf(w, "%s %s: %s\n", subject, verdict, plain(pod.Message))
		for _, warning := range pod.Warnings {
			fmt.Fprintln(w, warningLine(warning))
		}
		printAsks(w, pod.Asks)
		printDiagnosis(w, pod)
	}
}
