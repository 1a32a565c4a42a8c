package quotacmd

import (
	"fmt"
	"io"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/cli/displaytest"
	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

const gpus = "requests.nvidia.com/gpu"

// at returns an hour of a day that is far ahead. It is in the local zone, so that it prints alike everywhere.
func at(hour int) *metav1.Time {
	return new(metav1.Date(2100, time.March, 1, hour, 0, 0, 0, time.Local))
}

func gpuUsage(pods int32, amount string) berth.Usage {
	return berth.Usage{Pods: pods, Amounts: map[string]resource.Quantity{gpus: resource.MustParse(amount)}}
}

func gpuHolders() berth.WorkloadUsages {
	serving := gpuUsage(2, "2")
	serving.Kept, serving.BackingOff = map[string]resource.Quantity{gpus: resource.MustParse("1")}, 1
	return berth.WorkloadUsages{
		Largest: []berth.WorkloadUsage{
			{Namespace: vision, Workload: berth.Workload{Kind: "JobSet", Name: "pretrain", Gang: "1"}, Usage: gpuUsage(8, "8"), Deadline: at(14)},
			{Namespace: vision, Workload: berth.Workload{Kind: "Deployment", Name: "serve"}, Usage: serving, Service: true},
			{Namespace: vision, Workload: berth.Workload{Kind: "Pod", Name: "notebook"}, Usage: gpuUsage(1, "1")},
		},
		OtherNamespaces: new(gpuUsage(2, "2")),
	}
}

// gangMember is one of six that are short of the department's GPUs.
func gangMember() inspect.Pod {
	return inspect.Pod{
		Namespace: vision, Name: "train-0-x7k2p", Position: 1, Created: queue()[0].Created, GangPods: 6,
		Workload: &berth.Workload{Kind: "Job", Name: "train", Gang: "2"},
		Reason:   ledger.NoRoom, Message: "cluster quota " + department + ": the gang of 6 pods asks 6 " + gpus + ", 2 of 16 free",
		Asks: []inspect.Ask{ask(department, "6", limit(gpus, "14", "16"))},
		Outlook: &berth.Outlook{
			Quota: berth.QuotaReference{Name: department, Cluster: true}, Resource: gpus, Position: 19, Holders: gpuHolders(),
			Ahead: berth.WorkloadUsages{OtherNamespaces: new(gpuUsage(18, "54"))}, ReservedFrom: at(12), LatestStart: at(14),
		},
	}
}

func TestWhyAboutAGang(t *testing.T) {
	displaytest.Check(t, "why-member", func(w io.Writer) { printWhy(w, gangMember()) })
}

func TestWhyAboutOwners(t *testing.T) {
	held := inspect.Pod{Name: "train-extra", Message: "held by other scheduling gates, and judged once they are gone: example.com/approval"}
	displaytest.Check(t, "why-owner", func(w io.Writer) {
		printOwner(w, inspect.Owner{
			Namespace: vision, Kind: "Job", Name: "train", Pods: inspect.PodCounts{Waiting: 7, Failed: 1},
			Waiting: []inspect.Group{{Pods: 6, First: gangMember()}, {Pods: 1, First: held}},
		})
		fmt.Fprintln(w)
		printOwner(w, inspect.Owner{Namespace: vision, Kind: "CronJob", Name: "nightly", Message: "it is suspended"})
	})
}

func TestAdvice(t *testing.T) {
	displaytest.Check(t, "advice", func(w io.Writer) {
		for _, c := range []struct {
			name    string
			reason  ledger.Kind
			outlook *berth.Outlook
		}{
			{"nothing in the way", ledger.NoRoom, &berth.Outlook{Position: 1, Reserved: true}},
			{"an older leader", ledger.NoRoom, nil},
			{"old replicas", ledger.NoRoom, &berth.Outlook{Obstacle: berth.ObstacleOldReplicas}},
			{"a rollout under way", ledger.NoRoom, &berth.Outlook{Obstacle: berth.ObstacleRollout}},
			{"its parent", ledger.NoRoom, &berth.Outlook{Obstacle: berth.ObstacleParent}},
			{"stuck pods", ledger.NoRoom, &berth.Outlook{Obstacle: berth.ObstacleStuckPods}},
			{"finished pods", ledger.NoRoom, &berth.Outlook{Obstacle: berth.ObstacleFinishedPods}},
			{"services", ledger.NoRoom, &berth.Outlook{Obstacle: berth.ObstacleServices}},
			{"best-effort", ledger.NoRoom, &berth.Outlook{Position: 1, BestEffort: true}},
			{"a deadline before the latest start", ledger.NoRoom, &berth.Outlook{Position: 1, Reserved: true, Deadline: at(13), LatestStart: at(14)}},
			{"a deadline after the latest start", ledger.NoRoom, &berth.Outlook{Position: 1, Reserved: true, Deadline: at(15), LatestStart: at(14)}},
			{"another's reservation", ledger.Reserved, &berth.Outlook{Position: 2}},
			{"an incomplete gang", ledger.Incomplete, nil},
			{"a paused gang", ledger.Paused, nil},
		} {
			fmt.Fprintln(w, "#", c.name)
			for _, line := range adviceFor(inspect.Pod{Reason: c.reason, Outlook: c.outlook}) {
				fmt.Fprintln(w, line)
			}
		}
	})
}

func TestQueueHasARowForEachWorkload(t *testing.T) {
	var pods []inspect.Pod
	add := func(name, message string, workload *berth.Workload) {
		pods = append(pods, inspect.Pod{
			Namespace: vision, Name: name, Position: len(pods) + 1, Created: queue()[0].Created, Reason: ledger.NoRoom, Message: message, Workload: workload,
		})
	}
	const gang, single = "quota team: the gang of 2 pods asks 2 pods, 0 of 8 free", "quota team: asks 1 pods, 0 of 8 free"
	for _, owner := range []string{"server", "workers"} {
		add("train-"+owner, gang, &berth.Workload{Kind: "Job", Name: "train", Gang: "1"})
	}
	for _, owner := range []string{"server", "workers"} {
		add(owner+"-0", gang, &berth.Workload{Kind: "Job", Name: owner, Gang: "2", GangName: "ring"})
	}
	web := &berth.Workload{Kind: "Deployment", Name: "web"}
	add("web-a", single, web)
	add("notebook", single, nil)
	add("web-b", single, web)
	add("web-c", "the pod cannot be priced: its claim does not exist", web)
	displaytest.Check(t, "queue-workloads", func(w io.Writer) { printQueue(w, pods, vision) })
}

func TestHoldersTable(t *testing.T) {
	holders := gpuHolders()
	holders.Largest[0].Amounts[cpu], holders.Smaller = resource.MustParse("64"), new(gpuUsage(3, "3"))
	displaytest.Check(t, "holders", func(w io.Writer) {
		printHolders(w, inspect.Quota{Name: department, Cluster: true, Holders: &holders}, vision)
	})
}

func TestPlannedWorkloads(t *testing.T) {
	const short = "quota team: asks 1 pods, 0 of 8 free"
	planned := func(kind, name string, reason ledger.Kind, message string, p *inspect.Planned) inspect.Pod {
		return inspect.Pod{Namespace: "lab", Kind: kind, Name: name, Reason: reason, Message: message, Planned: p}
	}
	ring := &inspect.Planned{Pods: 2, Starting: 2, Gang: true, GangName: "ring"}
	list := inspect.List[inspect.Pod]{Items: []inspect.Pod{
		planned("Job", "sweep", ledger.NoRoom, short, &inspect.Planned{Pods: 12, Starting: 8, Split: true}),
		planned("Job", "train", ledger.NoRoom, "quota team: the gang of 6 pods asks 6 pods, 2 of 8 free", &inspect.Planned{Pods: 6, Gang: true}),
		planned("Deployment", "web", inspect.NotWaiting, "they fit their quotas", &inspect.Planned{Pods: 3, Starting: 3}),
		planned("Pod", "a", inspect.NotWaiting, "it fits its quotas", ring),
		planned("Pod", "b", inspect.NotWaiting, "it fits its quotas", ring),
	}}
	displaytest.Check(t, "why-file", func(w io.Writer) { printPlanned(w, list) })
}
