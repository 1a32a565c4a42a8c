package report

import (
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/gang/framework"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/snapshot"
)

// ownersOf returns the objects that get an event when a pod of a workload waits: the top owner, and a Job below that. The
// workload may be nil. An owner whose UID is not known gets none, since kubectl describe would not find it.
func ownersOf(w *snapshot.Workload) (owners []price.Controller) {
	if w == nil {
		return nil
	}
	if w.Owner.UID != "" {
		owners = append(owners, w.Owner)
	}
	if w.Controller.Kind == framework.Job.Name && w.Controller.UID != w.Owner.UID {
		owners = append(owners, w.Controller)
	}
	return owners
}

// ownerEvent returns the event of an owner, given the reason and the cause of its first waiting pod.
func ownerEvent(namespace string, owner price.Controller, reason *ledger.Reason, cause string) wantedEvent {
	if reason.Pods > 0 {
		cause = fmt.Sprintf("%d/%d/%d/%s", reason.Pods, reason.Gang.Present, reason.Gang.Size, cause)
	}
	// A pod's creator writes its owner reference, which may hold anything. A digest of it is always valid as a name.
	return wantedEvent{
		name:        fmt.Sprintf("owner.%.16x", sha256.Sum256([]byte(owner.UID))),
		about:       corev1.ObjectReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: namespace, Name: owner.Name, UID: owner.UID},
		annotations: map[string]string{causeAnnotation: cause, explain.ReasonAnnotation: string(reason.Kind)},
		reason:      reason, suffix: "; its pods wait behind a scheduling gate", forOwner: true,
	}
}
