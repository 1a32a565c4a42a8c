//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metaconfig "k8s.io/client-go/applyconfigurations/meta/v1"
	resourceconfig "k8s.io/client-go/applyconfigurations/resource/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

const (
	// recheck is how often a claim is read although nothing has changed here.
	recheck        = time.Minute
	requestTimeout = 10 * time.Second
)

// A deviceStatus is what a claim's status says of one of its devices.
type deviceStatus struct {
	share           string
	reason, message string
	network         *resourceapi.NetworkDeviceData
}

func (s deviceStatus) ready() bool {
	return s.reason == berth.ReasonPrepared || s.reason == berth.ReasonAttached
}

func failed(share string, err error) deviceStatus {
	cause := refusal{berth.ReasonUnavailable, err.Error()}
	errors.As(err, &cause)
	return deviceStatus{share: share, reason: cause.reason, message: fmt.Sprintf("%.2000s", cause.message)}
}

// A notice is the status of a claim that is not prepared. Without devices, it clears what was written.
type notice struct {
	claimRef
	devices []deviceStatus
}

func (a *agent) noteRefusal(object *resourceapi.ResourceClaim, err error) {
	if a.claims[object.UID] != nil {
		return // the scans say how its devices are
	}
	n := &notice{claimRef: refOf(object)}
	for _, result := range ownResults(object) {
		n.devices = append(n.devices, failed(result.Device, err))
	}
	a.notices[object.UID] = n
}

func (a *agent) statusOf(c *claim, g *grant) deviceStatus {
	_, offered := a.offered[g.Device]
	switch {
	case g.away() && g.Link.Ready:
		return deviceStatus{g.Share, berth.ReasonAttached, fmt.Sprintf("interface %s is in pod %s", g.Source, g.Link.Sandbox.Name), g.network}
	case !offered:
		return failed(g.Share, a.absence(g))
	case c.clash != nil:
		return failed(g.Share, c.clash)
	case g.failure != nil:
		return failed(g.Share, refusal{berth.ReasonNotAttached, g.failure.Error()})
	case g.IsInterface:
		return deviceStatus{share: g.Share, reason: berth.ReasonNotAttached, message: fmt.Sprintf("interface %s is on the host until a pod starts", g.Source)}
	}
	return deviceStatus{share: g.Share, reason: berth.ReasonPrepared, message: fmt.Sprintf("it is %s on node %s", g.Source, a.Node)}
}

// writeStatuses is the only writer of any, so no two writes to a claim can cross.
func (a *agent) writeStatuses(ctx context.Context) (failures error) {
	var due []*notice
	a.mu.Lock()
	for _, n := range a.notices {
		due = append(due, n)
	}
	for _, c := range a.claims {
		n := &notice{claimRef: c.claimRef}
		for _, g := range c.Grants {
			status := a.statusOf(c, g)
			if g.revokeFailure != nil {
				status.message += fmt.Sprintf("; delete its pod, which could open a later device with the same numbers: %.500s", g.revokeFailure)
			}
			n.devices = append(n.devices, status)
		}
		if !reflect.DeepEqual(n.devices, c.told) || time.Since(c.toldAt) > recheck {
			due = append(due, n)
		}
	}
	a.mu.Unlock()

	for _, n := range due {
		object, err := a.writeStatus(ctx, n)
		if err == nil {
			err = a.written(n, object)
		}
		failures = errors.Join(failures, n.wrap(err))
	}
	return failures
}

// written takes note of a claim as the API server has it, which is nil if it is gone.
func (a *agent) written(n *notice, object *resourceapi.ResourceClaim) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.notices[n.UID] == n {
		delete(a.notices, n.UID)
	}
	c := a.claims[n.UID]
	if c == nil {
		return nil
	}
	c.told, c.toldAt = n.devices, time.Now()
	if object != nil && c.is(object) {
		c.admit(podsOf(object))
	} else if c.Boot != a.boot {
		// No container is left from before the restart. Otherwise one may run on, until the kubelet says it has ended.
		return a.release(c)
	}
	return nil
}

// readClaim returns nil if it is gone.
func (a *agent) readClaim(ctx context.Context, ref claimRef) (*resourceapi.ResourceClaim, error) {
	object, err := a.kube.ResourceV1().ResourceClaims(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && object.UID != ref.UID {
		return nil, nil
	}
	return object, err
}

func (a *agent) writeStatus(ctx context.Context, n *notice) (*resourceapi.ResourceClaim, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	object, err := a.readClaim(ctx, n.claimRef)
	if object == nil || err != nil {
		return nil, err
	}
	own := func(driver, pool string) bool { return driver == berth.DriverName && pool == a.Node }
	stored := slices.DeleteFunc(slices.Clone(object.Status.Devices), func(s resourceapi.AllocatedDeviceStatus) bool { return !own(s.Driver, s.Pool) })
	status, seen, changed := resourceconfig.ResourceClaimStatus(), map[string]bool{}, false
	for _, s := range n.devices {
		if seen[s.share] || !slices.ContainsFunc(ownResults(object), func(r resourceapi.DeviceRequestAllocationResult) bool {
			return own(r.Driver, r.Pool) && r.Device == s.share
		}) {
			continue
		}
		seen[s.share] = true
		var before resourceapi.AllocatedDeviceStatus
		if i := slices.IndexFunc(stored, func(old resourceapi.AllocatedDeviceStatus) bool { return old.Device == s.share }); i >= 0 {
			before = stored[i]
		}
		entry, differs := a.entryFor(s, before, object.Generation)
		status.WithDevices(entry)
		changed = changed || differs
	}
	if changed || len(seen) != len(stored) {
		_, err = a.kube.ResourceV1().ResourceClaims(n.Namespace).ApplyStatus(ctx, resourceconfig.ResourceClaim(n.Name, n.Namespace).WithUID(n.UID).WithStatus(status),
			metav1.ApplyOptions{FieldManager: "berth-agent", Force: true})
	}
	return object, err
}

func (a *agent) entryFor(s deviceStatus, before resourceapi.AllocatedDeviceStatus, generation int64) (_ *resourceconfig.AllocatedDeviceStatusApplyConfiguration, differs bool) {
	ready := metav1.Condition{Type: berth.ConditionReady, Status: metav1.ConditionFalse, Reason: s.reason, Message: s.message, ObservedGeneration: generation}
	if s.ready() {
		ready.Status = metav1.ConditionTrue
	}
	conditions := slices.Clone(before.Conditions)
	differs = meta.SetStatusCondition(&conditions, ready) || !equality.Semantic.DeepEqual(before.NetworkData, s.network)
	entry := resourceconfig.AllocatedDeviceStatus().WithDriver(berth.DriverName).WithPool(a.Node).WithDevice(s.share).WithConditions(
		metaconfig.Condition().WithType(ready.Type).WithStatus(ready.Status).WithReason(ready.Reason).WithMessage(ready.Message).WithObservedGeneration(generation).
			WithLastTransitionTime(meta.FindStatusCondition(conditions, ready.Type).LastTransitionTime))
	if n := s.network; n != nil {
		entry.WithNetworkData(resourceconfig.NetworkDeviceData().WithInterfaceName(n.InterfaceName).WithHardwareAddress(n.HardwareAddress).WithIPs(n.IPs...))
	}
	return entry, differs
}
