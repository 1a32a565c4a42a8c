package launcher

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// disks tells which of CDI's pods fill a disk of a machine that holds room. With a storage class that waits for the
// first consumer, CDI starts only once the launcher has been released, and the launcher only once CDI is done.
type disks struct {
	// uids and names have the PersistentVolumeClaims that the watch shows.
	uids  map[types.NamespacedName]types.UID
	names map[types.UID]types.NamespacedName
	// released has the disks of each instance that holds room, and users how often each disk is among them.
	released map[instanceID][]string
	users    map[types.NamespacedName]int
	// importers has the pods that refer to each disk. Those with one UID may be in several namespaces.
	importers map[vm.DiskRef][]*price.Pod
}

func newDisks() disks {
	return disks{
		uids: map[types.NamespacedName]types.UID{}, names: map[types.UID]types.NamespacedName{},
		released: map[instanceID][]string{}, users: map[types.NamespacedName]int{}, importers: map[vm.DiskRef][]*price.Pod{},
	}
}

// refsOf returns nothing for a pod that is no importer.
func refsOf(r *price.Record) []vm.DiskRef {
	if importer := price.Detail[vm.Importer](r); importer != nil {
		return importer.Disks
	}
	return nil
}

// isAwaited reports whether a pod fills a disk of a machine that holds room.
func (d *disks) isAwaited(r *price.Record) bool {
	return slices.ContainsFunc(refsOf(r), func(ref vm.DiskRef) bool { return d.users[ref.NamespacedName]+d.users[d.names[ref.UID]] > 0 })
}

// addImporter is for a pod that is new. What it refers to never changes.
func (d *disks) addImporter(p *price.Pod) {
	for _, ref := range refsOf(p.Record) {
		d.importers[ref] = append(d.importers[ref], p)
	}
}

func (d *disks) removeImporter(p *price.Pod) {
	for _, ref := range refsOf(p.Record) {
		d.importers[ref] = slices.DeleteFunc(d.importers[ref], func(other *price.Pod) bool { return other == p })
		if len(d.importers[ref]) == 0 {
			delete(d.importers, ref)
		}
	}
}

func (d *disks) repriceImporters(tx *engine.Tx, ref vm.DiskRef) {
	for _, p := range d.importers[ref] {
		tx.Pods.Reprice(p)
	}
}

func (d *disks) setClaim(tx *engine.Tx, name types.NamespacedName, uid types.UID) {
	if d.uids[name] != uid {
		d.deleteClaim(tx, name, uid)
		d.uids[name], d.names[uid] = uid, name
		d.repriceImporters(tx, vm.DiskRef{UID: uid})
	}
}

func (d *disks) deleteClaim(tx *engine.Tx, name types.NamespacedName, _ types.UID) {
	if uid, known := d.uids[name]; known {
		delete(d.uids, name)
		delete(d.names, uid)
		d.repriceImporters(tx, vm.DiskRef{UID: uid})
	}
}

// setReleased takes in the disks of an instance that holds room, or none for any other.
func (d *disks) setReleased(tx *engine.Tx, id instanceID, claims []string) {
	old := d.released[id]
	if slices.Equal(old, claims) {
		return
	}
	if d.released[id] = claims; len(claims) == 0 {
		delete(d.released, id)
	}
	count := func(claims []string, change int) {
		for _, claim := range claims {
			name := types.NamespacedName{Namespace: id.Namespace, Name: claim}
			if d.users[name] += change; d.users[name] == 0 {
				delete(d.users, name)
			}
			d.repriceImporters(tx, vm.DiskRef{NamespacedName: name})
			d.repriceImporters(tx, vm.DiskRef{UID: d.uids[name]})
		}
	}
	count(claims, 1) // first, so that the importer of a disk that stays is free throughout
	count(old, -1)
}

// followDisks must be called whenever an instance or one of its launchers has changed. The launchers of an instance that
// is gone still hold its room, so its last known disks stand until they have ended.
func (s *Source) followDisks(tx *engine.Tx, id instanceID) {
	holdsRoom := func(p *price.Pod) bool { return p.Charged() && !p.Object.Waiting && !p.Finished && !p.Overdue }
	if !slices.ContainsFunc(s.byInstance.List(id), holdsRoom) {
		s.disks.setReleased(tx, id, nil)
	} else if instance := s.objects.instance(id); instance != nil {
		s.disks.setReleased(tx, id, instance.Disks)
	}
}
