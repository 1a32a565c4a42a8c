package gate

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubevirt "kubevirt.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// A simInstance is a VirtualMachineInstance, with the CPUs of its spec and of its status.
type simInstance struct {
	metav1.ObjectMeta
	wanted, running int64
	node            string
	// arriving is set from the move to a new node until the status has the new size. KubeVirt makes no
	// hot-plug then.
	arriving bool
}

func (i *simInstance) MarshalJSON() ([]byte, error) {
	phase := kubevirt.Running
	if i.node == "" {
		phase = kubevirt.Pending
	}
	return fmt.Appendf(nil, `{"kind":"VirtualMachineInstance","metadata":{"uid":%q,"resourceVersion":%q},"spec":{"domain":{"cpu":{"sockets":%d}}},`+
		`"status":{"phase":%q,"nodeName":%q,"currentCPUTopology":{"sockets":%d}}}`, i.UID, i.ResourceVersion, i.wanted, phase, i.node, i.running), nil
}

func (i *simInstance) read() *vm.Instance {
	data, _ := i.MarshalJSON()
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(data); err != nil {
		panic(err)
	}
	return vm.ReadInstance(&object)
}

type simMigration struct {
	metav1.ObjectMeta
	instance string
	failed   bool
}

func (m *simMigration) read() vm.Migration {
	return vm.Migration{UID: m.UID, Instance: m.instance, Failed: m.failed}
}

func isLauncher(pod *corev1.Pod) bool { return pod.Labels[kubevirt.AppLabel] != "" }
func isTarget(pod *corev1.Pod) bool   { return pod.Labels[kubevirt.MigrationJobLabel] != "" }

// instanceOf returns nil for a pod that is no launcher, or whose instance is gone.
func (s *simulation) instanceOf(pod *corev1.Pod) *simInstance {
	if !isLauncher(pod) {
		return nil
	}
	owner := pod.OwnerReferences[0]
	return s.instances.now(&simInstance{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: owner.Name, UID: owner.UID}})
}

// changeInstance reports whether the instance is still there.
func (s *simulation) changeInstance(earlier *simInstance, change func(*simInstance)) bool {
	stored := s.instances.now(earlier)
	if stored != nil {
		changed := *stored
		change(&changed)
		s.commit(0, func() { s.instances.put(&changed) })
	}
	return stored != nil
}

func (s *simulation) deleteInstance(earlier *simInstance) {
	if instance := s.instances.now(earlier); instance != nil {
		s.commit(0, func() { s.instances.drop(instance) })
	}
}

// startMachine and what it calls take KubeVirt's steps.
func (s *simulation) startMachine(namespace string) {
	instance := &simInstance{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("vm-", s.random.IntN(2)), UID: s.newUID()}, wanted: s.between(1, 3)}
	if _, taken := s.instances.named(namespace, instance.Name); taken {
		return
	}
	instance.running = instance.wanted
	s.commit(0, func() { s.instances.put(instance) })
	s.launch(instance, nil, func(source *corev1.Pod) {
		s.changeInstance(instance, func(i *simInstance) { i.node = source.Name })
		s.keepSize(instance, source)
	})
}

// launch makes a launcher, which may be for a migration, and calls running once it is on a node of its name.
func (s *simulation) launch(instance *simInstance, m *simMigration, running func(*corev1.Pod)) {
	gone := func() bool { return s.instances.now(instance) == nil }
	if gone() || m != nil && s.hasFailed(m) {
		return
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: instance.Namespace, GenerateName: "launcher-", Labels: map[string]string{kubevirt.AppLabel: vm.LauncherLabelValue},
		OwnerReferences: []metav1.OwnerReference{{Kind: kubevirt.VirtualMachineInstanceGroupVersionKind.Kind, Name: instance.Name, UID: instance.UID}},
	}}
	pod.Spec.Containers = []corev1.Container{{Name: vm.ComputeContainer}}
	if m != nil {
		pod.Labels[kubevirt.MigrationJobLabel] = string(m.UID)
	}
	s.createPod(pod, false, func(pod *corev1.Pod) {
		if pod == nil {
			s.after(time.Second, func() { s.launch(instance, m, running) })
			return
		}
		if m != nil && isGated(pod) {
			s.fail("%s waits, and takes a migration slot", simLabel{pod})
		}
		s.when(gone, func() { s.deletePod(pod) })
		if m != nil {
			s.when(func() bool { return s.hasFailed(m) }, func() { s.deletePod(pod) })
		}
		s.when(func() bool { return holds(s.pods.now(pod)) }, func() {
			s.changePod(pod, func(pod *corev1.Pod) { pod.Spec.NodeName = pod.Name })
			s.soon(func() { running(pod) })
		})
	})
}

func (s *simulation) hasFailed(m *simMigration) bool {
	stored := s.migrations.now(m)
	return stored != nil && stored.failed
}

// keepSize migrates a guest whenever its spec has another size, until a migration succeeds.
func (s *simulation) keepSize(instance *simInstance, source *corev1.Pod) {
	s.when(func() bool {
		now := s.instances.now(instance)
		return now != nil && now.wanted != now.running
	}, func() {
		uid := s.newUID()
		m, moved := &simMigration{ObjectMeta: metav1.ObjectMeta{Namespace: instance.Namespace, Name: string(uid), UID: uid}, instance: instance.Name}, false
		s.commit(0, func() { s.migrations.put(m) })
		if s.unlucky(25) {
			s.after(s.milliseconds(simPick(s, 30, 3_000)), func() {
				if !moved {
					s.commit(0, func() { s.migrations.put(&simMigration{m.ObjectMeta, m.instance, true}) })
					s.keepSize(instance, source)
				}
			})
		}
		s.launch(instance, m, func(target *corev1.Pod) {
			moved = !s.hasFailed(m) && s.changeInstance(instance, func(i *simInstance) { i.node, i.arriving = target.Name, true })
			if !moved {
				return
			}
			s.soon(func() { s.finishPod(source) })
			s.soon(func() {
				s.changeInstance(instance, func(i *simInstance) {
					if i.wanted > i.running {
						s.reached[gotGrowth]++
					}
					i.running, i.arriving = i.wanted, false
				})
				s.keepSize(instance, target)
			})
		})
	})
}

// disturbMachine stops a machine, or changes its size once or twice.
func (s *simulation) disturbMachine() {
	if len(s.instances.rows) == 0 {
		return
	}
	instance := simPick(s, slices.Clone(s.instances.rows)...)
	if s.chance(25) {
		s.deleteInstance(instance)
		return
	}
	s.hotPlug(instance)
	if s.chance(50) {
		s.after(s.milliseconds(60), func() { s.hotPlug(instance) })
	}
}

func (s *simulation) hotPlug(earlier *simInstance) {
	old := s.instances.now(earlier)
	if old == nil || old.node == "" || old.arriving {
		return
	}
	changed := *old
	changed.wanted = s.between(1, 5)
	s.admit(simReview{path: contract.PathHotPlug, resource: vm.Instances, object: &changed, old: old}, func(uint64) bool {
		return s.instances.now(old) == old && s.changeInstance(old, func(i *simInstance) { *i = changed })
	}, nil)
}
