package nodes

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/watch"
)

// ties is what may tie a pod without a node to some nodes, beside its constraints.
type ties struct {
	// claims has the names of its PersistentVolumeClaims.
	claims []string
	// toPods is set if it must run beside other pods.
	toPods bool
}

// tiesOf returns nil for a pod that has none.
func tiesOf(pod *corev1.Pod) *ties {
	var t ties
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			t.claims = append(t.claims, volume.PersistentVolumeClaim.ClaimName)
		} else if volume.Ephemeral != nil {
			t.claims = append(t.claims, pod.Name+"-"+volume.Name)
		}
	}
	affinity := pod.Spec.Affinity
	t.toPods = affinity != nil && affinity.PodAffinity != nil && len(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
	if len(t.claims) == 0 && !t.toPods {
		return nil
	}
	return &t
}

// A boundVolume is a PersistentVolume that has a claim. Its affinity is nil if all nodes can reach it.
type boundVolume struct {
	claim    types.NamespacedName
	affinity *corev1.NodeSelector
}

// volumes follows those, so that no pod is narrowed away from its data.
type volumes struct {
	byName  map[string]*boundVolume
	byClaim map[types.NamespacedName]*boundVolume
	// changed is called with each claim whose volume has changed.
	changed func(*engine.Tx, types.NamespacedName)
}

func newVolumes(m *manager.Manager, changed func(*engine.Tx, types.NamespacedName)) *volumes {
	v := &volumes{byName: map[string]*boundVolume{}, byClaim: map[types.NamespacedName]*boundVolume{}, changed: changed}
	m.AddWatches(watch.Builtin(corev1.SchemeGroupVersion.WithResource("persistentvolumes"), &corev1.PersistentVolume{},
		watch.Handler[*corev1.PersistentVolume, *boundVolume]{
			Read: readVolume, Set: v.set, Delete: func(tx *engine.Tx, name types.NamespacedName, _ *boundVolume) { v.set(tx, name, nil) },
		}))
	return v
}

// readVolume returns nil for any other volume.
func readVolume(full *corev1.PersistentVolume) *boundVolume {
	claim := full.Spec.ClaimRef
	if claim == nil || full.Status.Phase == corev1.VolumeReleased {
		return nil
	}
	return &boundVolume{types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}, ptr.Deref(full.Spec.NodeAffinity, corev1.VolumeNodeAffinity{}).Required}
}

func (v *volumes) set(tx *engine.Tx, name types.NamespacedName, now *boundVolume) {
	old := v.byName[name.Name]
	delete(v.byName, name.Name)
	if old != nil && v.byClaim[old.claim] == old {
		delete(v.byClaim, old.claim)
	}
	if now != nil {
		v.byName[name.Name], v.byClaim[now.claim] = now, now
		v.changed(tx, now.claim)
	}
	if old != nil && (now == nil || now.claim != old.claim) {
		v.changed(tx, old.claim)
	}
}

// affinitiesOf returns the node affinities of the volumes of some claims, and whether each claim has a volume.
func (v *volumes) affinitiesOf(namespace string, claims []string) (affinities []*corev1.NodeSelector, allBound bool) {
	for _, claim := range claims {
		volume := v.byClaim[types.NamespacedName{Namespace: namespace, Name: claim}]
		if volume == nil {
			return nil, false
		}
		if volume.affinity != nil {
			affinities = append(affinities, volume.affinity)
		}
	}
	return affinities, true
}
