package quotacmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth-dev/berth/internal/cli/connect"
	"github.com/berth-dev/berth/internal/cli/devicecmd"
	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// NewWhy returns the command why. Its examples call the program self.
func NewWhy(self string) *cobra.Command {
	var files []string
	cmd := &cobra.Command{
		Use:   "why POD | vm/NAME | -f FILE",
		Short: "Explain why a pod or a virtual machine waits, for quota or for devices",
		Example: fmt.Sprintf("  %[1]s why -n vision train-7\n"+
			"  %[1]s why pod/train-7 --watch\n  %[1]s why vm/database\n  %[1]s why -f job.yaml", self),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args)+min(len(files), 1) != 1 {
				return fmt.Errorf("name one pod or virtual machine, as in: %[1]s why train-7, or: %[1]s why vm/database; "+
					"or else a file, as in: %[1]s why -f job.yaml", self)
			}
			return nil
		},
	}
	cmd.Flags().StringArrayVarP(&files, "filename", "f", nil,
		`explain what would become of the objects in a file, a folder or "-", without creating them`)
	target, output := connect.NewTarget(cmd), display.AddFlags(cmd)
	cmd.ValidArgsFunction = target.Complete(whyNames)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(files) > 0 {
			return whyPlanned(cmd, files, target, output)
		}
		name, isMachine, err := parseSubject(self, args[0])
		if err != nil {
			return err
		}
		why := (*inspect.Cluster).Why
		if isMachine {
			why = (*inspect.Cluster).WhyMachine
		}
		cluster, namespace, err := target.ConnectToNamespace(cmd.Context())
		if err != nil {
			return err
		}
		err = display.View[inspect.Pod]{
			Read:  func() (inspect.Pod, error) { return why(cluster, cmd.Context(), namespace, name) },
			Early: inspect.Pod.Early,
			Print: printWhy,
		}.Show(cmd, output)
		// Only now, since a pod may have a file's name.
		if apierrors.IsNotFound(err) && isManifest(args[0]) {
			return fmt.Errorf("%w; %s", err, fileAdvice(self, args[0]))
		}
		return err
	}
	return cmd
}

// The names that kubectl takes for each kind.
var (
	podKinds     = []string{"po", "pod", "pods"}
	machineKinds = []string{"vm", "vms", "virtualmachine", "virtualmachines", "vmi", "vmis", "virtualmachineinstance",
		"virtualmachineinstances"}
)

// parseSubject takes NAME, pod/NAME or vm/NAME.
func parseSubject(self, text string) (name string, isMachine bool, err error) {
	kind, name, qualified := strings.Cut(text, "/")
	kind = strings.ToLower(kind)
	switch {
	case slices.Contains(podKinds, kind) && qualified:
		return name, false, nil
	case slices.Contains(machineKinds, strings.TrimSuffix(kind, ".kubevirt.io")) && qualified:
		return name, true, nil
	case !qualified:
		return text, false, nil
	case isManifest(text):
		return "", false, errors.New(fileAdvice(self, text))
	}
	return "", false, fmt.Errorf("%q is not a pod or a virtual machine; write NAME, pod/NAME or vm/NAME, "+
		"and give the namespace with -n. To list the pods that wait: %s queue", text, self)
}

func fileAdvice(self, path string) string {
	return fmt.Sprintf("name a file with -f, as in: %s why -f %s", self, path)
}

func isManifest(path string) bool {
	_, err := os.Stat(path)
	return err == nil && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path))
}

func whyNames(ctx context.Context, cluster *inspect.Cluster, namespace string) ([]string, error) {
	names, err := cluster.PodNames(ctx, namespace)
	if err != nil {
		return nil, err
	}
	machines, err := cluster.MachineNames(ctx, namespace)
	for _, machine := range machines {
		names = append(names, "vm/"+machine)
	}
	return names, err
}

var advice = map[ledger.Kind]string{
	ledger.NoRoom:    "It starts by itself when there is room.",
	ledger.Behind:    "It starts by itself after the pods ahead of it.",
	ledger.NeverFits: "It waits until the limit is raised. Otherwise, replace it with a smaller pod.",
	ledger.Unstated:  "Replace it with a pod that specifies them.",
	ledger.Unpriced:  "It is judged again by itself once the price is known.",
	ledger.Refused:   "It holds no room meanwhile. Change the pod, or the policy that refuses it.",
	ledger.Unjudged:  "If it goes on waiting, check that the controller is running.",
}

func adviceFor(pod inspect.Pod) string {
	switch {
	case pod.Migration && (pod.Reason == ledger.NoRoom || pod.Reason == ledger.NeverFits):
		return "The machine runs on as it is. It migrates when there is room for what the new pod adds, unless KubeVirt gives up first."
	case pod.VM != "" && pod.Reason == ledger.NeverFits:
		return "It waits until the limit is raised. Otherwise, make the machine smaller and restart it."
	case pod.VM != "" && pod.Reason == ledger.Unstated:
		return "Specify them in the machine's resources, and restart it."
	default:
		return advice[pod.Reason]
	}
}

func printWhy(w io.Writer, pod inspect.Pod) {
	defer devicecmd.PrintDiagnosis(w, pod)
	printWarnings(w, pod.Warnings...)
	subject := "Pod " + pod.Namespace + "/" + pod.Name
	if pod.VM != "" {
		machine := explain.Machine(pod.Namespace+"/"+display.Plain(pod.VM), pod.Migration)
		subject = fmt.Sprintf("%s%s (pod %s)", strings.ToUpper(machine[:1]), machine[1:], pod.Name)
	}
	if pod.Position == 0 {
		fmt.Fprintf(w, "%s is not waiting for quota: %s\n", subject, display.Plain(pod.Message))
		return
	}
	fmt.Fprintf(w, "%s has waited %s, and is number %d in its namespace's queue.\nReason: %s\n", subject, display.Since(pod.Created),
		pod.Position, display.Plain(pod.Message))
	printAsks(w, pod.Asks)
	// What is advised holds only while the leader runs.
	if len(pod.Warnings) == 0 {
		fmt.Fprintf(w, "\n%s\n", adviceFor(pod))
	}
}

func printAsks(w io.Writer, asks []inspect.Ask) {
	if len(asks) == 0 {
		return
	}
	rows := [][]string{{"QUOTA", "RESOURCE", "ASKS", "FREE", "LIMIT", "FITS"}}
	for _, ask := range asks {
		fits := display.Good.Render("yes")
		if !ask.Fits {
			fits = display.Bad.Render("no")
		}
		rows = append(rows,
			[]string{quotaLabel(ask.Quota, ask.Cluster), ask.Resource, ask.Ask.String(), ask.Free.String(), ask.Hard.String(), fits})
	}
	fmt.Fprintln(w)
	display.Table{Rows: rows, Headings: true}.Print(w)
}
