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
	// The objects of one gang share a verdict, which is printed in full for the first of them.
	shown := map[*inspect.Planned]bool{}
	for i, pod := range list.Items {
		if i > 0 {
			fmt.Fprintln(w)
		}
		object := display.Plain(pod.Kind + " " + pod.Namespace + "/" + pod.Name)
		if shown[pod.Planned] && pod.Reason != inspect.OverNativeQuota {
			fmt.Fprintf(w, "%s is in gang %s: see above.\n", object, display.Plain(pod.Planned.GangName))
			printWarnings(w, pod.Warnings...)
		} else {
			fmt.Fprintf(w, "%s: %s\n", plannedVerdict(pod, object), display.Plain(pod.Message))
			if pod.Planned.Split {
				fmt.Fprintln(w, "As a gang it would be larger than a limit less what services hold, so it runs pod by pod.")
			}
			for _, line := range plannedGuaranteeLines(pod) {
				fmt.Fprintln(w, line)
			}
			printWarnings(w, pod.Warnings...)
			printAsks(w, pod.Asks)
			printWorstCase(w, pod)
		}
		shown[pod.Planned] = pod.Reason != inspect.OverNativeQuota
		devicecmd.PrintDiagnosis(w, pod)
	}
}

func plannedVerdict(pod inspect.Pod, object string) string {
	p, verdict := pod.Planned, cmp.Or(plannedVerdicts[pod.Reason], "would wait")
	switch {
	case pod.Reason == inspect.OverNativeQuota || p.Pods == 1 && !p.Gang:
		if pod.Kind != "Pod" {
			object = "A pod of " + object
		}
		return object + " " + verdict
	case p.Starting > 0 && p.Starting < p.Pods:
		return fmt.Sprintf("Of the %d pods of %s, %d would start and %d %s", p.Pods, object, p.Starting, p.Pods-p.Starting, verdict)
	case p.GangName != "":
		return fmt.Sprintf("%s is in gang %s, which %s", object, display.Plain(p.GangName), verdict)
	case p.Gang:
		return fmt.Sprintf("%s is a gang of %s, and %s", object, countPods(p.Pods), verdict)
	}
	return fmt.Sprintf("The %d pods of %s %s", p.Pods, object, verdict)
}
