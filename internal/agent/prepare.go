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
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/devicerule"
	"github.com/berth-dev/berth/internal/hardware"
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
		for i, g := range c.Grants {
			devices = append(devices, kubeletplugin.Device{Requests: []string{g.Request}, PoolName: a.Node, DeviceName: g.Share, CDIDeviceIDs: c.cdiIDs(i)})
		}
		klog.InfoS("Prepared", "claim", c, "devices", len(devices))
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
	if _, err := a.specOf(c); err != nil {
		return nil, err
	}
	c.Boot, c.Pods = a.boot, podsOf(object)
	if err := a.store.save(c); err != nil {
		return nil, err
	}
	a.claims[c.UID] = c
	a.noteNamespaces()
	return c, a.writeSpec(c)
}

// grant takes from the claim only the name of a device. What that is on the host comes from the survey.
func (a *agent) grant(c *claim, result resourceapi.DeviceRequestAllocationResult, configs []resourceapi.DeviceAllocationConfiguration) (*grant, error) {
	name, number := parseShare(result.Device)
	g := &grant{Request: result.Request, Share: result.Device, Device: name, Source: name, AdminAccess: ptr.Deref(result.AdminAccess, false)}
	d, offered := a.offered[name]
	switch {
	case result.Pool != a.Node:
		return nil, refuse(berth.ReasonUnavailable, "device %s is one of node %s, and this is %s", g.Share, result.Pool, a.Node)
	case !offered:
		return nil, a.absence(g)
	case number > devicerule.Shares(d.Rule) || shareName(name, number) != g.Share:
		return nil, refuse(berth.ReasonWithdrawn, "rule %s no longer offers share %s", d.Rule.Name, g.Share)
	case g.AdminAccess && d.Interface != "":
		return nil, refuse(berth.ReasonUnavailable, "interface %s can be in one pod only, so there is no admin access to it", d.Source)
	}
	g.see(d)
	g.IsInterface = d.Interface != ""
	if err := a.checkRoom(c, g, devicerule.Shares(d.Rule)); err != nil {
		return nil, err
	}
	var err error
	if g.Settings, err = settingsFor(d, g.Request, configs); err != nil {
		return nil, refuse(berth.ReasonInvalidConfig, "request %s: %v", g.Request, err)
	}
	return g, checkInterfaceSettings(c, g)
}

// checkRoom goes by what pods really have. A claim is freed when its pod is deleted by force, and a rule can lose shares.
func (a *agent) checkRoom(c *claim, wanted *grant, shares int) error {
	if wanted.AdminAccess {
		return nil
	}
	holds := func(g *grant) bool { return g.Device == wanted.Device && !g.AdminAccess }
	holders := len(slices.DeleteFunc(slices.Clone(c.Grants), func(g *grant) bool { return !holds(g) }))
	for _, g := range a.grants() {
		if holds(g) {
			holders++
		}
	}
	if holders >= shares {
		return refuse(berth.ReasonUnavailable, "device %s is still in use by the pod of another claim", wanted.Device)
	}
	return nil
}

// settingsFor lays the configuration of the class over that of the rule, and that of the claim over both.
func settingsFor(d hardware.Device, request string, configs []resourceapi.DeviceAllocationConfiguration) (settings berth.DeviceSettings, err error) {
	settings = ptr.Deref(d.Rule.Spec.Config, berth.DeviceSettings{})
	for _, source := range []struct {
		name resourceapi.AllocationConfigSource
		noun string
	}{{resourceapi.AllocationConfigSourceClass, "class"}, {resourceapi.AllocationConfigSourceClaim, "claim"}} {
		for _, config := range configs {
			applies := len(config.Requests) == 0 || slices.Contains(config.Requests, request) || slices.Contains(config.Requests, resourceclaim.BaseRequestRef(request))
			if !applies || config.Source != source.name || config.Opaque == nil || config.Opaque.Driver != berth.DriverName {
				continue
			}
			later, err := devicerule.Decode(config.Opaque.Parameters.Raw)
			if err == nil {
				err = devicerule.Misfits(later, d.Interface != "", nil).ToAggregate()
			}
			if err == nil {
				settings, err = devicerule.Merge(settings, later)
			}
			if err != nil {
				return settings, fmt.Errorf("the configuration in the %s: %w", source.noun, err)
			}
		}
	}
	return settings, nil
}

func checkInterfaceSettings(c *claim, g *grant) error {
	own := g.Settings.Interface
	for _, earlier := range c.Grants {
		other := earlier.Settings.Interface
		if own != nil && other != nil && (own.Name != "" && own.Name == other.Name ||
			slices.ContainsFunc(own.Addresses, func(address string) bool { return slices.Contains(other.Addresses, address) })) {
			return refuse(berth.ReasonInvalidConfig, "interfaces %s and %s would have one name or address; give each a request and a configuration of its own", earlier.Source, g.Source)
		}
	}
	return nil
}

// absence says why a grant's device is not offered.
func (a *agent) absence(g *grant) error {
	if i := slices.IndexFunc(a.found, func(d hardware.Device) bool { return d.Name == g.Device }); i >= 0 {
		return refuse(berth.ReasonWithdrawn, "device %s is no longer offered: %s", g.Device, a.found[i].Skipped)
	}
	sameRule := slices.ContainsFunc(a.inForce, func(rule *berth.DeviceRule) bool { return revisionOf(rule) == g.Revision })
	switch {
	case g.Place == "":
		return refuse(berth.ReasonVanished, "node %s no longer has device %s, or no rule offers it", a.Node, g.Device)
	case !sameRule && a.machine.Has(g.Place):
		return refuse(berth.ReasonWithdrawn, "no rule offers device %s any longer", g.Device)
	}
	return refuse(berth.ReasonVanished, "device %s (%s) has vanished from node %s", g.Device, g.Source, a.Node)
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
