package gate

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
)

// simFails is the label of a pod whose create passes Berth and then fails.
const simFails = "fails"

// failCreates has creates of one shape fail in a namespace, at one of several rates.
func (s *simulation) failCreates(namespace string) {
	s.failCreatesOf(s.newPod(namespace), simPick(s, 5*time.Second, 40*time.Second))
}

func (s *simulation) failCreatesOf(pod *corev1.Pod, duration time.Duration) {
	pod.Labels = map[string]string{simFails: "true"}
	if s.chance(50) {
		pod.Spec.NodeName = "node"
	}
	interval := simPick(s, 2_300*time.Millisecond, 4_100*time.Millisecond, 9_700*time.Millisecond)
	for at := time.Duration(0); at < duration; at += interval {
		s.after(at, func() { s.createPod(pod, false, func(*corev1.Pod) {}) })
	}
}

// checkFailingWritesStarveNobody has creates keep failing in one namespace of a cluster at rest. A pod that
// asks in the other for all that is free must be released within one lapse.
func (s *simulation) checkFailingWritesStarveNobody() {
	const failing, neighbour = "a", "b"
	for _, pod := range slices.Clone(s.pods.rows) {
		if pod.GenerateName == "filler-" {
			s.deletePod(pod)
		}
	}
	s.settle()
	free := int64(math.MaxInt64)
	accounts := slices.DeleteFunc(s.recount(), func(a simAccount) bool { return !slices.Contains(a.members, neighbour) })
	for _, a := range accounts {
		if a.order == aaq.OrderStrict || !a.hasRoom(simUse{1, 1}) {
			return
		}
		free = min(free, a.hard[0]-a.used[0])
	}
	if free <= 0 || s.failure != "" {
		return
	}
	s.failCreatesOf(withCPUs(s.newPod(failing), 1), 2*contract.DefaultWriteTimeout)
	pod := withCPUs(s.newPod(neighbour), free)
	pod.Name, pod.GenerateName = "neighbour", ""
	s.after(s.milliseconds(20_000), func() {
		s.createPod(pod, false, func(stored *corev1.Pod) {
			s.after(time.Second, func() {
				if isGated(s.pods.now(stored)) {
					s.reached[gotOutwaited]++
				}
			})
			// The model looks at the gate's queues only at its steps, and so needs some near the end.
			for at := time.Duration(0); at < contract.DefaultWriteTimeout+time.Second; at += 500 * time.Millisecond {
				s.after(at, func() {})
			}
			s.after(contract.DefaultWriteTimeout+time.Second, func() {
				if isGated(s.pods.now(stored)) {
					s.fail("%s still waits, one lapse after it was created", simLabel{stored})
				}
			})
		})
	})
	s.settle()
	s.checkRest()
}
