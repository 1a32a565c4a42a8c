package gate_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/sandbox/kubevirt"
)

// Worked examples of how AAQ's modes charge a virtual machine.
func TestWorkedExamples(t *testing.T) {
	shard := alone(t)
	const (
		domainA  = "{cpu: {cores: 2}, memory: {guest: 4Gi}}"
		computeA = "cpu=200m memory=4365Mi"
		statusA  = "{currentCPUTopology: {cores: 2}, memory: {guestRequested: 4Gi}}"
	)
	for _, c := range []struct {
		name                    string
		mode                    aaq.VmiCalcConfigName
		domain, status, compute string
		// used is the use with one launcher, and is the limit too. If there is a migration, held is why its
		// target is refused under that limit, and then the limit and the use with both.
		used, held, then string
	}{
		{name: "dedicated", mode: aaq.DedicatedVirtualResources, domain: domainA, compute: computeA,
			used: "cpu/vmi=2 instances/vmi=1 memory/vmi=4Gi pods=0 requests.cpu=0 requests.cpu/vmi=2 requests.instances/vmi=1 requests.memory/vmi=4Gi"},
		{name: "virtual", mode: aaq.VirtualResources, domain: domainA, compute: computeA,
			used: "cpu=2 limits.cpu=2 limits.memory=4Gi memory=4Gi pods=1 requests.cpu=2 requests.memory=4Gi"},
		{name: "whole pod migrates", mode: aaq.VmiPodUsage, domain: domainA, compute: computeA,
			used: "pods=1 requests.cpu=200m requests.memory=4400Mi", then: "pods=1 requests.cpu=200m requests.memory=4400Mi"},
		{name: "ignored migrates", mode: aaq.IgnoreVmiCalculator, domain: domainA, compute: computeA,
			used: "requests.memory=4400Mi", held: "requested: requests.memory=4400Mi,", then: "requests.memory=8800Mi"},
		{name: "requests alone", mode: aaq.VirtualResources, domain: "{resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {cpu: 2, memory: 2Gi}}}", compute: computeA,
			used: "cpu=500m limits.cpu=500m limits.memory=1Gi memory=1Gi requests.cpu=500m requests.memory=1Gi"},
		{name: "topology", mode: aaq.DedicatedVirtualResources, compute: computeA,
			domain: "{cpu: {sockets: 2, cores: 2, threads: 2}, memory: {guest: 8Gi}, resources: {requests: {cpu: 1, memory: 2Gi}}}", used: "cpu/vmi=8 memory/vmi=8Gi"},
		{name: "hot-plug", mode: aaq.DedicatedVirtualResources, domain: "{cpu: {cores: 4}, memory: {guest: 8Gi}}", status: statusA, compute: computeA,
			used: "instances/vmi=1 memory/vmi=8Gi requests.cpu/vmi=4", then: "instances/vmi=1 memory/vmi=8Gi requests.cpu/vmi=4"},
		{name: "shrink", mode: aaq.VirtualResources, domain: "{cpu: {cores: 1}, memory: {guest: 2Gi}}", status: statusA, compute: computeA,
			used: "cpu=2 memory=4Gi", then: "cpu=2 memory=4Gi"},
		{name: "guest effective", mode: aaq.GuestEffectiveResources, domain: "{cpu: {cores: 1}, resources: {requests: {memory: 1Gi}}}", compute: "memory=1294Mi",
			used: "memory=1Gi requests.memory=1Gi"},
	} {
		t.Run(c.name, func(t *testing.T) {
			shard.inBothModes(t, func(w *world) {
				w.withPlatform("kubevirt")
				w.inMode(c.mode)
				ns, q := w.limited(c.used)
				vmi := &kubevirtv1.VirtualMachineInstance{ObjectMeta: in(ns, "a"), Spec: kubevirtv1.VirtualMachineInstanceSpec{Architecture: "amd64"}}
				w.Must(yaml.UnmarshalStrict([]byte(c.domain), &vmi.Spec.Domain))
				w.Must(yaml.UnmarshalStrict([]byte(c.status), &vmi.Status))
				w.Must(w.kubeVirt.Create(w.Context(), vmi))
				shape := kubevirt.NewInstance(ns, "a", 1, "1Gi")
				shape.UID = vmi.UID
				launch := func(pod *corev1.Pod) error {
					pod.Spec.Containers[0].Resources.Requests = amounts(c.compute)
					pod.Spec.InitContainers[0].Resources = corev1.ResourceRequirements{Requests: amounts("memory=35Mi")}
					return w.kubeVirt.Create(w.Context(), pod)
				}

				source := kubevirt.NewLauncher(shape)
				w.Must(launch(source))
				vmi.Status.NodeName = w.running(source).Spec.NodeName
				w.Must(w.kubeVirt.Update(w.Context(), vmi))
				w.uses(q, c.used)
				if c.then == "" {
					return
				}
				migration := &kubevirtv1.VirtualMachineInstanceMigration{ObjectMeta: in(ns, "a"), Spec: kubevirtv1.VirtualMachineInstanceMigrationSpec{VMIName: "a"}}
				w.Must(w.kubeVirt.Create(w.Context(), migration))
				target := kubevirt.NewTarget(shape, migration)
				if c.held != "" {
					w.denied(launch(target), c.held)
					raised := q.DeepCopy()
					raised.Spec.Hard = amounts(c.then)
					w.Must(w.Client.Patch(w.Context(), raised, client.MergeFrom(q)))
				}
				w.Must(launch(target))
				w.running(target)
				w.uses(q, c.then)
			})
		})
	}
}
