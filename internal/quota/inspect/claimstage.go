package inspect

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/diagnosis"
)

// overQuota begins the refusals of Berth's quotas and of ResourceQuotas.
const overQuota = "exceeded quota: "

// notCreated reports whether a claim is still to be made from its template, which exists.
func notCreated(claim diagnosis.Claim) bool {
	return claim.Template != "" && claim.Claim == "" && claim.Object != nil
}

// addFailedCreations sets the problem of each claim that Kubernetes has tried and failed to make from its template. Only an
// event on the pod tells of that.
func (c *Cluster) addFailedCreations(ctx context.Context, pod *corev1.Pod, claims []diagnosis.Claim) error {
	if pod.UID == "" || !slices.ContainsFunc(claims, notCreated) {
		return nil
	}
	events, err := c.kube.CoreV1().Events(pod.Namespace).List(ctx,
		metav1.ListOptions{FieldSelector: "reason=FailedResourceClaimCreation,involvedObject.uid=" + string(pod.UID)})
	if apierrors.IsForbidden(err) {
		return nil
	} else if err != nil || len(events.Items) == 0 {
		return err
	}
	// Each attempt ends at the first claim that fails, so an earlier event may be about one that has been made since.
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	last := events.Items[len(events.Items)-1]
	for i, claim := range claims {
		_, cause, found := strings.Cut(last.Message, "PodResourceClaim "+claim.Name+": create ResourceClaim ")
		if !found || !notCreated(claim) {
			continue
		}
		if at := strings.Index(cause, overQuota); at >= 0 {
			cause = cause[at:]
		} else {
			_, cause, _ = strings.Cut(cause, ": ")
		}
		claims[i].Problem = creationFailed + cause
	}
	return nil
}

const creationFailed = "its ResourceClaim cannot be created: "

// explainClaims replaces what the scheduler last said of a pod that is past the gate, where the pod's claims tell more.
// The scheduler leaves its message as it is while it waits for a claim or for a driver.
func (p *Pod) explainClaims(stored *corev1.Pod) {
	if p.Reason != NotWaiting || p.Devices == nil {
		return
	}
	claims := p.Devices.Claims
	for _, claim := range claims {
		if refusal, found := strings.CutPrefix(claim.Problem, creationFailed+overQuota); found {
			p.Reason, p.Message = ClaimOverQuota, "its "+device.Label(claim.Name)+" cannot be created: "+overQuota+refusal
			return
		}
	}
	unusable := func(claim diagnosis.Claim) bool {
		return claim.Object == nil && claim.Problem != "" || notCreated(claim) || claim.Object != nil && claim.Object.DeletionTimestamp != nil
	}
	if i := slices.IndexFunc(claims, unusable); i >= 0 {
		p.Message = "the scheduler does not look at it until " + device.Label(claims[i].Name) + " has a ResourceClaim that it can use"
		return
	}
	if slices.ContainsFunc(claims, func(claim diagnosis.Claim) bool { return awaitsDriver(stored, claim) }) {
		p.Message = "the scheduler has chosen its devices, and binds it once their drivers report them ready"
		return
	}
	if _, refusal, found := strings.Cut(p.Message, overQuota); found {
		p.Reason, p.Message = ClaimOverQuota, "the devices that the scheduler chose cannot be allocated: "+overQuota+refusal
	}
}

// awaitsDriver reports whether a claim is reserved for a pod, and has a problem all the same. That is a binding condition.
func awaitsDriver(pod *corev1.Pod, claim diagnosis.Claim) bool {
	return claim.Problem != "" && claim.Object != nil &&
		slices.ContainsFunc(claim.Object.Status.ReservedFor, func(r resourceapi.ResourceClaimConsumerReference) bool { return r.UID == pod.UID })
}
