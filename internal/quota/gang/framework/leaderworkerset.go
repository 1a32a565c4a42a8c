package framework

import (
	"cmp"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const (
	lwsNameLabel        = "leaderworkerset.sigs.k8s.io/name"
	lwsGroupIndexLabel  = "leaderworkerset.sigs.k8s.io/group-index"
	lwsWorkerIndexLabel = "leaderworkerset.sigs.k8s.io/worker-index"
	lwsSizeAnnotation   = "leaderworkerset.sigs.k8s.io/size"
)

// LeaderWorkerSet is the kind of LeaderWorkerSets. Each of an object's groups is a gang.
var LeaderWorkerSet = &Kind{
	Name: "LeaderWorkerSet", Resource: resourceOf("leaderworkerset.x-k8s.io", "v1", "leaderworkersets"),
	Read: reader(readLeaderWorkerSet),
}

func leaderWorkerSetMember(pod *corev1.Pod) *Member {
	name, index := pod.Labels[lwsNameLabel], pod.Labels[lwsGroupIndexLabel]
	// A group that was made with a size of one gets no workers, whatever size its object has now.
	if name == "" || index == "" || pod.Annotations[lwsSizeAnnotation] == "1" {
		return nil
	}
	role := "worker"
	if pod.Labels[lwsWorkerIndexLabel] == "0" {
		role = "leader"
	}
	return &Member{Object: Ref{Kind: LeaderWorkerSet, Name: name}, Index: index, Role: role}
}

type leaderWorkerSet struct {
	Spec struct {
		Replicas *int64 `json:"replicas"`
		Group    struct {
			Size   *int64                  `json:"size"`
			Leader *corev1.PodTemplateSpec `json:"leaderTemplate"`
			Worker corev1.PodTemplateSpec  `json:"workerTemplate"`
		} `json:"leaderWorkerTemplate"`
	} `json:"spec"`
}

// readLeaderWorkerSet never has a gang wait for its workers. Under LeaderReady or an exclusive topology they are made only
// after the leader's release. By default they are made at once, but a group that a rolling update has not reached keeps
// the size of its own revision, and would wait for ever for the workers of a larger one. Member.Size cannot solve that,
// because a leader's pod does not tell its startup policy.
func readLeaderWorkerSet(set *leaderWorkerSet) Spec {
	group := &set.Spec.Group
	// The number of groups is no gang's size, so MaxSize does not bound it.
	groups := int(min(max(ptr.Deref(set.Spec.Replicas, 1), 0), math.MaxInt32))
	return Spec{
		Roles: rolesOf(
			podSet{name: "leader", min: 1, template: cmp.Or(group.Leader, &group.Worker)},
			podSet{name: "worker", min: countOr(group.Size, 1) - 1, later: true, template: &group.Worker},
		),
		Indexes:  groups,
		Finished: groups == 0,
	}
}
