package sidecar

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// A fullPod is a pod as the sidecars see it.
type fullPod struct {
	json []byte
	// hash changes with what a price may depend on. It stays the same as the pod is released, bound and started.
	hash [sha256.Size]byte
}

func newFullPod(pod *corev1.Pod, ordinary ledger.Cost) *fullPod {
	sent := *pod
	sent.ManagedFields = nil

	hashed := corev1.Pod{Spec: pod.Spec}
	hashed.UID, hashed.OwnerReferences = pod.UID, pod.OwnerReferences
	hashed.Labels, hashed.Annotations = maps.Clone(pod.Labels), maps.Clone(pod.Annotations)
	hashed.Spec.SchedulingGates, hashed.Spec.NodeName = nil, ""
	delete(hashed.Annotations, contract.ReceiptAnnotation)
	// Binding copies these from the node.
	delete(hashed.Labels, corev1.LabelTopologyZone)
	delete(hashed.Labels, corev1.LabelTopologyRegion)
	// The ordinary price shows the end of the pod, and the end of a resize.
	return &fullPod{encode(&sent), sha256.Sum256(fmt.Append(encode(&hashed), ordinary.Price))}
}

func encode(pod *corev1.Pod) []byte {
	data, _ := json.Marshal(pod) // every pod has a JSON form
	return data
}

// ungated returns the pod as it will be once released.
func (f *fullPod) ungated() []byte {
	var pod corev1.Pod
	_ = json.Unmarshal(f.json, &pod) // it is what encode wrote
	pod.Spec.SchedulingGates = nil
	return encode(&pod)
}

// podsIn returns the pods of a namespace, leaving out any of one name, or false if some are not held in full.
func (s *Source) podsIn(tx *engine.Tx, namespace, except string) (pods [][]byte, complete bool) {
	for name, p := range tx.Pods.In(namespace) {
		full := s.full[p]
		if full == nil {
			return nil, false
		}
		if name != except {
			pods = append(pods, full.json)
		}
	}
	return pods, true
}

// fetchFullPods lists the pods of a namespace that were last seen before there were sidecars. One that has changed
// meanwhile is left to the watch.
func (s *Source) fetchFullPods(ctx context.Context, namespace string) error {
	return s.engine.API.ListPods(ctx, namespace, func(pod *corev1.Pod) {
		listed := charge.Pod(pod)
		full := newFullPod(pod, listed.Cost)
		s.engine.Update(func(tx *engine.Tx) {
			if p := tx.Pods.Get(listed.ID); p != nil && s.enabled() && s.full[p] == nil && p.Object.Version == listed.Version {
				s.full[p] = full
				s.review(tx, p)
				tx.Pods.Reprice(p)
			}
		})
	})
}
