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
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/admit"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/manager"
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

// shown has the resources of which an answer tells.
var shown = []schema.GroupVersionResource{
	contract.Pods, contract.Quotas, aaq.SchemeGroupVersion.WithResource("applicationawareappliedclusterresourcequotas"),
}

type reviewer struct {
	env        watch.Env
	snapshots  *snapshot.Source
	maxWaiting *webhook.MaxWaiting
	turns      *turns
}

// Add adds the webhook for QueueReviews to a manager.
func Add(m *manager.Manager, snapshots *snapshot.Source, maxWaiting *webhook.MaxWaiting) {
	r := &reviewer{m.Env, snapshots, maxWaiting, newTurns(maxAtOnce)}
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
	missing, err := missingRight(ctx, r.env.Kube, request.UserInfo, namespace)
	if err != nil {
		return admit.Unavailable(fmt.Errorf("cannot check the caller's rights: %w", err))
	}
	if missing != "" {
		return admission.Denied(missing)
	}

	if !spec.AllNamespaces {
		_ = r.env.Engine.CatchUpOnSpecs(ctx, namespace, catchUpTime) // or else the answer is by the quotas that the leader knows
	}
	var status berth.QueueReviewStatus
	if spec.NewPod == nil {
		status = r.listQueue(namespace, spec)
	} else if status, err = r.judgeNewPod(request.Namespace, spec.NewPod); err != nil {
		return admit.BadRequest(fmt.Errorf("spec.newPod: %w", err))
	}
	return admission.Patched("", jsonpatch.NewOperation("add", "/status", status))
}

// missingRight says which right a user lacks to see the queue of a namespace or, if that is empty, of all.
func missingRight(ctx context.Context, kube kubernetes.Interface, user authenticationv1.UserInfo, namespace string) (string, error) {
	spec := authorizationv1.SubjectAccessReviewSpec{User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{}}
	for name, values := range user.Extra {
		spec.Extra[name] = authorizationv1.ExtraValue(values)
	}
	for _, resource := range shown {
		spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Namespace: namespace, Verb: "list", Group: resource.Group, Version: resource.Version, Resource: resource.Resource,
		}
		review, err := kube.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
		if err != nil {
			return "", err
		}
		if review.Status.Allowed {
			continue
		}
		if namespace == metav1.NamespaceAll {
			return fmt.Sprintf("user %q may not list %s in all namespaces", user.Username, resource.GroupResource()), nil
		}
		return fmt.Sprintf("user %q may not list %s in namespace %s", user.Username, resource.GroupResource(), namespace), nil
	}
	return "", nil
}
