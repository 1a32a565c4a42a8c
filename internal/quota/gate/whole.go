package gate

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// A wholePod is a pod as sidecar evaluators see it.
type wholePod struct {
	json []byte
	// gist changes with what a price may depend on. It stays as the pod is released, bound and started.
	gist [sha256.Size]byte
}

func newWholePod(stored *corev1.Pod, ordinary ledger.Cost) *wholePod {
	sent := *stored
	sent.ManagedFields = nil

	gist := corev1.Pod{Spec: stored.Spec}
	gist.UID, gist.Labels, gist.Annotations, gist.OwnerReferences = stored.UID, maps.Clone(stored.Labels), maps.Clone(stored.Annotations), stored.OwnerReferences
	gist.Spec.SchedulingGates, gist.Spec.NodeName = nil, ""
	delete(gist.Annotations, ReceiptAnnotation)
	// Binding copies these from the node.
	delete(gist.Labels, corev1.LabelTopologyZone)
	delete(gist.Labels, corev1.LabelTopologyRegion)
	// The ordinary price shows the end of the pod, and of a resize.
	return &wholePod{encode(&sent), sha256.Sum256(fmt.Append(encode(&gist), ordinary.Price))}
}

func encode[T corev1.Pod | metav1.ObjectMeta | receipt | string](value *T) []byte {
	data, _ := json.Marshal(value) // every value of these types has a JSON form
	return data
}

// ungated returns the pod as it will be once released.
func (w *wholePod) ungated() []byte {
	var stored corev1.Pod
	_ = json.Unmarshal(w.json, &stored) // it is what encode wrote
	stored.Spec.SchedulingGates = nil
	return encode(&stored)
}

// namespaceState returns the pods of a namespace but for any of one name, or false if some are not
// held whole.
func (g *Gate) namespaceState(namespace, except string) (state [][]byte, complete bool) {
	for name, p := range g.pods[namespace] {
		if p.whole == nil {
			return nil, false
		}
		if name != except {
			state = append(state, p.whole.json)
		}
	}
	return state, true
}

// fetchWhole fills in the pods of a namespace that were last seen before there were sidecars. For one
// that has changed meanwhile, the watch does.
func (g *Gate) fetchWhole(ctx context.Context, namespace string) error {
	return g.store.eachPod(ctx, namespace, func(stored *corev1.Pod) {
		listed := charge.Pod(stored)
		whole := newWholePod(stored, listed.Cost)
		g.update(func() {
			if p := g.pod(listed.ID); p != nil && p.whole == nil && p.object.Version == listed.Version {
				p.whole = whole
				g.reappraise(p)
			}
		})
	})
}
