package kubevirt

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Machine is an instance with its pods. Each method is one of KubeVirt's steps.
type Machine struct {
	Instance *kubevirtv1.VirtualMachineInstance
	// Source has the guest. Target and Migration are those of the latest migration.
	Source, Target *corev1.Pod
	Migration      *kubevirtv1.VirtualMachineInstanceMigration

	controller *Controller
}

// Start creates an instance and its launcher.
func (c *Controller) Start(ctx context.Context, vmi *kubevirtv1.VirtualMachineInstance) (*Machine, error) {
	if err := c.Create(ctx, vmi); err != nil {
		return nil, err
	}
	m := &Machine{Instance: vmi, Source: NewLauncher(vmi), controller: c}
	return m, c.Create(ctx, m.Source)
}

// Boot waits for the launcher to run, and puts the instance on its node.
func (m *Machine) Boot(ctx context.Context) error { return m.moveTo(ctx, m.Source) }

func (m *Machine) moveTo(ctx context.Context, pod *corev1.Pod) error {
	if err := poll(ctx, func() (bool, error) {
		err := m.controller.Get(ctx, client.ObjectKeyFromObject(pod), pod)
		return pod.Status.Phase == corev1.PodRunning, err
	}); err != nil {
		return fmt.Errorf("wait for %s to run: %w", pod.Name, err)
	}
	m.Instance.Status.NodeName, m.Instance.Status.Phase = pod.Spec.NodeName, kubevirtv1.Running
	return m.controller.Update(ctx, m.Instance)
}

// HotPlug changes the size in the spec. A migration carries it out. If the change is refused, the instance keeps its
// size, and KubeVirt would try again. KubeVirt also adds CPUs before the guest has booted, and once a migration has
// its target. That launcher then stays as it was made.
func (m *Machine) HotPlug(ctx context.Context, cpus uint32, memory string) error {
	resized := m.Instance.DeepCopy()
	resize(resized, cpus, memory)
	if err := m.controller.Update(ctx, resized); err != nil {
		return err
	}
	*m.Instance = *resized
	return nil
}

// Migrate creates a migration and its target.
func (m *Machine) Migrate(ctx context.Context) error {
	m.Migration = &kubevirtv1.VirtualMachineInstanceMigration{
		ObjectMeta: metav1.ObjectMeta{Namespace: m.Instance.Namespace, GenerateName: m.Instance.Name + "-"},
		Spec:       kubevirtv1.VirtualMachineInstanceMigrationSpec{VMIName: m.Instance.Name},
	}
	if err := m.controller.Create(ctx, m.Migration); err != nil {
		return err
	}
	return m.CreateTarget(ctx)
}

// CreateTarget creates the target of the latest migration. KubeVirt repeats this step for as long as it is refused.
func (m *Machine) CreateTarget(ctx context.Context) error {
	m.Target = NewTarget(m.Instance, m.Migration)
	return m.controller.Create(ctx, m.Target)
}

// SlotsTaken returns how many of a namespace's migrations count against KubeVirt's limits on parallel migrations. Those
// are the unfinished ones that have a target, whether it runs or not.
func (c *Controller) SlotsTaken(ctx context.Context, namespace string) (taken int, err error) {
	var (
		migrations kubevirtv1.VirtualMachineInstanceMigrationList
		pods       corev1.PodList
	)
	err = errors.Join(c.List(ctx, &migrations, client.InNamespace(namespace)), c.List(ctx, &pods, client.InNamespace(namespace)))
	for _, migration := range migrations.Items {
		isTarget := func(pod corev1.Pod) bool { return pod.Labels[kubevirtv1.MigrationJobLabel] == string(migration.UID) }
		if !migration.IsFinal() && slices.ContainsFunc(pods.Items, isTarget) {
			taken++
		}
	}
	return taken, err
}

// HandOver waits for the target to run, and moves the instance to its node.
func (m *Machine) HandOver(ctx context.Context) error { return m.moveTo(ctx, m.Target) }

// EndSource has the old launcher finish, as it does once the guest has left it.
func (m *Machine) EndSource(ctx context.Context) error {
	old := m.Source
	m.Source = m.Target
	return m.end(ctx, old, corev1.PodSucceeded)
}

// Complete gives the guest the size of its spec, and marks the migration as a success.
func (m *Machine) Complete(ctx context.Context) error {
	takeSize(m.Instance)
	return errors.Join(m.controller.Update(ctx, m.Instance), m.conclude(ctx, kubevirtv1.MigrationSucceeded))
}

// Fail marks the migration as a failure.
func (m *Machine) Fail(ctx context.Context) error { return m.conclude(ctx, kubevirtv1.MigrationFailed) }

// EndTarget has the target of a failed migration give up.
func (m *Machine) EndTarget(ctx context.Context) error { return m.end(ctx, m.Target, corev1.PodFailed) }

func (m *Machine) conclude(ctx context.Context, phase kubevirtv1.VirtualMachineInstanceMigrationPhase) error {
	m.Migration.Status.Phase = phase
	return m.controller.Update(ctx, m.Migration)
}

func (m *Machine) end(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase) error {
	return m.controller.Status().Patch(ctx, pod, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"phase":%q}}`, phase)))
}
