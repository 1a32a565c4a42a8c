package engine_test

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/inflight"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

func TestALeaderThatRetiresWhileItCountsReleasesNothing(t *testing.T) {
	for _, retires := range []bool{false, true} {
		e, decided := newEngine(t), false
		e.AddHandlers(engine.Handlers{Decided: func(*engine.Tx, ledger.Hold) { decided = true }})
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "pod", UID: "pod", ResourceVersion: "1"}}
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: aaq.SchedulingGate}}
		e.Update(func(tx *engine.Tx) {
			tx.Quotas.SetNamespace(teamNamespace("team", "red"))
			tx.Pods.Set(e.NewRecord(pod))
		})
		if retires {
			e.Retire(t.Context())
		}
		e.Start()
		if decided == retires {
			t.Errorf("the leader retires: %t, and decides to release the pod: %t", retires, decided)
		}
	}
}

func TestAWriteIsHandedOverAfterASecondWatchOfItsResourceHasEnded(t *testing.T) {
	e := newEngine(t)
	e.Update(func(tx *engine.Tx) {
		tx.Writes.AddWatch(contract.Namespaces.Resource)
		tx.Writes.RemoveWatch(contract.Namespaces.Resource)
		tx.SpecWrites.Expect(contract.Namespaces, teamNamespace("team", "red"), inflight.Needs{})
	})
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if left := e.Retire(ended); len(left) != 1 || left[0].Name != "team" {
		t.Errorf("the next leader is told of %v, want the write to namespace team", left)
	}
}

func TestAnInheritedBindingIsInFlightUntilItsPodHasANode(t *testing.T) {
	e := newEngine(t)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "pod", UID: "pod"}}
	e.Update(func(tx *engine.Tx) {
		tx.HandOver.Inherit([]contract.InFlightWrite{{
			Resource: metav1.GroupVersionResource(contract.Pods), Entry: contract.Pods.Resource, Namespace: "team", Name: "pod", UID: "pod", Revision: 1,
			Within: metav1.Duration{Duration: time.Hour}, Binding: true,
		}})
		tx.Quotas.SetNamespace(teamNamespace("team", "red"))
		for _, step := range []struct{ version, node string }{{"2", ""}, {"3", ""}, {"4", "node"}} {
			pod.ResourceVersion, pod.Spec.NodeName = step.version, step.node
			tx.Pods.Set(e.NewRecord(pod))
			if inFlight := tx.Writes.HasInherited(); inFlight != (step.node == "") {
				t.Errorf("at version %s, with the node %q, the binding is in flight: %t", step.version, step.node, inFlight)
			}
		}
	})
}
