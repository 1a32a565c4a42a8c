package quotacmd

import (
	"io"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/cli/displaytest"
	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

const (
	vision, speech   = "computer-vision-research", "speech-recognition-production"
	team, department = "team-budget", "machine-learning-department"
	cpu, gpuMemory   = "requests.cpu", "gpu.nvidia.com.devices.berth.dev/memory"
)

func limit(key, used, hard string) inspect.Usage {
	l := inspect.Usage{Resource: key, Used: resource.MustParse(used), Hard: resource.MustParse(hard), Free: resource.MustParse(hard)}
	l.Free.Sub(l.Used)
	return l
}

func ask(quota, amount string, of inspect.Usage) inspect.Ask {
	asked := resource.MustParse(amount)
	return inspect.Ask{Quota: quota, Cluster: quota == department, Usage: of, Ask: asked, Fits: asked.Cmp(of.Free) <= 0}
}

var (
	visionGPUs, visionCPUs = limit(gpuMemory, "160Gi", "160Gi"), limit(cpu, "11500m", "64")
	speechCPUs, allCPUs    = limit(cpu, "24", "64"), limit(cpu, "35500m", "40")
)

// queue has two pods that are short of their team's GPU memory, and three that are short of the department's CPUs.
func queue() (pods []inspect.Pod) {
	add := func(namespace, name, message string, asks ...inspect.Ask) {
		pods = append(pods, inspect.Pod{
			Namespace: namespace, Name: name, Position: len(pods) + 1, Reason: ledger.NoRoom, Message: message, Asks: asks,
			Created: metav1.NewTime(time.Now().Add(-100 * 24 * time.Hour)),
		})
	}
	for _, suffix := range []string{"jl44z", "dwh64"} {
		add(vision, "finetune-llama-70b-instruct-"+suffix, "quota team-budget: asks 80Gi "+gpuMemory+", 0 of 160Gi free",
			ask(team, "80Gi", visionGPUs), ask(team, "2", visionCPUs), ask(department, "2", allCPUs))
	}
	for _, suffix := range []string{"mscsc", "blhj5", "6vz5m"} {
		add(speech, "whisper-large-v3-nightly-evaluation-sweep-"+suffix,
			"cluster quota "+department+": asks 8 requests.cpu, 4500m of 40 free",
			ask(team, "8", speechCPUs), ask(department, "8", allCPUs))
	}
	// The three belong to one Job.
	for i := 2; i < len(pods); i++ {
		pods[i].Workload = &berth.Workload{Kind: "Job", Name: "whisper-large-v3-nightly-evaluation-sweep"}
	}
	return pods
}

func quotas() []inspect.Quota {
	storage := limit("fast-ssd.storageclass.storage.k8s.io/requests.storage", "1Ti", "10Ti")
	return []inspect.Quota{
		{Namespace: vision, Name: team, Order: aaq.OrderFair, Waiting: 2, Resources: []inspect.Usage{storage, visionGPUs, visionCPUs}},
		{Name: department, Cluster: true, Order: aaq.OrderStrict, Waiting: 5,
			Resources: []inspect.Usage{limit("pods", "6", "100"), allCPUs}},
		{Namespace: speech, Name: team, Order: aaq.OrderBestEffort, Waiting: 3, Resources: []inspect.Usage{speechCPUs}},
	}
}

func TestQuotaTable(t *testing.T) {
	report := func(quotas []inspect.Quota, waiting waitingPods) quotaReport {
		return quotaReport{inspect.List[inspect.Quota]{Items: quotas}, waiting}
	}
	displaytest.Check(t, "quota-all", func(w io.Writer) { printQuotas(w, report(quotas(), countWaiting(queue())), "") })
	displaytest.Check(t, "quota-namespace", func(w io.Writer) { printQuotas(w, report(quotas()[:2], countWaiting(queue()[:2])), vision) })
}

func TestQueueTable(t *testing.T) {
	displaytest.Check(t, "queue-all", func(w io.Writer) { printQueue(w, queue(), "") })
	displaytest.Check(t, "queue-namespace", func(w io.Writer) { printQueue(w, queue()[:2], vision) })
}

func TestWhyTable(t *testing.T) {
	displaytest.Check(t, "why", func(w io.Writer) { printWhy(w, queue()[0]) })
}
