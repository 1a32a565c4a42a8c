package launcher

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/vm"
	"github.com/berth-dev/berth/internal/quota/watch"
)

// objects is what the watches show of KubeVirt's objects.
type objects struct {
	instances        map[types.NamespacedName]*vm.Instance
	failedMigrations sets.Set[types.UID]
	// platforms has the KubeVirt objects, and platform is the oldest of them. KubeVirt allows only one.
	platforms map[types.NamespacedName]*vm.Platform
	platform  *vm.Platform
}

func newObjects() objects {
	return objects{
		instances: map[types.NamespacedName]*vm.Instance{}, failedMigrations: sets.New[types.UID](),
		platforms: map[types.NamespacedName]*vm.Platform{},
	}
}

// instance returns nil if the watch does not show an instance.
func (o *objects) instance(id instanceID) *vm.Instance {
	if instance := o.instances[id.NamespacedName]; instance != nil && instance.Version.UID == string(id.uid) {
		return instance
	}
	return nil
}

func (o *objects) kubeVirtNamespace() string {
	if o.platform == nil {
		return vm.DefaultNamespace
	}
	return o.platform.Namespace
}

func (s *Source) watches() []watch.Watch {
	type object = *unstructured.Unstructured
	return []watch.Watch{
		watch.Custom(vm.Instances, watch.Handler[object, *vm.Instance]{Read: vm.ReadInstance, Set: s.SetInstance, Delete: s.DeleteInstance}),
		watch.Custom(vm.Migrations, watch.Handler[object, vm.Migration]{Read: vm.ReadMigration, Set: s.SetMigration, Delete: s.DeleteMigration}),
		watch.Custom(vm.Platforms, watch.Handler[object, *vm.Platform]{Read: readPlatform, Set: s.setPlatform, Delete: s.deletePlatform}),
		watch.MetadataBeside(vm.Instances, corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), watch.Handler[*metav1.PartialObjectMetadata, types.UID]{
			Read: (*metav1.PartialObjectMetadata).GetUID, Set: s.disks.setClaim, Delete: s.disks.deleteClaim,
		}),
	}
}

// SetInstance takes in a new version of a VirtualMachineInstance.
func (s *Source) SetInstance(tx *engine.Tx, name types.NamespacedName, instance *vm.Instance) {
	old := s.objects.instances[name]
	s.objects.instances[name] = instance
	if old != nil && old.Version.UID != instance.Version.UID {
		s.orphan(tx, instanceID{name, types.UID(old.Version.UID)})
	}
	tx.Writes.Observe(hotPlugID(name), instance.Version)
	id := instanceID{name, types.UID(instance.Version.UID)}
	s.followDisks(tx, id)
	s.reprice(tx, id)
}

// DeleteInstance takes in the deletion of a VirtualMachineInstance.
func (s *Source) DeleteInstance(tx *engine.Tx, name types.NamespacedName, _ *vm.Instance) {
	if old := s.objects.instances[name]; old != nil {
		delete(s.objects.instances, name)
		s.orphan(tx, instanceID{name, types.UID(old.Version.UID)})
	}
}

// orphan marks the pods of an instance that is gone.
func (s *Source) orphan(tx *engine.Tx, id instanceID) {
	for _, p := range s.byInstance[id] {
		s.launchers[p].orphaned = true
	}
	tx.Writes.ObserveDeletion(hotPlugID(id.NamespacedName), string(id.uid))
	s.reprice(tx, id)
}

// SetMigration takes in a new version of a VirtualMachineInstanceMigration.
func (s *Source) SetMigration(tx *engine.Tx, name types.NamespacedName, migration vm.Migration) {
	if !migration.Failed {
		return
	}
	s.objects.failedMigrations.Insert(migration.UID)
	name.Name = migration.Instance
	if instance := s.objects.instances[name]; instance != nil {
		s.reprice(tx, instanceID{name, types.UID(instance.Version.UID)})
	}
}

// DeleteMigration takes in the deletion of a VirtualMachineInstanceMigration.
func (s *Source) DeleteMigration(_ *engine.Tx, _ types.NamespacedName, migration vm.Migration) {
	s.objects.failedMigrations.Delete(migration.UID)
}

func readPlatform(object *unstructured.Unstructured) *vm.Platform {
	platform, err := vm.ReadPlatform(object)
	if err != nil {
		klog.ErrorS(err, "Cannot read all of KubeVirt's settings, so the overhead of its launchers may be taken for less than it is",
			"kubevirt", klog.KObj(object))
	}
	return platform
}

func (s *Source) setPlatform(tx *engine.Tx, name types.NamespacedName, platform *vm.Platform) {
	s.objects.platforms[name] = platform
	s.choosePlatform(tx)
}

func (s *Source) deletePlatform(tx *engine.Tx, name types.NamespacedName, _ *vm.Platform) {
	delete(s.objects.platforms, name)
	s.choosePlatform(tx)
}

func (s *Source) choosePlatform(tx *engine.Tx) {
	o := &s.objects
	o.platform = nil
	if len(o.platforms) > 0 {
		o.platform = slices.MinFunc(slices.Collect(maps.Values(o.platforms)), func(a, b *vm.Platform) int {
			return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Namespace, b.Namespace))
		})
	}
	s.repriceAll(tx)
	tx.RulesChanged()
}
