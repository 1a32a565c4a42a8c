//go:build linux

package agent

import (
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device/devicerule"
	"github.com/berth-dev/berth/internal/device/hardware"
)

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
	if err := a.checkNamespace(c, g, d); err != nil {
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
