package ledger_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// freePods is how many more pods each kind of node could take. A kind is the value of the label k.
type freePods map[string]int

func (free freePods) Releasing(ledger.Shape, ledger.Narrowing, int) {}

func (free freePods) FindRoom(query ledger.RoomQuery) (ledger.Narrowing, ledger.RoomAnswer) {
	pods, room := 0, 0
	for _, shape := range query.Shapes {
		pods += shape.Pods
	}
	for _, kind := range slices.Sorted(maps.Keys(free)) {
		label := ledger.NodeLabels("k=" + kind)
		if query.Avoids.Overlaps(label) || !strings.Contains(query.Shapes[0].Kinds, string(label)) {
			continue
		}
		if room += free[kind]; query.OneKindOf != "" && free[kind] >= pods {
			return ledger.Narrowing{Avoids: query.OneKindOf.Without(label), Requires: label}, ledger.RoomFound
		}
	}
	if room < pods {
		return ledger.Narrowing{}, ledger.RoomLacking
	}
	return ledger.Narrowing{Avoids: query.Avoids}, ledger.RoomFound
}

var nodeKinds = []string{"h100", "a100", "other"}

// onKinds returns the cost of a pod that may go to some kinds of node, or is on one.
func onKinds(cost ledger.Cost, waiting bool, kinds ...string) ledger.Cost {
	shape := &ledger.Shape{Pods: 1}
	for _, kind := range nodeKinds {
		if slices.Contains(kinds, kind) {
			shape.Kinds += "k=" + kind + "\n"
		} else {
			cost.Scope.Avoids = cost.Scope.Avoids.Union(ledger.NodeLabels("k=" + kind))
		}
	}
	if waiting {
		cost.Shape = shape
	}
	return cost
}

// TestQuotasOnNodesUnderRandomWork has guarantees, gangs and every order. It fails if a limit is passed, if a pod is narrowed
// to no node, and by its time limit if a decision does not end.
func TestQuotasOnNodesUnderRandomWork(t *testing.T) {
	narrowed, evicted := 0, 0
	for seed := range uint64(400) {
		random, l, free := rand.New(rand.NewPCG(seed, 0)), ledger.New(), freePods{}
		l.SetNodes(free)
		gpus := func(least, most int) ledger.Amounts {
			return ledger.Amounts{"gpu": ledger.Units(uint64(least + random.IntN(most-least+1)))}
		}
		var quotas []ledger.Quota
		for _, name := range []string{"h100", "a100", "all"} {
			for _, namespace := range []string{"", "a", "b"} {
				q := ledger.Quota{ID: ledger.QuotaID{Namespace: namespace, Name: name}, Hard: gpus(1, 8), IsDevice: isGPU, ReserveAfter: 20, MinimumRun: 10}
				if q.Order = []ledger.Order{ledger.Fair, ledger.Fair, ledger.Strict, ledger.BestEffort}[random.IntN(4)]; name != "all" {
					q.Nodes = ledger.NodeLabels("k=" + name)
				}
				if namespace != "" && random.IntN(2) == 0 {
					q.Guaranteed, q.Hard = gpus(1, 3), gpus(3, 8)
				}
				if random.IntN(4) > 0 {
					quotas = append(quotas, q)
					l.SetQuota(q)
				}
			}
		}
		l.SetNamespace("a", true, []string{"h100", "a100", "all"})
		l.SetNamespace("b", true, []string{"h100", "a100", "all"})

		pods, kindsOf, revision, now := map[string]ledger.Object{}, map[string][]string{}, uint64(0), int64(1)
		observe := func(pod ledger.Object) {
			revision++
			pod.Version, pods[pod.ID.Name] = ledger.Version{UID: pod.ID.Name, Revision: revision}, pod
			l.Observe(pod)
		}
		forget := func(id ledger.ID) {
			delete(pods, id.Name)
			l.Forget(id)
		}
		for step := range 60 {
			switch n := random.IntN(10); {
			case n < 5:
				namespace, size, kinds := []string{"a", "b"}[random.IntN(2)], []int{1, 1, 2, 3}[random.IntN(4)], nodeKinds[random.IntN(2):][:1+random.IntN(2)]
				cost := onKinds(ledger.Cost{Scope: ledger.Scope{Pod: true, Preemptible: random.IntN(4) > 0}, Price: ledger.NewPrice(gpus(1, 2))}, true, kinds...)
				var member *ledger.Member
				if size > 1 {
					member = &ledger.Member{Gang: fmt.Sprint("gang-", step)}
					l.SetGang(namespace, member.Gang, ledger.Gang{Roles: []ledger.Role{{Min: size, Cost: cost}}, KeepFor: 30, MaySplit: random.IntN(4) == 0})
				}
				for i := range size {
					id := ledger.ID{Resource: "pods", Namespace: namespace, Name: fmt.Sprint(step, "-", i)}
					kindsOf[id.Name] = kinds
					observe(ledger.Object{ID: id, Cost: cost, Waiting: true, Created: now, Member: member})
				}
			case n < 7 && len(pods) > 0:
				forget(pods[slices.Sorted(maps.Keys(pods))[random.IntN(len(pods))]].ID)
			default:
				now += int64(random.IntN(25))
				l.SetTime(now)
				free[nodeKinds[random.IntN(3)]] = random.IntN(4)
				l.NodesChanged()
			}
			for _, room := range l.Decide() {
				narrowing, _ := room.Narrowing()
				left := slices.DeleteFunc(slices.Clone(kindsOf[room.ID.Name]), func(kind string) bool { return !narrowing.Allows(ledger.NodeLabels("k=" + kind)) })
				if len(left) == 0 {
					t.Fatalf("seed %d: %s is narrowed to no node by %+v", seed, room.ID.Name, narrowing)
				} else if len(left) < len(kindsOf[room.ID.Name]) {
					narrowed++
				}
				pod := pods[room.ID.Name]
				pod.Cost.Shape, pod.Cost.Scope.Avoids = nil, ""
				pod.Waiting, pod.Started, pod.Cost = false, now, onKinds(pod.Cost, false, left[random.IntN(len(left))])
				observe(pod)
			}
			for _, q := range quotas {
				var used ledger.Amount
				for _, pod := range pods {
					if !pod.Waiting && (q.ID.IsCluster() || q.ID.Namespace == pod.ID.Namespace) && !pod.Cost.Scope.Avoids.Overlaps(q.Nodes) {
						used = used.Plus(pod.Cost.Price.Of("gpu"))
					}
				}
				if used.Exceeds(q.Hard["gpu"]) {
					t.Fatalf("seed %d, step %d: quota %v has %s GPUs in use, past its limit of %s", seed, step, q.ID, used, q.Hard["gpu"])
				}
			}
			for _, eviction := range l.TakeEvictions() {
				for _, victim := range eviction.Victims {
					evicted++
					for _, id := range victim.Pods {
						forget(id)
					}
				}
			}
		}
	}
	if narrowed == 0 || evicted == 0 {
		t.Errorf("%d pods were narrowed, and %d workloads evicted", narrowed, evicted)
	}
}
