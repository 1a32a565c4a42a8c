package evict

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/replica"
)

// stepsAtOnce is how many writes are sent before an eviction is looked at again.
const stepsAtOnce = 200

// recordTime is how long the eviction of a replica waits at most for the record of replicas, which is usually a second behind.
const recordTime = 20 * time.Second

// A victim is one workload of an eviction.
type victim struct {
	ledger.Workload
	subject subject
	pods    []*price.Pod
	// suspended is set once its owners are to be suspended, and announced once it has its events.
	suspended, announced bool
}

func (v *victim) running(tx *engine.Tx) []*price.Pod {
	return slices.DeleteFunc(slices.Clone(v.pods), func(p *price.Pod) bool { return !tx.Pods.Exists(p) || p.Ended() })
}

// A step is one write, which some pods need in order to go.
type step struct {
	pods []ledger.ID
	send func(context.Context) error
}

// nextSteps returns the writes that a victim needs now. Each is stored only on the version that was seen, so it is safe to repeat.
func (v *Evictor) nextSteps(tx *engine.Tx, victim *victim, began time.Time) (steps []step) {
	running := victim.running(tx)
	if len(running) == 0 {
		return nil
	}
	writes, suspends := v.tracker.Requeuer.PlanEviction(tx, running, victim.Gang != "", began)
	for _, write := range writes {
		steps = append(steps, step{idsOf(running), write})
	}
	victim.suspended = victim.suspended || suspends
	if victim.suspended || len(steps) > 0 {
		return steps
	}
	// No pod of a gang goes before all are annotated, so that a refusal leaves the gang whole.
	annotated := !slices.ContainsFunc(running, func(p *price.Pod) bool { return !p.Evicting })
	if annotated && time.Since(began) < recordTime && !v.isRecorded(tx, running) {
		return nil
	}
	for _, p := range running {
		id, version := p.Object.ID, p.Object.Version
		switch {
		case annotated:
			steps = append(steps, step{[]ledger.ID{id}, func(ctx context.Context) error { return v.engine.API.EvictPod(ctx, id, version, false) }})
		case !p.Evicting:
			patch := evictingPatch(p.Record, true)
			steps = append(steps, step{[]ledger.ID{id}, func(ctx context.Context) error { return v.engine.API.PatchPodMetadata(ctx, id, patch) }})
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
	if !errors.As(err, &apiError) || hasChanged(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) {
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
