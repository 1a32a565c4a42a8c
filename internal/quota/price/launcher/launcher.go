// Package launcher is the source of prices for KubeVirt's virt-launcher pods, which are charged by their virtual machine.
//
// Package vm has the arithmetic. This one follows KubeVirt's objects, prices the pods of one VirtualMachineInstance
// together, checks hot-plugs at admission, and says which helper pods are free. All of it is idle where KubeVirt is absent.
package launcher

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/quota/admit"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/specs"
	"github.com/berth-dev/berth/internal/quota/vm"
	"github.com/berth-dev/berth/internal/quota/worker"
)

const staleInstance = "the latest state of its VirtualMachineInstance has not been seen"

// A Source prices virt-launcher pods. Make one with New.
type Source struct {
	// Lookups has the pods about whose instance the API server must be asked.
	Lookups *worker.Queue[*price.Pod]

	engine   *engine.Engine
	admitter *admit.Admitter
	objects  objects
	disks    disks
	// launchers has what is known of each virt-launcher pod, and byInstance has the pods of each instance.
	launchers  map[*price.Pod]*launcher
	byInstance price.Index[instanceID]
}

// An instanceID names one VirtualMachineInstance.
type instanceID struct {
	types.NamespacedName
	uid types.UID
}

func instanceOf(r *price.Record) instanceID {
	return instanceID{types.NamespacedName{Namespace: r.Namespace, Name: r.Launcher.Name}, r.Launcher.UID}
}

// A launcher is what has been learned about one virt-launcher pod.
//
// Instances have their own watch, which may be behind that of pods. So before a pod is priced on an instance that is
// missing, or that a hot-plug may just have changed, the API server is asked.
type launcher struct {
	instance  instanceID
	firstSeen time.Time
	// minRevision is a revision that the instance had after the pod was created, or zero if none is known.
	minRevision uint64
	// orphaned is set once the instance is known to be gone.
	orphaned bool
	// queued is set while the pod is in Lookups.
	queued bool

	// bill is nil if the pod counts as an ordinary one. unknown says why it cannot be priced yet.
	bill    *vm.Bill
	unknown string
	// built is the size of the guest that the pod was made for.
	built *vm.Build
}

// isCurrent reports whether an instance is known to be no older than the pod.
func (l *launcher) isCurrent(instance *vm.Instance) bool {
	return l.minRevision != 0 && instance != nil && instance.Version.Revision >= l.minRevision
}

// New adds the source to a manager.
func New(m *manager.Manager, admitter *admit.Admitter) *Source {
	s := &Source{
		engine: m.Engine, admitter: admitter, objects: newObjects(), disks: newDisks(),
		launchers: map[*price.Pod]*launcher{}, byInstance: price.Index[instanceID]{},
	}
	s.Lookups = manager.NewQueue(m, manager.Ready, worker.Options[*price.Pod]{Name: "vmi_lookup", Workers: lookupWorkers, Process: s.lookUp})
	m.AddWatches(s.watches()...)
	m.AddWebhook(contract.PathHotPlug, s.admitHotPlug)
	m.Engine.AddSource(s)
	m.Engine.AddHandlers(engine.Handlers{
		PodChanged: s.podChanged,
		PodDeleted: s.podDeleted,
		SettingsChanged: func(tx *engine.Tx, old *specs.Settings) {
			if tx.Settings().VMMode != old.VMMode {
				s.repriceAll(tx)
				repriceKubeVirtHelpers(tx)
			}
		},
		AddRules: func(_ *engine.Tx, rules *contract.Rules) { rules.KubeVirtNamespace = s.objects.kubeVirtNamespace() },
	})
	m.Engine.View(func(tx *engine.Tx) { tx.Writes.AddWatch(hotPlugResource) })
	return s
}

func (s *Source) podChanged(tx *engine.Tx, p *price.Pod, old *price.Record) {
	if old == nil {
		s.disks.addImporter(p)
	}
	if l := s.launchers[p]; l != nil && (p.Launcher == nil || instanceOf(p.Record) != l.instance) {
		s.forget(tx, p)
	}
	if p.Launcher == nil {
		return
	}
	l := s.launchers[p]
	if l == nil {
		l = &launcher{instance: instanceOf(p.Record), firstSeen: time.Now()}
		s.launchers[p] = l
		s.byInstance.Add(l.instance, p)
	}
	if l.built == nil && p.Receipt != nil {
		l.built = p.Receipt.Guest
	}
	s.followDisks(tx, l.instance)
}

func (s *Source) podDeleted(tx *engine.Tx, p *price.Pod) {
	s.disks.removeImporter(p)
	s.forget(tx, p)
}

func (s *Source) forget(tx *engine.Tx, p *price.Pod) {
	if l := s.launchers[p]; l != nil {
		delete(s.launchers, p)
		s.byInstance.Remove(l.instance, p)
		s.followDisks(tx, l.instance)
		s.reprice(tx, l.instance)
	}
}

func (s *Source) reprice(tx *engine.Tx, id instanceID) {
	for _, p := range s.byInstance[id] {
		tx.Pods.Reprice(p) // Refresh adds the instance's other pods
		return
	}
}

func (s *Source) repriceAll(tx *engine.Tx) {
	for id := range s.byInstance {
		s.reprice(tx, id)
	}
}

// VirtualMachine returns the owner of a pod's instance, or nil.
func (s *Source) VirtualMachine(_ *engine.Tx, p *price.Pod) *metav1.OwnerReference {
	if l := s.launchers[p]; l != nil && s.objects.instance(l.instance) != nil {
		return s.objects.instance(l.instance).Machine
	}
	return nil
}
