package evict

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/replica"
)

// stepsAtOnce is how many writes are sent before an eviction is looked at again.
const stepsAtOnce = 200

// suspensionTime is how long the pods of a suspended owner may take until the first goes. They are evicted one by one after that.
const suspensionTime = 20 * time.Second

// recordTime is how long the eviction of a replica waits at most for the record of replicas, which is usually a second behind.
const recordTime = 20 * time.Second

// A victim is a gang, the pods that one Job gives up, or any other pod.
type victim struct {
	ledger.Workload
	subject subject
	pods    []*price.Pod
	// withoutOwners is set once it must go without any write to its owners, and announced once it has its events.
	withoutOwners, announced bool
}

// victimsOf puts the single pods of each Job together, since a Job that gives up all of its pods can be suspended. That also
// stops the clock of its activeDeadlineSeconds.
func (v *Evictor) victimsOf(tx *engine.Tx, decided ledger.Eviction) (victims []*victim) {
	ofJobs := map[types.UID]*victim{}
	for _, w := range decided.Victims {
		pods := podsOf(tx, w)
		if len(pods) != 1 || w.Gang != "" || !pods[0].IsOfJob() {
			victims = append(victims, &victim{Workload: w, pods: pods})
			continue
		}
		job := pods[0].Controller().UID
		if known := ofJobs[job]; known != nil && known.Namespace == w.Namespace {
			known.Pods, known.pods = append(known.Pods, w.Pods...), append(known.pods, pods...)
			continue
		}
		ofJobs[job] = &victim{Workload: w, pods: pods}
		victims = append(victims, ofJobs[job])
	}
	for _, victim := range victims {
		victim.subject = v.subjectOf(tx, victim.Workload)
	}
	return victims
}

func (v *victim) running(tx *engine.Tx) []*price.Pod {
	return slices.DeleteFunc(slices.Clone(v.pods), func(p *price.Pod) bool { return !tx.Pods.Exists(p) || p.Ended() })
}

// A step is one write. It is either for one pod, or for an owner of a victim.
type step struct {
	pod   ledger.ID
	owned *victim
	send  func(context.Context) error
}

// nextSteps returns the writes that a victim needs now. Each is stored only on the version that was seen, so it is safe to repeat.
func (v *Evictor) nextSteps(tx *engine.Tx, e *Eviction, victim *victim) (steps []step) {
	running := victim.running(tx)
	if len(running) == 0 {
		return nil
	}
	if victim.withoutOwners = victim.withoutOwners || time.Since(e.progressed) > suspensionTime; !victim.withoutOwners {
		// Once the pods are being annotated, a suspension is no longer begun.
		maySuspend := !slices.ContainsFunc(victim.pods, func(p *price.Pod) bool { return p.Evicting })
		writes, suspends := v.tracker.Requeuer.PlanEviction(tx, running, maySuspend, e.decided)
		for _, write := range writes {
			steps = append(steps, step{owned: victim, send: write})
		}
		if suspends || len(steps) > 0 {
			return steps
		}
	}
	// No pod of a gang goes before all are annotated, so that a refusal leaves the gang whole.
	annotated := !slices.ContainsFunc(running, func(p *price.Pod) bool { return !p.Evicting })
	if annotated && time.Since(e.decided) < recordTime && !v.isRecorded(tx, running) {
		return nil
	}
	for _, p := range running {
		id, version := p.Object.ID, p.Object.Version
		switch {
		case annotated:
			steps = append(steps, step{pod: id, send: func(ctx context.Context) error { return v.engine.API.EvictPod(ctx, id, version, false) }})
		case !p.Evicting:
			patch := patchesFor(p.Record).Annotate()
			steps = append(steps, step{pod: id, send: func(ctx context.Context) error { return v.engine.API.PatchPodMetadata(ctx, id, patch) }})
		}
	}
	return steps
}

// isRecorded reports whether the next leader would know to keep no room for the replacements of some annotated pods.
func (v *Evictor) isRecorded(tx *engine.Tx, pods []*price.Pod) bool {
	checked := map[string]bool{"": true}
	for _, p := range pods {
		service, _ := replica.ServiceOf(p.Object.Cost.Owner)
		if !checked[service] && !v.services.IsRecorded(tx, p.Namespace, service) {
			return false
		}
		checked[service] = true
	}
	return true
}

// isRefusal reports whether the API server has turned a write down for a cause that will not pass within moments. A disruption
// budget has the code of a server that is busy, and two budgets over one pod that of a server's error.
func isRefusal(err error) bool {
	var apiError apierrors.APIStatus
	if !errors.As(err, &apiError) || engine.HasChanged(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) {
		return false
	}
	switch status := apiError.Status(); status.Code {
	case http.StatusTooManyRequests:
		return apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) || status.Details == nil || status.Details.RetryAfterSeconds == 0
	case http.StatusUnauthorized, http.StatusRequestTimeout:
		return false
	default:
		return status.Code <= http.StatusInternalServerError
	}
}
