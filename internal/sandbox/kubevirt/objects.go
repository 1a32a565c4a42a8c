package kubevirt

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/vm"
	"github.com/berth-dev/berth/internal/sandbox"
)

const mebibyte = 1 << 20

// NewInstance returns an instance with the spec and status that KubeVirt's defaults give it. They add no requests.
func NewInstance(namespace, name string, cpus uint32, memory string) *kubevirtv1.VirtualMachineInstance {
	vmi := &kubevirtv1.VirtualMachineInstance{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	vmi.Spec.Architecture, vmi.Status.Phase = "amd64", kubevirtv1.Pending
	resize(vmi, cpus, memory)
	takeSize(vmi)
	return vmi
}

func resize(vmi *kubevirtv1.VirtualMachineInstance, cpus uint32, memory string) {
	domain, guest := &vmi.Spec.Domain, resource.MustParse(memory)
	domain.CPU = &kubevirtv1.CPU{Sockets: cpus, Cores: 1, Threads: 1}
	domain.Memory = &kubevirtv1.Memory{Guest: &guest}
}

// takeSize makes the status say that the guest has the size of the spec.
func takeSize(vmi *kubevirtv1.VirtualMachineInstance) {
	cpu, guest := vmi.Spec.Domain.CPU, vmi.Spec.Domain.Memory.Guest
	vmi.Status.CurrentCPUTopology = &kubevirtv1.CPUTopology{Sockets: cpu.Sockets, Cores: cpu.Cores, Threads: cpu.Threads}
	vmi.Status.Memory = &kubevirtv1.MemoryStatus{GuestCurrent: guest, GuestRequested: guest}
}

// NewLauncher returns the pod for an instance of NewInstance. As with KubeVirt's default settings, it
// requests a tenth of each CPU, the guest's memory with an overhead, and a sidecar for the console.
func NewLauncher(vmi *kubevirtv1.VirtualMachineInstance) *corev1.Pod {
	domain := vmi.Spec.Domain
	requested := domain.Resources.Requests.Memory().Value()
	cpus, guest := int64(domain.CPU.Sockets), cmp.Or(requested, domain.Memory.Guest.Value())
	pageTables := (requested + 999) / 1000 * 1000 / 512
	overhead := pageTables + (260+8*cpus)*mebibyte
	devices := corev1.ResourceList{"devices.kubevirt.io/kvm": resource.MustParse("1")}
	for _, gpu := range domain.Devices.GPUs {
		count := devices[corev1.ResourceName(gpu.DeviceName)]
		devices[corev1.ResourceName(gpu.DeviceName)] = *resource.NewQuantity(count.Value()+1, resource.DecimalSI)
	}
	if len(domain.Devices.GPUs) > 0 {
		overhead += 1024 * mebibyte
	}
	reported := strconv.FormatInt(overhead, 10)
	if pages := domain.Memory.Hugepages; pages != nil {
		devices[corev1.ResourceName(corev1.ResourceHugePagesPrefix+pages.PageSize)], guest = *domain.Memory.Guest, 0
	} else if domain.Resources.OvercommitGuestOverhead {
		overhead = 0
	}
	amounts := func(milliCPU, bytes int64) corev1.ResourceList {
		return corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(bytes, resource.BinarySI),
		}
	}

	pod := sandbox.NewPod(vmi.Namespace, "", nil)
	pod.GenerateName = "virt-launcher-" + vmi.Name + "-"
	pod.Labels = map[string]string{kubevirtv1.AppLabel: vm.LauncherLabelValue, kubevirtv1.CreatedByLabel: string(vmi.UID)}
	pod.Annotations = map[string]string{kubevirtv1.DomainAnnotation: vmi.Name, vm.OverheadAnnotation: reported}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(vmi, kubevirtv1.VirtualMachineInstanceGroupVersionKind)}
	image := pod.Spec.Containers[0].Image
	compute := corev1.ResourceRequirements{Requests: amounts(100*cpus, guest+overhead), Limits: devices}
	compute.Requests[corev1.ResourceEphemeralStorage] = resource.MustParse("50M")
	pod.Spec.Containers = []corev1.Container{{Name: vm.ComputeContainer, Image: image, Resources: compute}}
	pod.Spec.InitContainers = []corev1.Container{{
		Name: "guest-console-log", Image: image, RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
		Resources: corev1.ResourceRequirements{Requests: amounts(5, 35e6), Limits: amounts(15, 60e6)},
	}}
	return pod
}

// NewTarget returns the launcher to which a migration moves an instance. It avoids the nodes of the
// instance's other launchers.
func NewTarget(vmi *kubevirtv1.VirtualMachineInstance, migration *kubevirtv1.VirtualMachineInstanceMigration) *corev1.Pod {
	pod := NewLauncher(vmi)
	pod.Labels[kubevirtv1.MigrationJobLabel], pod.Annotations[kubevirtv1.MigrationJobNameAnnotation] = string(migration.UID), migration.Name
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{kubevirtv1.CreatedByLabel: string(vmi.UID)}},
			TopologyKey:   corev1.LabelHostname,
		}},
	}}
	return pod
}
