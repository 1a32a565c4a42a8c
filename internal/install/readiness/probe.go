// Package readiness says what keeps Berth's controller, its admission and its node agent from being ready. It changes nothing.
// Each of its checks returns nil once its part is ready, so an install can wait for it and a check can report it.
package readiness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/lookup"
)

// An API server takes up admission objects some time after they are stored, so the only proof is to try
// them. Each probe is a dry run of a write that is not valid.

// The errors of Gating that do not show that anything is wrong. The second wraps the first.
var (
	ErrInconclusive     = errors.New("cannot tell whether Berth gates new pods")
	ErrNoGatedNamespace = fmt.Errorf("%w: no namespace is gated", ErrInconclusive)
)

// Leader returns nil if the API server reaches a leader that has counted everything.
func Leader(ctx context.Context, c client.Client) error {
	quota := &aaq.ApplicationAwareResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: "berth-probe"}}
	quota.Spec.Hard = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("-1")}
	switch err := c.Create(ctx, quota, client.DryRunAll); {
	case err == nil,
		apierrors.IsForbidden(err) && strings.Contains(err.Error(), "admission webhook") && !strings.Contains(err.Error(), ".berth.dev"):
		return errors.New("the API server does not call Berth's webhooks")
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "spec.hard[pods]"):
		return nil
	default:
		return err
	}
}

// Gating returns nil if Berth has the last word on a new pod's gate. The pod has the gate twice, which
// only Berth mends, so this holds while AAQ gates too.
func Gating(ctx context.Context, c client.Client) error {
	settings, err := lookup.Settings(ctx, c)
	if err != nil {
		return err
	}
	var namespaces corev1.NamespaceList
	if err := c.List(ctx, &namespaces); err != nil {
		return err
	}
	gated := slices.DeleteFunc(namespaces.Items, func(n corev1.Namespace) bool {
		return !settings.Gated(&n) || n.DeletionTimestamp != nil
	})
	err = ErrNoGatedNamespace
	// A namespace may refuse the pod ahead of validation, as for want of a service account.
	for _, namespace := range gated[:min(len(gated), 10)] {
		gate := corev1.PodSchedulingGate{Name: aaq.SchedulingGate}
		refusal := c.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "berth-probe"},
			Spec: corev1.PodSpec{
				Containers:      []corev1.Container{{Name: "probe", Image: "registry.k8s.io/pause"}},
				SchedulingGates: []corev1.PodSchedulingGate{gate, gate}, ActiveDeadlineSeconds: new(int64(-1)),
			},
		}, client.DryRunAll)
		switch {
		case apierrors.HasStatusCause(refusal, metav1.CauseTypeFieldValueDuplicate):
			return fmt.Errorf("new pods in namespace %s are not gated by Berth", namespace.Name)
		case apierrors.IsInvalid(refusal) && strings.Contains(refusal.Error(), "activeDeadlineSeconds"):
			return nil
		case apierrors.IsInternalError(refusal):
			return refusal
		}
		err = fmt.Errorf("%w: %w", ErrInconclusive, refusal)
	}
	return err
}
