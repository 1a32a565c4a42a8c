package gate

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/vm"
)

// kubeVirt is what the gate knows of KubeVirt's objects. All of it is empty where KubeVirt is absent.
type kubeVirt struct {
	instances map[types.NamespacedName]*vm.Instance
	hotPlugs  map[machine][]*hotPlug
	// failed has the migrations that have failed.
	failed    map[types.UID]struct{}
	platforms map[types.NamespacedName]*vm.Platform
	// platform is the oldest of them. KubeVirt allows only one.
	platform *vm.Platform
}

func (g *Gate) watchKubeVirt() []optionalWatch {
	return []optionalWatch{
		watchOptional(g, vm.Instances, vm.ReadInstance, g.setInstance, func(name types.NamespacedName, _ *vm.Instance) { g.setInstance(name, nil) }),
		watchOptional(g, vm.Migrations, vm.ReadMigration, g.setMigration, g.removeMigration),
		watchOptional(g, vm.Platforms, readPlatform, g.setPlatform, func(name types.NamespacedName, _ *vm.Platform) { g.setPlatform(name, nil) }),
	}
}

func (g *Gate) setInstance(name types.NamespacedName, instance *vm.Instance) {
	old := g.kubeVirt.instances[name]
	if instance == nil {
		delete(g.kubeVirt.instances, name)
	} else {
		g.kubeVirt.instances[name] = instance
	}
	if old != nil && (instance == nil || instance.Version.UID != old.Version.UID) {
		g.loseMachine(machine{name, types.UID(old.Version.UID)})
	}
	if instance != nil {
		g.endHotPlugs(machine{name, types.UID(instance.Version.UID)}, func(h *hotPlug) bool { return instance.Version.Follows(h.base) })
	}
}

func (g *Gate) setMigration(name types.NamespacedName, m vm.Migration) {
	if !m.Failed {
		return
	}
	g.kubeVirt.failed[m.UID] = struct{}{}
	name.Name = m.Instance
	if instance := g.kubeVirt.instances[name]; instance != nil {
		g.priceMachine(machine{name, types.UID(instance.Version.UID)})
	}
}

func (g *Gate) removeMigration(_ types.NamespacedName, m vm.Migration) {
	delete(g.kubeVirt.failed, m.UID)
}

func readPlatform(object *unstructured.Unstructured) *vm.Platform {
	platform, err := vm.ReadPlatform(object)
	if err != nil {
		klog.ErrorS(err, "Cannot read all of KubeVirt's settings, so the overhead of its launchers may be taken for less than it is", "kubevirt", klog.KObj(object))
	}
	return platform
}

func (g *Gate) setPlatform(name types.NamespacedName, platform *vm.Platform) {
	known := &g.kubeVirt
	if known.platforms[name] = platform; platform == nil {
		delete(known.platforms, name)
	}
	if known.platform = nil; len(known.platforms) > 0 {
		known.platform = slices.MinFunc(slices.Collect(maps.Values(known.platforms)), func(a, b *vm.Platform) int {
			return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Namespace, b.Namespace))
		})
	}
	g.priceMachines()
	g.arming.want()
}

func (k *kubeVirt) namespace() string {
	if k.platform == nil {
		return vm.DefaultNamespace
	}
	return k.platform.Namespace
}
