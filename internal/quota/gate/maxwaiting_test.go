package gate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
)

// An API server would take minutes to store this many pods. TestWaitingPodsAreBounded has one, and a lower limit.
func TestTheDefaultLimitOnWaitingPods(t *testing.T) {
	g, err := newTestGate(Options{}, engine.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer g.manager.ShutDown()
	namespace := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{aaq.GatingLabel: ""}}}
	quota := &aaq.ApplicationAwareResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "team"}}
	quota.Spec.Hard = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
	g.engine.Update(func(tx *engine.Tx) {
		tx.Quotas.SetNamespace(namespace)
		tx.Quotas.SetQuota(quota)
	})
	newPod := func(i int) *corev1.Pod {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: fmt.Sprint(i), UID: types.UID(fmt.Sprint(i)), ResourceVersion: fmt.Sprint(i + 1)}}
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: aaq.SchedulingGate}}
		if i%2 == 1 {
			pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: "example.com/other"})
		}
		return pod
	}

	waiting := 0
	for _, step := range []struct {
		waiting          int
		checked, refused bool
	}{{19_999, false, false}, {24_999, true, false}, {25_000, true, true}, {15_000, true, false}, {14_999, false, false}} {
		for ; waiting < step.waiting; waiting++ {
			g.engine.Update(func(tx *engine.Tx) { tx.Pods.Set(g.engine.NewRecord(newPod(waiting))) })
		}
		for ; waiting > step.waiting; waiting-- {
			g.engine.Update(func(tx *engine.Tx) { tx.Pods.Delete(g.engine.NewRecord(newPod(waiting - 1))) })
		}
		response := g.Admit(t.Context(), contract.PathWaiting, simReview{resource: contract.Pods, object: newPod(waiting)}.request())
		refused := strings.Contains(response.Result.Message, "25000 do, and at most 25000 may, by default")
		var checked bool
		g.engine.View(func(tx *engine.Tx) { checked = slices.Contains(tx.Rules().NearMaxWaiting, "team") })
		if checked != step.checked || refused != step.refused || response.Allowed == refused {
			t.Errorf("with %d waiting, creates are checked: %t, and the answer is %v", waiting, checked, response.Result)
		}
	}
}
