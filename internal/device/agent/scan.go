//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device/devicerule"
	"github.com/berth-dev/berth/internal/device/hardware"
)

// scan brings all that is on the machine in line with the rules and the claims, and has the API told.
func (a *agent) scan(context.Context) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.publicationDue.ring()
	defer a.statusDue.ring()
	// Interfaces that are due back come first, so that the survey finds them.
	for c, g := range a.grants() {
		if g.Link != nil {
			err = errors.Join(err, c.wrap(a.track(c, g)))
		}
	}
	a.survey()
	err = errors.Join(err, a.revoke(), a.recordDisks())
	a.noteNamespaces()
	for _, c := range a.claims {
		a.catchUp(c)
		spec, clash := a.specOf(c)
		c.clash = clash
		err = errors.Join(err, c.wrap(errors.Join(a.store.save(c), a.writeSpec(c, spec))))
	}
	return err
}

// wrap names the claim in an error, if there is one.
func (r claimRef) wrap(err error) error {
	if err != nil {
		return fmt.Errorf("claim %s: %w", r, err)
	}
	return nil
}

// grants yields those of all claims, in a steady order.
func (a *agent) grants() iter.Seq2[*claim, *grant] {
	return func(yield func(*claim, *grant) bool) {
		for _, uid := range slices.Sorted(maps.Keys(a.claims)) {
			for _, g := range a.claims[uid].Grants {
				if !yield(a.claims[uid], g) {
					return
				}
			}
		}
	}
}

func (a *agent) rulesInForce() []*berth.DeviceRule {
	if node, err := a.nodes.Get(a.Node); err == nil && node.UID != a.node.UID {
		a.fail(fatal{errors.New("the Node has been made again, and the slices belong to the old one")})
	} else if err == nil {
		a.node = node
	}
	rules, _ := a.rules.List(labels.Everything()) // a cache has no errors
	rules = slices.DeleteFunc(rules, func(rule *berth.DeviceRule) bool {
		// The controller reports a rule's mistakes.
		selector, err := metav1.LabelSelectorAsSelector(rule.Spec.NodeSelector)
		return err != nil || rule.DeletionTimestamp != nil || devicerule.Validate(rule) != nil ||
			rule.Spec.NodeSelector != nil && !selector.Matches(labels.Set(a.node.Labels))
	})
	slices.SortFunc(rules, devicerule.ByAge)
	return rules
}

// survey finds the devices. An interface that is in a pod stays offered, as it was when it left.
func (a *agent) survey() {
	a.inForce = a.rulesInForce()
	held, away := map[string]hardware.Hold{}, map[string]*grant{}
	for c, g := range a.grants() {
		held[g.Device] = addToHold(held[g.Device], c, g)
		if g.away() {
			away[g.Device] = g
		}
	}
	a.found = slices.DeleteFunc(a.machine.Survey(a.inForce, held), func(d hardware.Device) bool { return away[d.Name] != nil })
	for i, d := range a.found {
		if d.Interface != "" && d.Skipped == "" && !a.runtime.everConnected() {
			a.found[i].Skipped = "the container runtime has no NRI, by which an interface gets into a pod"
		}
	}
	for _, g := range away {
		if i := slices.IndexFunc(a.inForce, func(rule *berth.DeviceRule) bool { return rule.Name == g.Rule && rule.Spec.Interface != nil }); i >= 0 {
			a.found = append(a.found, hardware.Device{Name: g.Device, Rule: a.inForce[i], Source: g.Source, Place: g.Place, Extent: g.Extent,
				Interface: g.Link.Name, Attributes: g.Link.Attributes, Capacity: g.Link.Capacity})
		}
	}
	slices.SortStableFunc(a.found, hardware.ByName)

	a.offered = map[string]hardware.Device{}
	for _, d := range a.found {
		if d.Skipped == "" {
			a.offered[d.Name] = d
		}
	}
	for _, g := range a.grants() {
		if d, offered := a.offered[g.Device]; offered {
			g.see(d)
		} else {
			g.Lapsed = true
		}
	}
}

// addToHold adds one of a device's grants, of which it can have several through shares and admin access.
func addToHold(hold hardware.Hold, c *claim, g *grant) hardware.Hold {
	hold.Place, hold.Extent, hold.Away, hold.Lapsed = g.Place, g.Extent, g.away(), g.Lapsed
	hold.Numbers = append(hold.Numbers, g.Numbers...)
	if !g.AdminAccess {
		hold.Namespace, hold.Disks = c.Namespace, g.Disks
	}
	return hold
}

func (g *grant) see(d hardware.Device) {
	g.Rule, g.Revision, g.Source, g.Place, g.Extent, g.Lapsed = d.Rule.Name, revisionOf(d.Rule), d.Source, d.Place, d.Extent, false
	g.Disks = d.Disks
	g.noteNumbers(d.Files)
}

func revisionOf(rule *berth.DeviceRule) string { return fmt.Sprint(rule.UID, "/", rule.Generation) }

func (g *grant) away() bool { return g.Link != nil && g.Link.Sandbox != nil }
