// Package forcerelease is "berth release": an administrator lets one pod past its quotas, and an event records who did.
package forcerelease

import (
	"context"
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/connection"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/quota/charge"
)

// releaseReason is that of the event which says who has released a pod.
const releaseReason = "ReleasedByAdministrator"

// Pod lets a waiting pod past its quotas. It needs no replica of Berth.
func Pod(ctx context.Context, c *connection.Conn, name client.ObjectKey, why string) error {
	self := &authenticationv1.SelfSubjectReview{}
	if err := c.Client.Create(ctx, self); err != nil {
		return err
	}
	user := self.Status.UserInfo.Username
	if allowed, err := lookup.CanI(ctx, c.Client, install.ReleaseRight); err != nil {
		return err
	} else if !allowed {
		return fmt.Errorf("%s may not release pods past their quotas. "+
			"That takes a cluster administrator, or the verb %s on %s.%s for the whole cluster",
			user, install.ReleaseRight.Verb, install.ReleaseRight.Resource, install.ReleaseRight.Group)
	}

	var pod corev1.Pod
	if err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if err := c.Client.Get(ctx, name, &pod); err != nil {
			return fmt.Errorf("in namespace %s: %w", name.Namespace, err)
		}
		if !charge.HasGate(pod.Spec.SchedulingGates) {
			return fmt.Errorf("pod %s does not wait for quota", name)
		}
		if others := charge.OtherGates(pod.Spec.SchedulingGates); len(others) > 0 {
			return fmt.Errorf("pod %s has other scheduling gates (%s); it can be released once they are gone",
				name, strings.Join(others, ", "))
		}
		before := client.MergeFromWithOptions(pod.DeepCopy(), client.MergeFromWithOptimisticLock{})
		pod.Spec.SchedulingGates = nil
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, install.ReleasedByAnnotation, user)
		return c.Client.Patch(ctx, &pod, before)
	}); err != nil {
		return err
	}
	c.Say("Released pod %s. It is charged to its quotas, which may now be overdrawn.", name)

	message, now := user+" released this pod without regard to its quotas", metav1.Now()
	if why != "" {
		message += ": " + why
	}
	if err := c.Client.Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: pod.Namespace, Name: "released." + string(pod.UID)},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Source:         corev1.EventSource{Component: "berth-release"},
		Type:           corev1.EventTypeWarning, Reason: releaseReason, Message: message, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}); err != nil {
		return fmt.Errorf("the pod is released, but its event could not be written: %w", err)
	}
	return nil
}
