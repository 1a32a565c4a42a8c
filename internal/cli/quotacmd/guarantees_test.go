package quotacmd

import (
	"fmt"
	"io"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/cli/displaytest"
	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

const gpu = "requests.nvidia.com/gpu"

func guarantee(key, guaranteed, used, own, borrowed string) []inspect.Guarantee {
	q := resource.MustParse
	return []inspect.Guarantee{{Resource: key, Guaranteed: q(guaranteed), Used: q(used), Own: q(own), Borrowed: q(borrowed)}}
}

// nestedQuotas has a team that borrows, one with a guarantee and no limit, and one outside their department with no guarantee.
func nestedQuotas(key string) []inspect.Quota {
	inside := func(sum string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceName(key): resource.MustParse(sum)}
	}
	quotas := []inspect.Quota{
		{Namespace: vision, Name: team, Parent: department, Resources: []inspect.Usage{visionCPUs, limit(key, "20", "24")}, Guarantees: guarantee(key, "8", "20", "8", "12")},
		{Namespace: "interns", Name: team, Parent: "company", Resources: []inspect.Usage{limit(key, "4", "4")}, Guarantees: guarantee(key, "0", "4", "0", "4")},
		{Namespace: speech, Name: team, Parent: department, Guarantees: guarantee(key, "12", "2", "2", "0")},
		{Name: "company", Cluster: true, Resources: []inspect.Usage{limit(key, "26", "32")}, GuaranteedToTeams: inside("24")},
		{
			Name: department, Cluster: true, Parent: "company", Resources: []inspect.Usage{limit(key, "22", "28")},
			Guarantees: guarantee(key, "24", "22", "22", "0"), GuaranteedToTeams: inside("20"),
		},
	}
	for i := range quotas {
		quotas[i].Order = aaq.OrderFair
	}
	return quotas
}

func TestQuotaTree(t *testing.T) {
	check := func(name, namespace string, quotas ...inspect.Quota) {
		displaytest.Check(t, name, func(w io.Writer) {
			printQuotas(w, quotaReport{List: inspect.List[inspect.Quota]{Items: quotas}}, namespace)
		})
	}
	check("quota-tree", "", nestedQuotas(gpu)...)

	all := nestedQuotas(gpuMemory)
	all[3].Resources[0].UsedHere, all[4].Resources[0].UsedHere = new(resource.MustParse("20")), new(resource.MustParse("20"))
	check("quota-tree-namespace", vision, all[0], all[3], all[4])
}

func TestQuotasThatNameEachOtherAreBothShown(t *testing.T) {
	tree := quotaTree([]inspect.Quota{{Name: "a", Cluster: true, Parent: "b"}, {Name: "b", Cluster: true, Parent: "a"}})
	if err := verify.Equal("quotas", len(tree), 2); err != nil {
		t.Error(err)
	}
}

func TestWhyUnderGuarantees(t *testing.T) {
	bare := &berth.Preemption{Message: "nothing would make it again"}
	waiting := func(reason ledger.Kind, change func(*inspect.Pod)) inspect.Pod {
		pod := inspect.Pod{Reason: reason, Outlook: &berth.Outlook{Position: 2}}
		change(&pod)
		return pod
	}
	within := func(blocked ledger.Blocked) inspect.Pod {
		return waiting(ledger.NoRoom, func(p *inspect.Pod) { p.Guarantee, p.Blocked = &berth.QuotaReference{Name: team}, blocked })
	}
	borrowing := func(from time.Time) *berth.Preemption {
		return &berth.Preemption{Preemptible: true, Borrowing: &berth.Borrowing{ClusterQuota: department, EvictableFrom: metav1.NewTime(from)}}
	}
	displaytest.Check(t, "why-guarantees", func(w io.Writer) {
		for _, pod := range []inspect.Pod{
			within(""), within(ledger.ByMinimumRun), within(ledger.ByHolders), within(ledger.ByServices), within(ledger.ByRefusals), within(ledger.ByNodes),
			waiting(ledger.Reclaimed, func(*inspect.Pod) {}),
			waiting(ledger.NoRoom, func(p *inspect.Pod) { p.Outlook.OtherTeamsTurn = true }),
			waiting(ledger.NoRoom, func(p *inspect.Pod) { p.Outlook.CannotBorrow, p.Preemption = true, bare }),
			waiting(ledger.NotPreemptible, func(p *inspect.Pod) { p.Outlook, p.Preemption = nil, bare }),
		} {
			fmt.Fprintf(w, "# %s/%s\n", pod.Reason, pod.Blocked)
			for _, line := range adviceFor(pod) {
				fmt.Fprintln(w, line)
			}
		}
		for _, state := range []*berth.Preemption{bare, {Preemptible: true}, borrowing(time.Now().Add(-time.Minute)), borrowing(time.Date(2100, 1, 2, 3, 4, 5, 0, time.Local))} {
			fmt.Fprintln(w, "# running")
			printPreemption(w, "It", state)
		}
		planned := func(reason ledger.Kind, starting, guaranteed int, state *berth.Preemption) inspect.Pod {
			return inspect.Pod{
				Kind: "Job", Namespace: vision, Name: "sweep", Reason: reason, Message: "...", Preemption: state,
				Planned: &inspect.Planned{Pods: 3, Starting: starting, Guaranteed: guaranteed},
			}
		}
		fmt.Fprintln(w, "# planned")
		printPlanned(w, inspect.List[inspect.Pod]{Items: []inspect.Pod{
			planned(inspect.NotWaiting, 3, 3, bare), planned(ledger.NoRoom, 0, 2, &berth.Preemption{Preemptible: true}), planned(ledger.NotPreemptible, 1, 1, bare),
		}})
	})
}
