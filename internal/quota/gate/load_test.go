package gate_test

import (
	"context"
	"encoding/csv"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/berth-dev/berth/internal/testsupport/verify"
)

var podList = flag.String("pod-list", "", "a pod list of Alibaba's cluster-trace-gpu-v2023, for TestTrace")

// TestLimitsHoldUnderLoad sends many sizes of pod through three namespace quotas and one cluster quota.
func TestLimitsHoldUnderLoad(t *testing.T) {
	inBothModes(t, func(w *world) {
		random := rand.New(rand.NewPCG(1, 2))
		load := map[string][]string{}
		for i := range 180 {
			team := fmt.Sprint(i % 3)
			load[team] = append(load[team], fmt.Sprintf("cpu=%d memory=%dGi", 1+random.IntN(4), 1+random.IntN(8)))
		}
		w.runLoad(load, "cpu=8 memory=16Gi", "cpu=15 memory=40Gi", 5*time.Minute)
	})
}

// TestTrace sends a production cluster's pods through a quota for each of its qos classes.
func TestTrace(t *testing.T) {
	if *podList == "" {
		t.Skip("needs -pod-list FILE")
	}
	file, err := os.Open(*podList)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	load := map[string][]string{}
	for _, row := range rows[1:] {
		column := func(name string) string { return row[slices.Index(rows[0], name)] }
		load[column("qos")] = append(load[column("qos")],
			fmt.Sprintf("cpu=%sm memory=%sMi nvidia.com/gpu=%s", column("cpu_milli"), column("memory_mib"), column("num_gpu")))
	}
	aloneInBothModes(t, func(w *world) {
		w.runLoad(load, "cpu=400 memory=1536Gi nvidia.com/gpu=32", "cpu=600 memory=2560Gi nvidia.com/gpu=56", 30*time.Minute)
	})
}

// runLoad submits every team's pods at once and deletes each shortly after its release. A recount
// along the pod watch, which shares no code with Berth, must never find a limit passed.
func (w *world) runLoad(load map[string][]string, teamLimits, sharedLimits string, timeout time.Duration) {
	const everyone = "the cluster quota"
	asQuota := func(limits string) string { return "requests." + strings.Join(strings.Fields(limits), " requests.") }
	label, shared := w.sharedQuota(asQuota(sharedLimits))
	limits := map[string]corev1.ResourceList{everyone: amounts(sharedLimits)}
	var pods []*corev1.Pod
	for _, sizes := range load {
		ns := w.namespace(label)
		w.create(newQuota(ns, "team", asQuota(teamLimits)))
		limits[ns] = amounts(teamLimits)
		for i, size := range sizes {
			pod := newPod(ns, fmt.Sprintf("pod-%05d", i), size)
			pod.Spec.SchedulerName, pod.Spec.Containers[0].Resources.Limits = "none", amounts(size)
			pods = append(pods, pod)
		}
	}
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })

	ctx, cancel := context.WithTimeout(w.Context(), timeout)
	defer cancel()
	writes, ctx := errgroup.WithContext(ctx)
	changes, err := w.WatchPods(ctx, corev1.NamespaceAll)
	w.Must(err)
	defer changes.Stop()
	for batch := range slices.Chunk(pods, len(pods)/16+1) {
		writes.Go(func() error {
			for _, pod := range batch {
				if err := w.Client.Create(ctx, pod); err != nil {
					return err
				}
			}
			return nil
		})
	}

	var (
		holding, waiting = map[types.UID]*corev1.Pod{}, map[types.UID]bool{}
		ran, mostWaiting int
		fullest          = map[string]float64{}
		start            = time.Now()
	)
	watchErr := changes.Until(func(change watch.EventType, pod *corev1.Pod) bool {
		switch {
		case limits[pod.Namespace] == nil:
		case change == watch.Deleted:
			delete(holding, pod.UID)
			ran++
		case len(pod.Spec.SchedulingGates) > 0:
			waiting[pod.UID] = true
			mostWaiting = max(mostWaiting, len(waiting))
		case holding[pod.UID] == nil:
			delete(waiting, pod.UID)
			holding[pod.UID] = pod
			for _, name := range []string{pod.Namespace, everyone} {
				for key, limit := range limits[name] {
					var used int64
					for _, other := range holding {
						if name == everyone || name == other.Namespace {
							used += other.Spec.Containers[0].Resources.Requests.Name(key, "").MilliValue()
						}
					}
					fullest[name] = max(fullest[name], float64(used)/float64(limit.MilliValue()))
				}
			}
			writes.Go(func() error {
				time.Sleep(200 * time.Millisecond)
				return w.Client.Delete(ctx, pod.DeepCopy())
			})
		}
		return ran == len(pods)
	})
	w.Must(writes.Wait())
	w.Must(watchErr)

	w.Logf("%d pods ran in %s, with up to %d waiting; the fullest share of each quota: %v", ran, time.Since(start).Round(time.Second), mostWaiting, fullest)
	for name, share := range fullest {
		if share > 1 {
			w.Errorf("%s reached %.3f of a limit", name, share)
		}
	}
	if fullest[everyone] < 0.8 {
		w.Errorf("the load reached only %.2f of the cluster quota, which proves nothing", fullest[everyone])
	}
	until(w, shared, func(q *clusterQuota) error {
		return verify.Equal("CPU in use", q.Status.Total.Used.Name("requests.cpu", "").IsZero(), true)
	})
}
