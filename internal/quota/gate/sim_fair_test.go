package gate

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// simLongestRun is how long a pod of the stream runs at most.
const simLongestRun = 15 * time.Second

// checkLargeWorkloadRuns empties a cluster whose quotas are all fair, and fills it with a stream of small pods that does
// not end. A gang that needs nearly all of a limit must still be released.
func (s *simulation) checkLargeWorkloadRuns() {
	s.removeAllWork()
	if s.failure != "" {
		return
	}
	namespace, cpus := simPick(s, simNamespaces...), int64(math.MaxInt64)
	for _, a := range s.recount() {
		if slices.Contains(a.members, namespace) {
			cpus = min(cpus, a.hard[0])
		}
	}
	large := &simGang{kind: simPick(s, simJob, simSpark, simBarePods), namespace: namespace, size: 2, pods: 2, cpus: cpus / 2}
	s.upsets = 0
	over := func() bool { return large.begun || s.failure != "" }
	for _, name := range simNamespaces {
		s.soon(func() { s.streamSmallPods(name, large, over) })
	}

	// It waits until it is due, and then in each of its two quotas for an earlier pod to start and for the last to end.
	const longestWait = simReserveAfter + 4*simLongestRun
	s.after(time.Second, func() { s.startGang(large) })
	s.after(time.Second+longestWait, func() {
		if !large.releasedWhole {
			s.fail("%s starves under a stream of small pods", large)
		}
	})
	s.after(2*time.Second+simReserveAfter, func() {
		accounts := s.recount()
		if shared := accounts[len(accounts)-1]; slices.Contains(shared.members, namespace) && !over() && !shared.hasRoom(s.askOfGang(large)) {
			s.reached[gotLargeInCluster]++
		}
	})
	s.settleGangs()
	s.reached[gotLargeRun]++
}

func (s *simulation) removeAllWork() {
	for _, g := range s.gangs {
		s.deleteGang(g, false)
	}
	for _, v := range slices.Clone(s.services.rows) {
		s.changeService(v, func(v *simService) { v.replicas = 0 })
	}
	for _, pod := range slices.Clone(s.pods.rows) {
		if len(pod.OwnerReferences) == 0 || !isLive(pod) {
			s.deletePod(pod)
		}
	}
	s.settleGangs()
}

// streamSmallPods submits another pod whenever its last one has been released.
func (s *simulation) streamSmallPods(namespace string, large *simGang, over func() bool) {
	pod := withCPUs(s.newPod(namespace), 1)
	pod.Name, pod.GenerateName, pod.Spec.Priority, pod.Spec.RestartPolicy = "", "small-", nil, corev1.RestartPolicyNever
	s.createPod(pod, false, func(stored *corev1.Pod) {
		s.when(func() bool { return stored == nil || holds(s.pods.now(stored)) }, func() {
			if stored != nil {
				s.after(simLongestRun-s.milliseconds(8_000), func() { s.deletePod(stored) })
			}
			if over() {
				return
			}
			if stored != nil && large.name != "" && stored.CreationTimestamp.Unix() > large.created.Unix() {
				s.reached[gotPassed]++
			}
			s.streamSmallPods(namespace, large, over)
		})
	})
}
