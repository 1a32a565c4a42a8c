package operator

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
)

// facts is what the status of an AAQ object is made from.
type facts struct {
	// version is the leader's.
	version string
	// deployment is nil if there is none.
	deployment *appsv1.Deployment
	mistake    error
	health     Health
	// superseded names the object in force, if this is another.
	superseded string
}

// A verdict is a phase with its conditions.
type verdict struct {
	phase                            aaq.AAQPhase
	available, progressing, degraded bool
	reason, message                  string
}

func (f facts) status(object *aaq.AAQ, now metav1.Time) aaq.AAQStatus {
	old := object.Status
	status := aaq.AAQStatus{OperatorVersion: f.version, TargetVersion: f.version, ObservedVersion: old.ObservedVersion}
	progress, complete := "the controller runs outside the cluster", true
	if d := f.deployment; d != nil {
		progress, complete = install.Rollout(d)
		if !complete {
			status.TargetVersion = cmp.Or(install.WorkloadOf(d).Version, f.version)
		}
	}
	if complete && f.superseded == "" {
		status.ObservedVersion = f.version
	}

	var v verdict
	switch {
	case f.superseded != "":
		v = verdict{aaq.PhaseError, false, false, true, aaq.ReasonConfigError, fmt.Sprintf("A cluster has one AAQ object, and that is %q. Delete this one.", f.superseded)}
	case object.DeletionTimestamp != nil:
		v = verdict{aaq.PhaseDeleting, true, true, false, aaq.ReasonDeleteStarted, "Once this object is gone, the default settings apply. The quotas stay."}
	case f.health.Obstacle != "":
		v = verdict{aaq.PhaseError, false, false, true, aaq.ReasonCannotRelease, "no pod is released, because " + f.health.Obstacle}
	case f.mistake != nil:
		v = verdict{aaq.PhaseError, true, false, true, aaq.ReasonConfigError, f.mistake.Error()}
	case complete && f.health.SidecarOutage != "":
		v = verdict{aaq.PhaseDeployed, true, false, true, aaq.ReasonSidecarsDown, "new pods under a quota wait, because " + f.health.SidecarOutage}
	case complete:
		v = verdict{aaq.PhaseDeployed, true, false, false, aaq.ReasonDeployCompleted, progress}
	case status.ObservedVersion == "":
		v = verdict{aaq.PhaseDeploying, false, true, false, aaq.ReasonDeployStarted, progress}
	case status.ObservedVersion != status.TargetVersion:
		v = verdict{aaq.PhaseUpgrading, true, true, true, aaq.ReasonUpgradeStarted, progress}
	default:
		v = f.unsettled(progress)
	}

	for _, c := range []struct {
		name  string
		holds bool
	}{{aaq.ConditionAvailable, v.available}, {aaq.ConditionProgressing, v.progressing}, {aaq.ConditionDegraded, v.degraded}} {
		condition := aaq.AAQCondition{Type: c.name, Status: corev1.ConditionFalse, Reason: v.reason, Message: v.message, LastHeartbeatTime: now, LastTransitionTime: now}
		if c.holds {
			condition.Status = corev1.ConditionTrue
		}
		if i := slices.IndexFunc(old.Conditions, func(o aaq.AAQCondition) bool { return o.Type == c.name && o.Status == condition.Status }); i >= 0 {
			if before := old.Conditions[i]; before.Reason == v.reason && before.Message == v.message {
				condition = before
			} else {
				condition.LastTransitionTime = before.LastTransitionTime
			}
		}
		status.Conditions = append(status.Conditions, condition)
	}
	status.Phase = v.phase
	return status
}

// unsettled judges a Deployment of the right version that is rolling out new settings, or lacks a replica.
func (f facts) unsettled(progress string) verdict {
	d := f.deployment
	if d.Status.AvailableReplicas < *d.Spec.Replicas || install.RolloutTrouble(d) != "" {
		return verdict{aaq.PhaseDeployed, true, rolling(d), true, aaq.ReasonReplicasUnready, progress}
	}
	return verdict{aaq.PhaseDeployed, true, true, false, aaq.ReasonDeployStarted, progress}
}
