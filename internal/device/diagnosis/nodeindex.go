package diagnosis

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-dev/berth/internal/device"
)

// A nodeIndex finds the devices or pools that a node has access to.
type nodeIndex[T any] struct {
	named map[string][]T
	// selected has the rest by their selector, which is nil for all nodes.
	selected []selection[T]
}

type selection[T any] struct {
	source   *corev1.NodeSelector
	selector *nodeaffinity.LazyErrorNodeSelector
	items    []T
}

func (r *nodeIndex[T]) put(node string, selector *corev1.NodeSelector, item T) {
	if node != "" {
		if r.named == nil {
			r.named = map[string][]T{}
		}
		r.named[node] = append(r.named[node], item)
		return
	}
	if n := len(r.selected); n == 0 || r.selected[n-1].source != selector {
		r.selected = append(r.selected, selection[T]{source: selector})
		if selector != nil {
			r.selected[n].selector = nodeaffinity.NewLazyErrorNodeSelector(selector)
		}
	}
	last := &r.selected[len(r.selected)-1]
	last.items = append(last.items, item)
}

func (r *nodeIndex[T]) putDevice(d *device.Device, item T) {
	r.put(d.Node(), cmp.Or(d.Slice.Spec.NodeSelector, d.NodeSelector), item)
}

func (r *nodeIndex[T]) from(node *corev1.Node) []T {
	items := slices.Clip(r.named[node.Name])
	for _, s := range r.selected {
		if s.selector == nil || selects(s.selector, node) {
			items = append(items, s.items...)
		}
	}
	return items
}

func selects(selector *nodeaffinity.LazyErrorNodeSelector, node *corev1.Node) bool {
	matches, _ := selector.Match(node) // one that is not valid selects nothing
	return matches
}
