package controller

import (
	"context"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/operator"
)

// healthInterval is how often a leader looks for what keeps it from releasing pods. It is also how long a
// new one may count before that is reported.
const healthInterval = 10 * time.Second

// prerequisites are what a leader lists on every cluster before it releases a pod.
var prerequisites = []schema.GroupVersionResource{
	aaq.SchemeGroupVersion.WithResource("aaqs"),
	aaq.SchemeGroupVersion.WithResource("applicationawareresourcequotas"),
	aaq.SchemeGroupVersion.WithResource("applicationawareclusterresourcequotas"),
	aaq.SchemeGroupVersion.WithResource("aaqjobqueueconfigs"),
	corev1.SchemeGroupVersion.WithResource("namespaces"),
	corev1.SchemeGroupVersion.WithResource("nodes"),
	corev1.SchemeGroupVersion.WithResource("resourcequotas"),
	appsv1.SchemeGroupVersion.WithResource("daemonsets"),
	appsv1.SchemeGroupVersion.WithResource("deployments"),
	appsv1.SchemeGroupVersion.WithResource("statefulsets"),
}

// obstacles has the findings of a leader's last look at itself. Each is empty if nothing is wrong.
type obstacles struct {
	mu sync.Mutex
	// toCounting matters only until everything is counted, and toReleasing all the time.
	toCounting, toReleasing string
}

func (o *obstacles) set(toCounting, toReleasing string) (changed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	changed = toCounting != o.toCounting || toReleasing != o.toReleasing
	o.toCounting, o.toReleasing = toCounting, toReleasing
	return changed
}

// health returns how this replica does as the leader.
func (r *replica) health() (h operator.Health) {
	o := r.active.Load()
	h.Counted = o != nil
	if h.Counted {
		h.SidecarOutage = o.gate.Snapshots.Sidecars().Outage
	}
	r.obstacles.mu.Lock()
	defer r.obstacles.mu.Unlock()
	h.Obstacle = r.obstacles.toReleasing
	if h.Obstacle == "" && !h.Counted {
		h.Obstacle = r.obstacles.toCounting
	}
	return h
}

// watchHealth keeps the obstacles up to date until the context ends. The leader is to wait for its
// predecessor's writes for the given time before it counts.
func (r *replica) watchHealth(ctx context.Context, pause time.Duration) {
	defer r.obstacles.set("", "")
	overdue := time.Now().Add(pause + healthInterval)
	_ = wait.PollUntilContextCancel(ctx, healthInterval, false, func(ctx context.Context) (bool, error) { // it ends only with the context
		look, cancel := context.WithTimeout(ctx, healthInterval)
		defer cancel()
		toCounting, toReleasing := "", r.missingRight(look)
		if r.active.Load() == nil && !time.Now().Before(overdue) {
			toCounting = r.whyNotCounted(look)
		}
		changed := ctx.Err() == nil && r.obstacles.set(toCounting, toReleasing)
		if obstacle := r.health().Obstacle; changed && obstacle != "" {
			klog.ErrorS(nil, "No pod is released", "because", obstacle)
		}
		return false, nil
	})
}

// missingRight names a right that releases need and that the API server denies. A review that fails shows nothing.
func (r *replica) missingRight(ctx context.Context) string {
	for _, right := range install.RightsToRelease {
		review, err := r.kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
			&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}, metav1.CreateOptions{})
		if err == nil && !review.Status.Allowed {
			return fmt.Sprintf("the leader may not %s %s; install Berth again to put back its roles", right.Verb, right.Resource)
		}
	}
	return ""
}

func (r *replica) whyNotCounted(ctx context.Context) string {
	for _, resource := range prerequisites {
		_, err := r.metadata.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
		if apierrors.IsNotFound(err) {
			return fmt.Sprintf("the CRD %s is missing; apply Berth's CRDs again, as berth install does", resource.GroupResource())
		}
		if err != nil {
			return fmt.Sprintf("the leader cannot list %s: %v", resource.GroupResource(), err)
		}
	}
	return "the leader has not counted everything yet; if this lasts, its log says why"
}
