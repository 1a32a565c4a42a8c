package gate

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/quota/replica"
)

// A simService is a Deployment, or a StatefulSet if it is named so.
type simService struct {
	metav1.ObjectMeta
	replicas int
	cpus     int64
	rate     string
}

const simStatefulSet, simDeployment = "db", "web"

func (v *simService) kind() replica.Kind {
	if v.Name == simStatefulSet {
		return replica.StatefulSet
	}
	return replica.Deployment
}

func (s *simulation) startService(namespace string) {
	v := &simService{metav1.ObjectMeta{Namespace: namespace, Name: simPick(s, simStatefulSet, simDeployment), UID: s.newUID()}, int(s.between(1, 3)), s.between(1, 2), s.pickRate()}
	if _, taken := s.services.named(namespace, v.Name); !taken {
		s.commit(0, func() { s.services.put(v) })
		s.keepReplicas(v)
	}
}

// podsOf returns those of a service's pods that pass a test.
func (s *simulation) podsOf(v *simService, test func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(s.pods.rows), func(pod *corev1.Pod) bool {
		return pod.Namespace != v.Namespace || pod.Labels["app"] != v.Name || !test(pod)
	})
}

func isActive(pod *corev1.Pod) bool  { return pod.DeletionTimestamp == nil }
func isServing(pod *corev1.Pod) bool { return isActive(pod) && holds(pod) }

// missingPod returns the pod that a service's controller would create next, or nil. A Deployment replaces
// a pod as soon as it is being deleted, and a StatefulSet once it is gone.
func (s *simulation) missingPod(v *simService) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: v.Namespace, Labels: map[string]string{"app": v.Name}}}
	pod.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways, Containers: []corev1.Container{{Name: "main"}}}
	owner := metav1.OwnerReference{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "StatefulSet", Name: v.Name, Controller: new(true)}
	if v.kind() == replica.Deployment {
		hash := fmt.Sprint(v.Generation)
		owner.Kind, owner.Name, pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "ReplicaSet", v.Name+"-"+hash, hash
	}
	pod.OwnerReferences = []metav1.OwnerReference{owner}
	pod = withRate(pod, v.rate)
	if v.kind() == replica.Deployment && len(s.podsOf(v, isActive)) < v.replicas {
		pod.GenerateName = owner.Name + "-"
		return withCPUs(pod, v.cpus)
	}
	for ordinal := range v.replicas {
		pod.Name = fmt.Sprint(v.Name, "-", ordinal)
		if _, taken := s.pods.named(pod.Namespace, pod.Name); !taken && v.kind() == replica.StatefulSet {
			return withCPUs(pod, v.cpus)
		}
	}
	return nil
}

// keepReplicas is a service's controller.
func (s *simulation) keepReplicas(first *simService) {
	again := func() { s.keepReplicas(first) }
	surplus := func() []*corev1.Pod {
		v := s.services.now(first)
		if v.kind() == replica.StatefulSet {
			return s.podsOf(v, func(pod *corev1.Pod) bool { return isActive(pod) && pod.Name >= fmt.Sprint(v.Name, "-", v.replicas) })
		}
		active := s.podsOf(v, isActive)
		return active[min(v.replicas, len(active)):]
	}
	s.when(func() bool { return len(surplus()) > 0 || s.missingPod(s.services.now(first)) != nil }, func() {
		for _, pod := range surplus() {
			s.terminatePod(pod)
		}
		pod := s.missingPod(s.services.now(first))
		if pod == nil {
			again()
			return
		}
		s.createPod(pod, false, func(stored *corev1.Pod) {
			if stored == nil {
				s.after(time.Second, again)
			} else {
				again()
			}
		})
	})
}

func (s *simulation) changeService(earlier *simService, change func(*simService)) {
	changed := *s.services.now(earlier)
	change(&changed)
	s.commit(0, func() { s.services.put(&changed) })
}

// disturbService scales, rolls or drains a service.
func (s *simulation) disturbService() {
	if len(s.services.rows) == 0 {
		return
	}
	if v := simPick(s, s.services.rows...); s.chance(35) {
		s.changeService(v, func(v *simService) { v.replicas = int(s.between(0, 3)) })
	} else {
		s.replaceReplicas(v)
	}
}

// replaceReplicas has a service lose all its pods at once, as in a drain, or one after another, as in a rollout.
func (s *simulation) replaceReplicas(v *simService) {
	old := s.podsOf(v, isServing)
	end := func(pod *corev1.Pod) {
		if now := s.pods.now(pod); now != nil && isActive(now) {
			simPick(s, s.terminatePod, s.terminatePod, s.deletePod)(pod)
		}
	}
	s.changeService(v, func(v *simService) { v.Generation++ }) // this ends an earlier rollout that is stuck
	if s.chance(50) {
		for _, pod := range old {
			end(pod)
		}
		return
	}
	generation := s.services.now(v).Generation
	var roll func(next int)
	roll = func(next int) {
		if next < len(old) && s.services.now(v).Generation == generation {
			end(old[next])
			s.when(func() bool { return len(s.podsOf(v, isServing)) >= len(old) }, func() { roll(next + 1) })
		}
	}
	roll(0)
}

// checkServicesKeepTheirRoom fills the queues of a cluster at rest, and has every replica replaced while the
// leader may change. Each service must then run as many pods as before, unless a quota is overdrawn.
func (s *simulation) checkServicesKeepTheirRoom() {
	for _, namespace := range slices.Repeat(simNamespaces, 6) {
		filler := withCPUs(s.newPod(namespace), 1)
		filler.Name, filler.GenerateName = "", "filler-"
		s.soon(func() { s.createPod(filler, false, func(*corev1.Pod) {}) })
	}
	s.settle()
	if slices.ContainsFunc(s.recount(), simAccount.overdrawn) {
		return
	}
	services, before := slices.Clone(s.services.rows), map[*simService]int{}
	for _, v := range services {
		before[v] = len(s.podsOf(v, isServing))
		s.after(time.Second, func() { s.replaceReplicas(v) })
	}
	changesLeader := s.chance(60)
	if changesLeader {
		s.after(s.milliseconds(simPick(s, 1_100, 8_000)), simPick(s, s.leader.crash, s.leader.resign))
	}
	s.settle()
	for _, v := range services {
		if after := len(s.podsOf(v, isServing)); after < before[v] {
			s.fail("service %s/%s ran %d pods, and after their replacement it runs %d", v.Namespace, v.Name, before[v], after)
		}
		s.reached[gotReplaced] += before[v]
		if changesLeader && before[v] > 0 {
			s.reached[gotTakeOver]++
		}
	}
	s.checkRest()
}

func (a simAccount) overdrawn() bool {
	for i := range a.used {
		if a.used[i] > a.hard[i] {
			return true
		}
	}
	return false
}
