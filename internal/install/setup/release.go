package setup

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/quota/charge"
)

// releaseReason is that of the event which says who has released a pod.
const releaseReason = "ReleasedByAdministrator"

// Release lets a waiting pod past its quotas. It needs no replica of Berth.
func (c *Cluster) Release(ctx context.Context, name client.ObjectKey, why string) error {
	self := &authenticationv1.SelfSubjectReview{}
	if err := c.client.Create(ctx, self); err != nil {
		return err
	}
	user := self.Status.UserInfo.Username
	if allowed, err := c.may(ctx, install.ReleaseRight); err != nil {
		return err
	} else if !allowed {
		return fmt.Errorf("%s may not release pods past their quotas. That takes a cluster administrator, or the verb %s on %s.%s for the whole cluster",
			user, install.ReleaseRight.Verb, install.ReleaseRight.Resource, install.ReleaseRight.Group)
	}

	var pod corev1.Pod
	if err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if err := c.client.Get(ctx, name, &pod); err != nil {
			return fmt.Errorf("in namespace %s: %w", name.Namespace, err)
		}
		if !charge.HasGate(pod.Spec.SchedulingGates) {
			return fmt.Errorf("pod %s does not wait for quota", name)
		}
		if others := charge.OtherGates(pod.Spec.SchedulingGates); len(others) > 0 {
			return fmt.Errorf("pod %s has other scheduling gates (%s); it can be released once they are gone", name, strings.Join(others, ", "))
		}
		before := client.MergeFromWithOptions(pod.DeepCopy(), client.MergeFromWithOptimisticLock{})
		pod.Spec.SchedulingGates = nil
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, install.ReleasedByAnnotation, user)
		return c.client.Patch(ctx, &pod, before)
	}); err != nil {
		return err
	}
	c.say("Released pod %s. It is charged to its quotas, which may now be overdrawn.", name)

	message, now := user+" released this pod without regard to its quotas", metav1.Now()
	if why != "" {
		message += ": " + why
	}
	if err := c.client.Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: pod.Namespace, Name: "released." + string(pod.UID)},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Source:         corev1.EventSource{Component: "berth-release"},
		Type:           corev1.EventTypeWarning, Reason: releaseReason, Message: message, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}); err != nil {
		return fmt.Errorf("the pod is released, but its event could not be written: %w", err)
	}
	return nil
}

func (c *Cluster) releaseAfter(pause time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
			return c.releaseAll(ctx)
		}
	}
}

// releaseAll ends with a pass that finds no pod to release.
func (c *Cluster) releaseAll(ctx context.Context) error {
	var released atomic.Int64
	ungate := client.RawPatch(types.StrategicMergePatchType, fmt.Appendf(nil, `{"spec":{"schedulingGates":[{"name":%q,"$patch":"delete"}]}}`, aaq.SchedulingGate))
	pods := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	})
	err := c.await(ctx, func(ctx context.Context) (again error) {
		var patches errgroup.Group
		patches.SetLimit(16)
		listErr := pods.EachListItem(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName="}, func(object runtime.Object) error {
			if pod := object.(*corev1.Pod); charge.HasGate(pod.Spec.SchedulingGates) {
				again = errors.New("pods are still being gated")
				patches.Go(func() error {
					if err := c.client.Patch(ctx, pod, ungate); err != nil {
						return client.IgnoreNotFound(fmt.Errorf("release pod %s/%s: %w", pod.Namespace, pod.Name, err))
					}
					released.Add(1)
					return nil
				})
			}
			return nil
		})
		if err := errors.Join(listErr, patches.Wait()); err != nil {
			return err
		}
		return again
	})
	c.say("      released: %d", released.Load())
	return err
}
