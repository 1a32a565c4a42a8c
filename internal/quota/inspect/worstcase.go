package inspect

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/nodes/nodefilter"
)

// shortDeviceKeys returns the keys that a pod does not fit, among those whose amount depends on which devices it gets.
func (p *Pod) shortDeviceKeys() (keys []ledger.Key) {
	for _, ask := range p.Asks {
		if !ask.Fits && strings.Contains(ask.Resource, charge.DeviceDomain) {
			keys = append(keys, ledger.Key(ask.Resource))
		}
	}
	return keys
}

// allowedNodes tells the nodes that a pod may go to, as the leader does. One that the caller cannot see counts as allowed.
func (v *deviceView) allowedNodes(pod *corev1.Pod) func(node string) bool {
	filter, ruledOut := nodefilter.For(pod), map[string]bool{}
	for _, node := range v.visible.nodes {
		ruledOut[node.Name] = !filter.Allows(node)
	}
	return func(node string) bool { return !ruledOut[node] }
}

// worstCase says that a pod asks too much only for the largest devices that it accepts, if that may be so.
func (v *deviceView) worstCase(ctx context.Context, pod *Pod, object *corev1.Pod) string {
	if pod.Devices == nil {
		return ""
	}
	allowed := v.allowedNodes(object)
	for _, key := range pod.shortDeviceKeys() {
		for _, need := range pod.Devices.Claims {
			switch {
			case need.Object == nil || need.Object.Status.Allocation != nil:
			case v.catalog != nil:
				if least, most, differ := v.catalog.PriceRange(ctx, device.ShapeOf(need.Object.Spec.Devices.Requests), key, allowed); differ {
					return fmt.Sprintf("What it asks of %s is a worst case: the devices that match its %s count from %s to %s each. "+
						"A request with a selector for the smaller ones asks less.", key, device.Label(need.Name), charge.Format(key, least), charge.Format(key, most))
				}
			case !strings.HasSuffix(string(key), charge.DeviceDomain+charge.DeviceCount):
				return fmt.Sprintf("What it asks of %s is for the largest devices that it accepts. "+
					"If there are smaller ones, a request with a selector for those asks less.", key)
			}
		}
	}
	return ""
}
