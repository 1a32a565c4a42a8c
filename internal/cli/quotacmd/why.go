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
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/cli/connect"
	"github.com/berth-dev/berth/internal/cli/devicecmd"
	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/inspect"
)

// NewWhy returns the command why. Its examples call the program self.
func NewWhy(self string) *cobra.Command {
	var files []string
	cmd := &cobra.Command{
		Use:   "why POD | KIND/NAME | -f FILE",
		Short: "Explain why a pod, a job or a virtual machine waits, for quota or for devices",
		Example: fmt.Sprintf("  %[1]s why -n vision train-7\n"+
			"  %[1]s why job/train --watch\n  %[1]s why deployment/web\n  %[1]s why vm/database\n  %[1]s why -f job.yaml", self),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args)+min(len(files), 1) != 1 {
				return fmt.Errorf("name one pod or one owner of pods, as in: %[1]s why train-7, or: %[1]s why job/train; "+
					"or else a file, as in: %[1]s why -f job.yaml", self)
			}
			return nil
		},
	}
	cmd.Flags().StringArrayVarP(&files, "filename", "f", nil,
		`explain what would become of the objects in a file, a folder or "-", without creating them`)
	target, output := connect.NewTarget(cmd), display.AddFlags(cmd)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return target.Complete(whyNames(typed))(cmd, args, typed)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(files) > 0 {
			return whyPlanned(cmd, files, target, output)
		}
		asked, err := parseSubject(self, args[0])
		if err != nil {
			return err
		}
		cluster, namespace, err := target.ConnectToNamespace(cmd.Context())
		if err != nil {
			return err
		}
		var ownerKind *meta.RESTMapping
		if asked.otherKind != "" {
			ownerKind, err = cluster.ResolveKind(asked.otherKind)
		}
		if meta.IsNoMatchError(err) {
			return misnamed(self, args[0])
		} else if err != nil {
			return err
		}
		if ownerKind != nil && ownerKind.GroupVersionKind.GroupKind() != (schema.GroupKind{Kind: "Pod"}) {
			return display.View[inspect.Owner]{
				Read: func() (inspect.Owner, error) {
					return cluster.WhyOwner(cmd.Context(), namespace, ownerKind, asked.name)
				},
				Early: inspect.Owner.Early,
				Print: printOwner,
			}.Show(cmd, output)
		}
		why := cluster.Why
		if asked.isMachine {
			why = cluster.WhyMachine
		}
		err = display.View[inspect.Pod]{
			Read:  func() (inspect.Pod, error) { return why(cmd.Context(), namespace, asked.name) },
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

func isMachineKind(kind string) bool {
	return slices.Contains(machineKinds, strings.TrimSuffix(strings.ToLower(kind), ".kubevirt.io"))
}

// A subject is a virtual machine, an object of another kind or else a pod.
type subject struct {
	name      string
	isMachine bool
	// otherKind is as it was typed. Only the cluster knows what it means.
	otherKind string
}

// parseSubject takes NAME or KIND/NAME.
func parseSubject(self, text string) (subject, error) {
	kind, name, qualified := strings.Cut(text, "/")
	switch {
	case !qualified:
		return subject{name: text}, nil
	case slices.Contains(podKinds, strings.ToLower(kind)):
		return subject{name: name}, nil
	case isMachineKind(kind):
		return subject{name: name, isMachine: true}, nil
	case isManifest(text):
		return subject{}, errors.New(fileAdvice(self, text))
	case kind == "" || name == "" || strings.Contains(name, "/"):
		return subject{}, misnamed(self, text)
	}
	return subject{name: name, otherKind: kind}, nil
}

func misnamed(self, text string) error {
	return fmt.Errorf("%q is not a pod or an owner of pods; write NAME, or a kind of this cluster and a name as in job/NAME, "+
		"and give the namespace with -n. To list the pods that wait: %s queue", text, self)
}

func fileAdvice(self, path string) string {
	return fmt.Sprintf("name a file with -f, as in: %s why -f %s", self, path)
}

func isManifest(path string) bool {
	_, err := os.Stat(path)
	return err == nil && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path))
}

// whyNames offers the objects of the kind that has been typed. Before that it offers pods, their owners and virtual machines.
func whyNames(typed string) connect.NameLister {
	kind, _, qualified := strings.Cut(typed, "/")
	prefixed := func(kind string, names []string) []string {
		for i, name := range names {
			names[i] = kind + "/" + name
		}
		return names
	}
	return func(ctx context.Context, cluster *inspect.Cluster, namespace string) ([]string, error) {
		if qualified && !isMachineKind(kind) {
			names, err := cluster.ObjectNames(ctx, namespace, kind)
			return prefixed(kind, names), err
		}
		machines, err := cluster.MachineNames(ctx, namespace)
		if qualified || err != nil {
			return prefixed(kind, machines), err
		}
		names, err := cluster.PodAndOwnerNames(ctx, namespace)
		return append(names, prefixed("vm", machines)...), err
	}
}

func printWhy(w io.Writer, pod inspect.Pod) {
	defer devicecmd.PrintDiagnosis(w, pod)
	printWarnings(w, pod.Warnings...)
	subject := "Pod " + pod.Namespace + "/" + pod.Name
	if pod.VM != "" {
		machine := explain.Machine(pod.Namespace+"/"+display.Plain(pod.VM), pod.Migration)
		subject = fmt.Sprintf("%s (pod %s)", capitalized(machine), pod.Name)
	}
	if pod.Reason == inspect.ClaimOverQuota {
		printClaimOverQuota(w, subject, pod)
		return
	}
	if pod.Position == 0 {
		fmt.Fprintf(w, "%s is not waiting for quota: %s\n", subject, display.Plain(pod.Message))
		if pod.Reason == inspect.NotWaiting {
			printPreemption(w, "It", pod.Preemption)
		}
		return
	}
	if pod.GangPods > 1 && pod.Workload != nil {
		fmt.Fprintf(w, "%s waits with its gang: %s of %s.\n", subject, countPods(pod.GangPods), gangOwner(*pod.Workload))
		subject = "The gang"
	}
	fmt.Fprintf(w, "%s has waited %s, and is %s.\n", subject, display.Since(pod.Created), standing(pod))
	printWait(w, pod, len(pod.Warnings) == 0)
}

func printClaimOverQuota(w io.Writer, subject string, pod inspect.Pod) {
	fmt.Fprintf(w, "%s was released, but quota holds it up: %s\n", subject, display.Plain(pod.Message))
	fmt.Fprintln(w, "\nKubernetes tries again, but the pod has no place in the queue. Raise the limit, or replace it with a pod that asks for fewer or smaller devices.")
}

// gangOwner names a gang by its own name if it has one, since its members may then have several owners.
func gangOwner(w berth.Workload) string {
	if w.GangName != "" || w.Name == "" {
		return strings.TrimSpace("gang " + display.Plain(w.GangName))
	}
	return display.Plain(inspect.KindAndName(w.Kind, w.Name))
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
