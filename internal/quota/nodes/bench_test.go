package nodes

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/admit"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price/dra"
	"github.com/berth-dev/berth/internal/quota/watch"
)

// BenchmarkJudgingAPod has a pod come that is over the budget of one GPU model. It is released for the others, is bound and goes.
// The larger cluster has as many nodes as Alibaba's trace.
func BenchmarkJudgingAPod(b *testing.B) {
	const label = "nvidia.com/gpu.product"
	gpus := func(n string) corev1.ResourceList {
		return corev1.ResourceList{"nvidia.com/gpu": resource.MustParse(n)}
	}
	for _, nodes := range []int{3, 1523} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) {
			e, err := engine.New(engine.Options{})
			if err != nil {
				b.Fatal(err)
			}
			m := manager.New(e, watch.Clients{})
			defer m.ShutDown()
			s := New(m, dra.New(m, admit.New(m, nil)))
			e.Update(func(tx *engine.Tx) {
				for i := range nodes {
					node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i), Labels: map[string]string{label: fmt.Sprint("model-", i%8)}}}
					node.Status.Allocatable = gpus("8")
					node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("110")
					s.Nodes.Set(tx, types.NamespacedName{Name: node.Name}, ReadNode(node))
				}
				tx.Quotas.SetNamespace(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{aaq.GatingLabel: ""}}})
				quota := &aaq.ApplicationAwareResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "budget"}}
				quota.Spec.Hard, quota.Spec.NodeSelector = gpus("0"), map[string]string{label: "model-0"}
				tx.Quotas.SetQuota(quota)
			})
			e.Start()

			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "pod", UID: "uid", ResourceVersion: "1"}}
			pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: gpus("1")}}}
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: aaq.SchedulingGate}}
			waiting := e.NewRecord(pod)
			pod.ResourceVersion, pod.Spec.SchedulingGates, pod.Spec.NodeName = "2", nil, "node-1"
			bound := e.NewRecord(pod)
			for b.Loop() {
				e.Update(func(tx *engine.Tx) { tx.Pods.Set(waiting) })
				e.Update(func(tx *engine.Tx) {
					if narrowing, _ := tx.Ledger.Release(waiting.Object.ID).Narrowing(); narrowing.Avoids != label+"=model-0" {
						b.Fatalf("the pod is released with %+v", narrowing)
					}
					tx.Pods.Set(bound)
				})
				e.Update(func(tx *engine.Tx) { tx.Pods.Delete(bound) })
			}
		})
	}
}
