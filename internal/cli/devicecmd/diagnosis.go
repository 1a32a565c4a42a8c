package devicecmd

import (
	"fmt"
	"io"

	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/diagnosis"
	"github.com/berth-dev/berth/internal/quota/inspect"
)

const shownReasons = 10

// PrintDiagnosis prints the part of an explanation that is about devices, if there is one.
func PrintDiagnosis(w io.Writer, pod inspect.Pod) {
	d := pod.Devices
	if d == nil {
		return
	}
	verdict := map[diagnosis.Verdict]string{diagnosis.Fits: display.Good.Render("available"),
		diagnosis.DoesNotFit: display.Bad.Render("not available"), diagnosis.Undecided: display.Caution.Render("not known")}
	fmt.Fprintf(w, "\nDevices are %s: %s\n", verdict[d.Verdict], display.Plain(d.Message))
	for _, need := range d.Claims {
		label := "For " + device.Label(need.Name)
		if need.Claim != "" {
			label += " (ResourceClaim " + need.Claim + ")"
		} else if need.Template != "" {
			label += " (ResourceClaimTemplate " + need.Template + ")"
		}
		if len(need.Allocated) > 0 {
			fmt.Fprintf(w, "\n%s, it has %s.\n", display.Plain(label), device.Some(need.Allocated))
		} else if need.Problem != "" && d.Message != device.Label(need.Name)+": "+need.Problem {
			fmt.Fprintf(w, "\n%s: %s.\n", display.Plain(label), display.Plain(need.Problem))
		}
		for _, request := range need.Requests {
			printRequest(w, display.Plain(label), request)
		}
	}
	for _, rule := range pod.DeviceRules {
		fmt.Fprintf(w, "\nClass %[1]s has what DeviceRule %[1]s offers.\n", rule.Name)
		if rule.Reason != "" {
			fmt.Fprintf(w, "  %s: %s\n", display.Plain(rule.Reason), display.Plain(rule.Message))
		}
	}
	if len(d.SuitableNodes) > 0 {
		fmt.Fprintf(w, "\nSuitable nodes: %s\n", device.Some(d.SuitableNodes))
	}
	if len(d.UnsuitableNodes) > 0 {
		fmt.Fprintln(w, "\nUnsuitable nodes:")
	}
	for i, group := range d.UnsuitableNodes {
		if i == shownReasons {
			fmt.Fprintf(w, "  and others, for %d more reasons; -o yaml lists them all\n", len(d.UnsuitableNodes)-i)
			break
		}
		fmt.Fprintf(w, "  %s: %s\n", device.Some(group.Nodes), display.Plain(group.Reason))
	}
	printWithheld(w, d.Withheld, d.Role)
}

func printRequest(w io.Writer, label string, request *diagnosis.Request) {
	asks := "all that match on a node"
	if request.Count > 0 {
		asks = fmt.Sprint(request.Count)
	}
	fmt.Fprintf(w, "\n%s, request %s asks %s:\n", label, request.Name, asks)
	width := len(fmt.Sprint(request.Steps[0].Devices))
	for _, step := range request.Steps {
		fmt.Fprintf(w, "  %*d  %s", width, step.Devices, display.Plain(step.Description))
		if step.TooFew {
			fmt.Fprint(w, display.Bad.Render("  <- too few"))
		}
		fmt.Fprintln(w)
	}
	if request.NearestMiss != "" {
		fmt.Fprintf(w, "  Nearest miss: %s\n", display.Plain(request.NearestMiss))
	}
	if request.Error != "" {
		fmt.Fprintf(w, "  Error: %s\n", display.Plain(request.Error))
	}
}
