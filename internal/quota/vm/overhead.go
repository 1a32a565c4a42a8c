package vm

import (
	"cmp"
	goruntime "runtime"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	kubevirt "kubevirt.io/api/core/v1"
)

// A Platform is a KubeVirt object: one installation of KubeVirt.
type Platform struct {
	Namespace string
	Created   time.Time

	ratio    float64
	bindings map[string]kubevirt.InterfaceBindingPlugin
}

// ReadPlatform returns what it could read along with any error. Settings that are left out can only
// make the overhead smaller, and so a price higher.
func ReadPlatform(object *unstructured.Unstructured) (*Platform, error) {
	var kv kubevirt.KubeVirt
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &kv)
	config := kv.Spec.Configuration
	platform := &Platform{
		Namespace: object.GetNamespace(), Created: object.GetCreationTimestamp().Time,
		ratio: 1, bindings: ptr.Deref(config.NetworkConfiguration, kubevirt.NetworkConfiguration{}).Binding,
	}
	// KubeVirt refuses a ratio under 1, and ignores one that is not a number.
	if ratio, err := strconv.ParseFloat(ptr.Deref(config.AdditionalGuestMemoryOverheadRatio, ""), 64); err == nil && ratio > 1 {
		platform.ratio = ratio
	}
	return platform, err
}

const mebibyte = 1 << 20

// A footprint is the part of an instance's spec on which KubeVirt's memory overhead depends.
type footprint struct {
	fixed, requestedBytes int64
	// vcpus is used if the instance has no topology.
	vcpus       int64
	hasTopology bool
	bindings    []string
}

func footprintOf(vmi *kubevirt.VirtualMachineInstance, snp bool) footprint {
	domain, devices := vmi.Spec.Domain, vmi.Spec.Domain.Devices
	f := footprint{
		requestedBytes: bytesOf(domain.Resources.Requests[corev1.ResourceMemory]),
		vcpus:          divideUp(milliCPUOf(firstOf(corev1.ResourceCPU, domain.Resources.Limits, domain.Resources.Requests)), 1000),
		hasTopology:    domain.CPU != nil,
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
		{228, true}, // the launcher's own processes, and an I/O thread
		{32, ptr.Deref(devices.AutoattachGraphicsDevice, true)},
		{128, cmp.Or(vmi.Spec.Architecture, goruntime.GOARCH) == "arm64"},
		{1024, vfio},
		{1, slices.ContainsFunc(vmi.Spec.Volumes, func(v kubevirt.Volume) bool { return v.DownwardMetrics != nil })},
		{10, liveness},
		{10, readiness},
		{100, liveness || readiness},
		{256, snp || domain.LaunchSecurity != nil && domain.LaunchSecurity.SEV != nil},
		{53, devices.TPM != nil && ptr.Deref(devices.TPM.Enabled, true)},
		{100, vmi.IsCPUDedicated() || vmi.WantsToHaveQOSGuaranteed()},
	} {
		if part.applies {
			f.fixed += part.mebibytes * mebibyte
		}
	}
	return f
}

// overhead returns the bytes that KubeVirt added to a launcher which it built for a size. It rounds
// as KubeVirt does, so that taking them off leaves exactly what the tenant asked for.
func (p *Platform) overhead(instance *Instance, built Size) int64 {
	if p == nil {
		return 0
	}
	f := instance.footprint
	if f.hasTopology {
		f.vcpus = built.MilliCPU / 1000
	}
	if f.requestedBytes > 0 {
		// A hot-plug moves the request along with the guest's memory.
		f.requestedBytes = max(f.requestedBytes+built.Bytes-instance.wanted.Bytes, 0)
	}
	pageTables := divideUp(f.requestedBytes, 1000) * 1000 / 512
	sum := f.fixed + pageTables + max(f.vcpus, 1)*8*mebibyte
	sum += int64(min(float64(divideUp(sum, 1000))*(p.ratio-1), maxBytes/1000)) * 1000
	for _, name := range f.bindings {
		if extra := p.bindings[name].ComputeResourceOverhead; extra != nil {
			sum = min(sum+bytesOf(extra.Requests[corev1.ResourceMemory]), maxBytes)
		}
	}
	return sum
}

func divideUp(n, by int64) int64 { return (n + by - 1) / by }
