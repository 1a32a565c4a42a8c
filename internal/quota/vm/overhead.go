package vm

import (
	"cmp"
	goruntime "runtime"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
	kubevirt "kubevirt.io/api/core/v1"
)

const mebibyte = 1 << 20

// A footprint is the part of an instance's spec on which KubeVirt's memory overhead depends.
type footprint struct {
	fixed int64
	// vcpus is used if the instance has no topology.
	vcpus       int64
	hasTopology bool
	graphics    bool
	passt       bool
	bindings    []string
}

// newerDomain has the fields of an instance's spec.domain that KubeVirt has added since 1.6, whose types Berth uses.
type newerDomain struct {
	LaunchSecurity struct {
		SNP *struct{} `json:"snp"`
	} `json:"launchSecurity"`
	Memory struct {
		ReservedOverhead struct {
			AddedOverhead resource.Quantity `json:"addedOverhead"`
		} `json:"reservedOverhead"`
	} `json:"memory"`
	Devices struct {
		Interfaces []struct {
			PasstBinding *struct{} `json:"passtBinding"`
		} `json:"interfaces"`
	} `json:"devices"`
}

func footprintOf(vmi *kubevirt.VirtualMachineInstance, newer *newerDomain) footprint {
	domain, devices := vmi.Spec.Domain, vmi.Spec.Domain.Devices
	f := footprint{
		fixed:       bytesOf(newer.Memory.ReservedOverhead.AddedOverhead),
		vcpus:       divideUp(milliCPUOf(firstOf(corev1.ResourceCPU, domain.Resources.Limits, domain.Resources.Requests)), 1000),
		hasTopology: domain.CPU != nil,
		graphics:    ptr.Deref(devices.AutoattachGraphicsDevice, true),
	}
	for _, nic := range newer.Devices.Interfaces {
		f.passt = f.passt || nic.PasstBinding != nil
	}
	vfio := len(devices.GPUs)+len(devices.HostDevices) > 0
	for _, nic := range devices.Interfaces {
		vfio = vfio || nic.SRIOV != nil
		if nic.Binding != nil && !slices.Contains(f.bindings, nic.Binding.Name) {
			f.bindings = append(f.bindings, nic.Binding.Name)
		}
	}
	executes := func(probe *kubevirt.Probe) bool { return probe != nil && probe.Exec != nil }
	liveness, readiness := executes(vmi.Spec.LivenessProbe), executes(vmi.Spec.ReadinessProbe)

	for _, part := range []struct {
		mebibytes int64
		applies   bool
	}{
		{8, true}, // an I/O thread
		{128, cmp.Or(vmi.Spec.Architecture, goruntime.GOARCH) == "arm64"},
		{1024, vfio},
		{1, slices.ContainsFunc(vmi.Spec.Volumes, func(v kubevirt.Volume) bool { return v.DownwardMetrics != nil })},
		{10, liveness},
		{10, readiness},
		{100, liveness || readiness},
		{256, newer.LaunchSecurity.SNP != nil || domain.LaunchSecurity != nil && domain.LaunchSecurity.SEV != nil},
		{53, devices.TPM != nil && ptr.Deref(devices.TPM.Enabled, true)},
		{100, vmi.IsCPUDedicated() || vmi.WantsToHaveQOSGuaranteed()},
	} {
		if part.applies {
			f.fixed += part.mebibytes * mebibyte
		}
	}
	return f
}

// overhead returns the bytes that KubeVirt added to a launcher which it built for a size. It is zero without a platform.
func (p *Platform) overhead(instance *Instance, l *Launcher, built Size) int64 {
	if p == nil {
		return 0
	}
	formula := p.formula(instance, built)
	if !p.reportsOverhead || l.reportedOverhead == 0 {
		return formula
	}
	// A launcher from before the reports were turned on may have its tenant's own figure, copied from the instance.
	// So a report never takes off what the instance asks for.
	return min(l.reportedOverhead, max(formula, l.requestedBytes-p.ordinaryMemory(instance, built)))
}

// ordinaryMemory returns the memory that a launcher for some size requests, without the overhead and huge pages.
func (p *Platform) ordinaryMemory(instance *Instance, size Size) int64 {
	request := instance.memoryRequestAt(size)
	if instance.requested.Bytes == 0 {
		request = cmp.Or(instance.limit.Bytes, wholeOf(size.Bytes, p.memoryOvercommit))
	}
	if instance.hugepages {
		return max(request-size.Bytes, 0)
	}
	return request
}

// wholeOf returns the amount of which n is the given percentage, rounded down.
func wholeOf(n, percent int64) int64 {
	if n > maxBytes/100 {
		return n
	}
	return n * 100 / percent
}

// formula works out the overhead of a launcher for some size. It rounds as KubeVirt does, so that taking the overhead
// off leaves exactly what the tenant asked for.
func (p *Platform) formula(instance *Instance, built Size) int64 {
	f := instance.footprint
	if f.hasTopology {
		f.vcpus = built.MilliCPU / 1000
	}
	pageTables := divideUp(instance.memoryRequestAt(built), 1000) * 1000 / 512
	sum := p.processBytes + f.fixed + pageTables + max(f.vcpus, 1)*8*mebibyte
	if f.graphics {
		sum += p.videoBytes
	}
	sum += int64(min(float64(divideUp(sum, 1000))*(p.ratio-1), maxBytes/1000)) * 1000
	// The ratio does not apply to what the network needs.
	if f.passt {
		sum += 250 * mebibyte
	}
	for _, name := range f.bindings {
		if extra := p.bindings[name].ComputeResourceOverhead; extra != nil {
			sum = min(sum+bytesOf(extra.Requests[corev1.ResourceMemory]), maxBytes)
		}
	}
	return sum
}

func divideUp(n, by int64) int64 { return (n + by - 1) / by }
