// Package review answers QueueReviews, through which the command line asks the leader what waits and why.
//
// A review is a dry-run create that a mutating webhook fills in. So it travels through the API server with the caller's
// own identity, and needs neither a port of its own nor an aggregated API, whose outage would break discovery.
package review

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/admit"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/nodes"
	"github.com/berth-dev/berth/internal/quota/snapshot"
	"github.com/berth-dev/berth/internal/quota/watch"
	"github.com/berth-dev/berth/internal/quota/webhook"
)

const (
	// maxAtOnce bounds how much of the leader's time reviews can take. One user has at most one of these turns.
	maxAtOnce = 2
	// catchUpTime is how long a review waits for a quota that has just been written.
	catchUpTime = time.Second
)

type reviewer struct {
	env        watch.Env
	snapshots  *snapshot.Source
	maxWaiting *webhook.MaxWaiting
	nodes      *nodes.Source
	turns      *turns
}

// Add adds the webhook for QueueReviews to a manager.
func Add(m *manager.Manager, snapshots *snapshot.Source, maxWaiting *webhook.MaxWaiting, cluster *nodes.Source) {
	r := &reviewer{m.Env, snapshots, maxWaiting, cluster, newTurns(maxAtOnce)}
	m.AddWebhook(contract.PathReview, r.answer)
}

func (r *reviewer) answer(ctx context.Context, request admission.Request) admission.Response {
	if !admit.IsDryRun(request) {
		return admission.Denied(contract.ReviewNotStored)
	}
	// The status is not read: a mutating webhook gets an object before the API server has checked it.
	var question struct {
		Spec berth.QueueReviewSpec `json:"spec"`
	}
	if err := admit.Decode(request.Object.Raw, &question); err != nil {
		return admit.BadRequest(err)
	}
	spec, namespace := question.Spec, request.Namespace
	if spec.AllNamespaces {
		namespace = metav1.NamespaceAll
	}

	ctx, cancel := context.WithTimeout(ctx, engine.Patience)
	defer cancel()
	done, err := r.turns.take(ctx, request.UserInfo.Username)
	if err != nil {
		return admit.Unavailable(errors.New("too many QueueReviews are being answered; try again"))
	}
	defer done()
	asker := caller{request.UserInfo, namespace}
	missing, err := r.missingRight(ctx, asker)
	if err != nil {
		return admit.Unavailable(err)
	}
	if missing != "" {
		return admission.Denied(missing)
	}

	if !spec.AllNamespaces {
		_ = r.env.Engine.CatchUpOnSpecs(ctx, namespace, catchUpTime) // or else the answer is by the quotas that the leader knows
	}
	var status berth.QueueReviewStatus
	switch {
	case spec.NewPod != nil:
		status, err = r.judgeNewPods(request.Namespace, spec.NewPod, spec.NewGang)
		if err != nil {
			return admit.BadRequest(fmt.Errorf("spec.newPod: %w", err))
		}
	case spec.Holders != nil:
		status.Holders, err = r.listHolders(ctx, asker, *spec.Holders)
	default:
		status = r.listQueue(namespace, spec)
		if spec.PodName != "" {
			status.Preemption = r.preemptionOf(namespace, spec.PodName)
			status.Outlook, err = r.outlookOf(ctx, asker, spec.PodName)
		}
	}
	switch {
	case errors.Is(err, errNoSuchQuota):
		return admit.BadRequest(err)
	case err != nil:
		return admit.Unavailable(err)
	}
	return admission.Patched("", jsonpatch.NewOperation("add", "/status", status))
}
