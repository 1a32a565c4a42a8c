package replica

import (
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-dev/berth/internal/charge"
	"github.com/berth-dev/berth/internal/ledger"
)

// A Set is what Berth keeps of a StatefulSet.
type Set struct {
	Version ledger.Version
	Desired int

	// revision is that of the pods which the StatefulSet makes now from firstUpdated on, and earlierRevision
	// that of the pods below it. Both are empty while the status is behind the spec.
	revision, earlierRevision string
	firstUpdated              int
}

// ReadSet reads a StatefulSet.
func ReadSet(s *appsv1.StatefulSet) Set {
	set := Set{Version: charge.Version(s), Desired: unlessDeleted(s, ptr.Deref(s.Spec.Replicas, 1))}
	if s.Status.ObservedGeneration == s.Generation {
		set.revision, set.earlierRevision = s.Status.UpdateRevision, s.Status.CurrentRevision
	}
	if update := s.Spec.UpdateStrategy.RollingUpdate; update != nil {
		set.firstUpdated = int(ptr.Deref(s.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start + ptr.Deref(update.Partition, 0))
	}
	return set
}

// Outdates reports whether the StatefulSet would make a pod of this name from another revision than it has.
func (s Set) Outdates(podName, podRevision string) bool {
	ordinal, err := strconv.Atoi(podName[strings.LastIndex(podName, "-")+1:])
	wanted := s.revision
	if ordinal < s.firstUpdated {
		wanted = s.earlierRevision
	}
	return err == nil && wanted != "" && podRevision != "" && podRevision != wanted
}
