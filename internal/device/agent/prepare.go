//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/klog/v2"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// A refusal is why a claim cannot have a device, with the reason for its status.
type refusal struct{ reason, message string }

func (r refusal) Error() string { return r.message }

func refuse(reason, format string, args ...any) error {
	return refusal{reason, fmt.Sprintf(format, args...)}
}

// PrepareResourceClaims gives each claim all its devices or none. The kubelet asks again after a failure.
func (a *agent) PrepareResourceClaims(_ context.Context, objects []*resourceapi.ResourceClaim) (map[types.UID]kubeletplugin.PrepareResult, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.scanDue.ring()
	a.machine.Forget()
	a.survey()
	results := map[types.UID]kubeletplugin.PrepareResult{}
	for _, object := range objects {
		c, err := a.prepare(object)
		if err != nil {
			klog.InfoS("Refusing", "claim", klog.KObj(object), "because", err)
			results[object.UID] = kubeletplugin.PrepareResult{Err: err}
			a.noteRefusal(object, err)
			continue
		}
		var devices []kubeletplugin.Device
		var names []string
		for i, g := range c.Grants {
			devices = append(devices, kubeletplugin.Device{Requests: []string{g.Request}, PoolName: a.Node, DeviceName: g.Share, CDIDeviceIDs: c.cdiIDs(i)})
			names = append(names, g.Share)
		}
		klog.InfoS("Prepared", "claim", c, "devices", names)
		results[object.UID] = kubeletplugin.PrepareResult{Devices: devices}
		delete(a.notices, c.UID)
	}
	return results, nil
}

func refOf(object *resourceapi.ResourceClaim) claimRef {
	return claimRef{object.Namespace, object.Name, object.UID}
}

func ownResults(object *resourceapi.ResourceClaim) []resourceapi.DeviceRequestAllocationResult {
	if object.Status.Allocation == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(object.Status.Allocation.Devices.Results), func(r resourceapi.DeviceRequestAllocationResult) bool { return r.Driver != berth.DriverName })
}

func podsOf(object *resourceapi.ResourceClaim) (pods []types.UID) {
	for _, consumer := range object.Status.ReservedFor {
		pods = append(pods, consumer.UID)
	}
	return pods
}

// is reports whether a claim is still allocated as it was prepared. One can be freed and allocated again.
func (c *claim) is(object *resourceapi.ResourceClaim) bool {
	return c.UID == object.UID && slices.EqualFunc(c.Grants, ownResults(object), func(g *grant, r resourceapi.DeviceRequestAllocationResult) bool {
		return g.Request == r.Request && g.Share == r.Device
	})
}

func (a *agent) prepare(object *resourceapi.ResourceClaim) (*claim, error) {
	c := a.claims[object.UID]
	if c != nil && !c.is(object) {
		if err := a.release(c); err != nil {
			return nil, err
		}
		c = nil
		a.survey()
	}
	if c == nil {
		c = &claim{Format: format, claimRef: refOf(object)}
		for _, result := range ownResults(object) {
			g, err := a.grant(c, result, object.Status.Allocation.Devices.Config)
			if err != nil {
				return nil, err
			}
			c.Grants = append(c.Grants, g)
		}
	}
	for _, g := range c.Grants {
		if _, offered := a.offered[g.Device]; !offered && !g.away() {
			return nil, a.absence(g)
		} else if g.IsInterface && !a.runtime.connected() {
			return nil, refuse(berth.ReasonUnavailable, "the container runtime does not answer on NRI, by which interface %s gets into the pod", g.Source)
		} else if g.IsInterface && slices.ContainsFunc(object.Status.ReservedFor, func(r resourceapi.ResourceClaimConsumerReference) bool { return r.Resource != "pods" }) {
			return nil, refuse(berth.ReasonUnavailable, "interface %s can be in one pod only, so its claim cannot be that of a group", g.Source)
		}
	}
	spec, err := a.specOf(c)
	if err != nil {
		return nil, err
	}
	c.Boot, c.Pods, c.clash = a.boot, podsOf(object), nil
	if err := a.store.save(c); err != nil {
		return nil, err
	}
	a.claims[c.UID] = c
	a.noteNamespaces()
	if err := a.recordDisks(); err != nil {
		return nil, err
	}
	return c, a.writeSpec(c, spec)
}

// UnprepareResourceClaims needs neither the claims nor the API server.
func (a *agent) UnprepareResourceClaims(_ context.Context, objects []kubeletplugin.NamespacedObject) (map[types.UID]error, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.scanDue.ring()
	results := map[types.UID]error{}
	for _, object := range objects {
		results[object.UID] = nil
		if c := a.claims[object.UID]; c != nil {
			results[object.UID] = a.release(c)
		}
	}
	return results, nil
}

func (a *agent) release(c *claim) (err error) {
	for _, g := range c.Grants {
		if g.Link != nil {
			err = errors.Join(err, a.takeBack(c, g))
		}
	}
	if err == nil {
		err = a.removeSpec(c)
	}
	if err == nil {
		err = a.store.remove(c.UID)
	}
	if err == nil {
		klog.InfoS("Released", "claim", c)
		delete(a.claims, c.UID)
		a.notices[c.UID] = &notice{claimRef: c.claimRef}
	}
	return err
}
