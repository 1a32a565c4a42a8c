package vm

import (
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
	kubevirt "kubevirt.io/api/core/v1"
)

// A Platform is a KubeVirt object: one installation of KubeVirt.
type Platform struct {
	Namespace string
	Created   time.Time

	// processBytes is the overhead for a launcher's own processes, and videoBytes that for a graphics device.
	processBytes, videoBytes int64
	// ratio multiplies the overhead.
	ratio    float64
	bindings map[string]kubevirt.InterfaceBindingPlugin
	// reportsOverhead is set if KubeVirt writes OverheadAnnotation on each launcher that it creates.
	reportsOverhead bool
	// memoryOvercommit is the memory of a guest that states no request, in percent of what its launcher requests for it.
	memoryOvercommit int64
	// cpuAllocationRatio is how many CPUs a guest that states no request has for each that its launcher requests.
	cpuAllocationRatio int64
}

// defaultPlatform is KubeVirt 1.6 to 1.9 with no settings. It stands for a release whose version cannot be read.
var defaultPlatform = Platform{processBytes: 220 * mebibyte, videoBytes: 32 * mebibyte, ratio: 1, memoryOvercommit: 100, cpuAllocationRatio: 10}

// ReadPlatform returns what it could read along with any error. Settings that are left out can only
// make the overhead smaller, and so a price higher.
func ReadPlatform(object *unstructured.Unstructured) (*Platform, error) {
	var kv kubevirt.KubeVirt
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &kv)
	config := kv.Spec.Configuration
	developer := ptr.Deref(config.DeveloperConfiguration, kubevirt.DeveloperConfiguration{})

	p := defaultPlatform
	p.Namespace, p.Created = object.GetNamespace(), object.GetCreationTimestamp().Time
	p.bindings = ptr.Deref(config.NetworkConfiguration, kubevirt.NetworkConfiguration{}).Binding
	// KubeVirt refuses a ratio under 1, and ignores one that is not a number.
	if ratio, err := strconv.ParseFloat(ptr.Deref(config.AdditionalGuestMemoryOverheadRatio, ""), 64); err == nil && ratio > 1 {
		p.ratio = ratio
	}
	if developer.MemoryOvercommit > 0 {
		p.memoryOvercommit = int64(developer.MemoryOvercommit)
	}
	if developer.CPUAllocationRatio > 0 {
		p.cpuAllocationRatio = min(int64(developer.CPUAllocationRatio), maxVCPUs)
	}
	disabled, _, _ := unstructured.NestedStringSlice(object.Object, "spec", "configuration", "developerConfiguration", "disabledFeatureGates")
	p.followRelease(kv.Status.ObservedKubeVirtVersion, developer.FeatureGates, disabled)
	return &p, err
}

// followRelease sets what differs between KubeVirt's releases, given the feature gates that are turned on and off.
func (p *Platform) followRelease(release string, enabled, disabled []string) {
	const reportGate = "VmiMemoryOverheadReport"
	p.reportsOverhead = slices.Contains(enabled, reportGate)
	v, err := version.ParseGeneric(release)
	if err != nil {
		return
	}
	before := func(minor uint) bool { return v.LessThan(version.MajorMinor(1, minor)) }
	switch {
	case before(5):
		p.processBytes, p.videoBytes = 210*mebibyte, 16*mebibyte
	case before(6):
		p.videoBytes = 16 * mebibyte
	case !before(10):
		p.processBytes = 240 * mebibyte
	}
	// The gate is alpha in 1.8, on by default in 1.9, and always on after that.
	switch {
	case before(8):
		p.reportsOverhead = false
	case !before(10), !before(9) && !slices.Contains(disabled, reportGate):
		p.reportsOverhead = true
	}
}
