//go:build linux

package agent

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/dynamic-resource-allocation/resourceslice"
	"k8s.io/klog/v2"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/hardware"
)

// maxSkipped bounds what a report has of one rule.
const maxSkipped = 256

// A publisher keeps the node's ResourceSlices and its DeviceReport.
type publisher struct {
	*agent
	plugin *kubeletplugin.Helper
	// published is what the plugin was last given, which it keeps in place by itself.
	published []hardware.Device
	held      map[string][]int
	started   bool
}

func (p *publisher) publish(ctx context.Context) error {
	p.mu.Lock()
	node, rules, found, held := p.node, p.inForce, p.found, p.heldShares() // a scan replaces these, and changes none
	p.mu.Unlock()
	return errors.Join(p.publishSlices(ctx, found, held), p.publishReport(ctx, node, findingsOf(rules, found)))
}

func samePublication(a, b hardware.Device) bool {
	return a.Name == b.Name && a.Skipped == b.Skipped && a.Rule.UID == b.Rule.UID && a.Rule.Generation == b.Rule.Generation &&
		equality.Semantic.DeepEqual(a.Attributes, b.Attributes) && equality.Semantic.DeepEqual(a.Capacity, b.Capacity)
}

func (p *publisher) publishSlices(ctx context.Context, found []hardware.Device, held map[string][]int) error {
	if p.started && maps.EqualFunc(held, p.held, slices.Equal) && slices.EqualFunc(found, p.published, samePublication) {
		return nil
	}
	var pool resourceslice.Pool
	for devices := range slices.Chunk(sharesOf(found, held), resourceapi.ResourceSliceMaxDevices) {
		pool.Slices = append(pool.Slices, resourceslice.Slice{Devices: devices})
	}
	if err := p.plugin.PublishResources(ctx, resourceslice.DriverResources{Pools: map[string]resourceslice.Pool{p.Node: pool}}); err != nil {
		return err
	}
	before, now := namesOf(p.published), namesOf(found)
	klog.InfoS("Publishing", "devices", now.Len(), "new", device.Some(sets.List(now.Difference(before))), "gone", device.Some(sets.List(before.Difference(now))))
	p.published, p.held, p.started = found, held, true
	return nil
}

func namesOf(found []hardware.Device) sets.Set[string] {
	names := sets.New[string]()
	for _, d := range found {
		if d.Skipped == "" {
			names.Insert(d.Name)
		}
	}
	return names
}

func findingsOf(rules []*berth.DeviceRule, found []hardware.Device) (all []berth.RuleFindings) {
	for _, rule := range rules {
		var findings berth.Findings
		for _, d := range found {
			switch entry := (berth.FoundDevice{Name: d.Name, Source: d.Source, Reason: d.Skipped}); {
			case d.Rule != rule:
			case d.Skipped == "":
				findings.Offered = append(findings.Offered, entry)
			case len(findings.Skipped) < maxSkipped:
				findings.Skipped = append(findings.Skipped, entry)
			}
		}
		if len(findings.Offered)+len(findings.Skipped) > 0 {
			all = append(all, berth.RuleFindings{Name: rule.Name, UID: rule.UID, Findings: findings})
		}
	}
	return all
}

func (p *publisher) publishReport(ctx context.Context, node *corev1.Node, findings []berth.RuleFindings) error {
	owners := []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}}
	reports := p.berth.BerthV1alpha1().DeviceReports()
	stored, err := p.reports.Get(node.Name)
	if err != nil {
		_, err = reports.Create(ctx, &berth.DeviceReport{ObjectMeta: metav1.ObjectMeta{Name: node.Name, OwnerReferences: owners}, Rules: findings}, metav1.CreateOptions{})
	} else {
		want := stored.DeepCopy()
		want.OwnerReferences, want.Rules = owners, findings
		if !equality.Semantic.DeepEqual(want, stored) {
			_, err = reports.Update(ctx, want, metav1.UpdateOptions{})
		}
	}
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
		return nil // the watch has yet to show the last write
	}
	return err
}
