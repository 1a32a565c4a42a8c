package replica

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// A Set is what Berth keeps of a StatefulSet.
type Set struct {
	Version ledger.Version
	Desired Desired

	// updateRevision is that of the pods which the StatefulSet makes now from the ordinal firstUpdated on, and
	// currentRevision that of the pods below it. Both are empty while the status is behind the spec.
	updateRevision, currentRevision string
	firstUpdated                    int
	// partitioned is set if firstUpdated is the spec's partition. Otherwise it falls as the rollout goes on.
	partitioned bool
}

// ReadSet reads a StatefulSet.
func ReadSet(s *appsv1.StatefulSet) Set {
	set := Set{Version: charge.Version(s), Desired: unlessDeleted(s, ptr.Deref(s.Spec.Replicas, 1))}
	set.Desired.FirstOrdinal = int(ptr.Deref(s.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	set.Desired.OneByOne = s.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	if s.Status.ObservedGeneration == s.Generation {
		set.updateRevision, set.currentRevision = s.Status.UpdateRevision, s.Status.CurrentRevision
	}
	switch strategy := s.Spec.UpdateStrategy; {
	case strategy.RollingUpdate != nil:
		set.firstUpdated, set.partitioned = set.Desired.FirstOrdinal+int(ptr.Deref(strategy.RollingUpdate.Partition, 0)), true
	case strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType:
		// Kubernetes then keeps as many pods at the current revision as have it, which is one fewer once this one is gone.
		set.firstUpdated = set.Desired.FirstOrdinal + int(s.Status.CurrentReplicas) - 1
	}
	return set
}

// Outdates reports whether the StatefulSet would replace its pod of an ordinal with one of another revision.
func (s Set) Outdates(ordinal, revision string) bool {
	number, err := strconv.Atoi(ordinal)
	switch {
	case err != nil || revision == "" || s.updateRevision == "":
		return false
	case number >= s.firstUpdated:
		return revision != s.updateRevision
	default:
		return revision != s.currentRevision && (s.partitioned || revision != s.updateRevision)
	}
}
