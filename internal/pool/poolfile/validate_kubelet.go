package poolfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"k8s.io/utils/ptr"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/text/quantity"
)

// The kubelet's own validation would link most of an API server, so its rules for the settings in common use are
// repeated here. A test compares the two.

// A kubeletCheck checks the settings that one machine gets from spec.kubelet, the patches and its groups.
type kubeletCheck struct {
	*validator
	patched *patchedKubelet
	config  kubeletconfig.KubeletConfiguration
	// layers are the fields from which config was merged, in order.
	layers []string
}

func (v *validator) checkKubelets() {
	patched := patchKubelet(v.spec)
	checked := map[string]bool{}
	for i := range v.spec.Machines {
		m := &v.spec.Machines[i]
		k, settings := &kubeletCheck{validator: v, patched: patched, layers: slices.Clone(patched.layers)}, []*runtime.RawExtension{{Raw: patched.json}}
		for j, group := range v.spec.MachineGroups {
			if group.Kubelet != nil && group.Has(m) {
				k.layers, settings = append(k.layers, item(groupsField, j)+".kubelet"), append(settings, group.Kubelet)
			}
		}
		// Machines of one role in the same groups have the same mistakes.
		kind := fmt.Sprint(k.layers, m.Has(berth.RoleMaster))
		if checked[kind] || v.problems.full() {
			continue
		}
		checked[kind] = true
		for _, layer := range settings {
			decodeOver(layer, &k.config)
		}
		k.checkChoices()
		k.checkRanges()
		k.checkResources()
		k.checkFitsPool(m)
		// A patch that was passed over may supply what one setting needs of another.
		if !patched.unsure {
			k.checkCombinations()
		}
	}
}

// decodeOver sets the fields that a component's settings have, and leaves the others.
func decodeOver[T any](settings *runtime.RawExtension, config *T) {
	if settings != nil {
		_ = json.Unmarshal(settings.Raw, config) // it was converted along this type when the pool file was read
	}
}

// at returns the field that has the last word on a setting.
func (k *kubeletCheck) at(setting string) string {
	for _, layer := range slices.Backward(k.layers) {
		if k.has(child(layer, setting)) || k.patched.patchSets(layer, setting) {
			return child(layer, setting)
		}
	}
	return child(k.layers[0], setting)
}

func (k *kubeletCheck) checkChoices() {
	c := &k.config
	choose := func(setting, value string, choices ...string) { k.checkChoice(k.at(setting), value, choices...) }
	choose("authorization.mode", string(c.Authorization.Mode), "Webhook", "AlwaysAllow")
	choose("configMapAndSecretChangeDetectionStrategy", string(c.ConfigMapAndSecretChangeDetectionStrategy), "Watch", "Cache", "Get")
	choose("cpuManagerPolicy", c.CPUManagerPolicy, "none", "static")
	choose("hairpinMode", c.HairpinMode, "promiscuous-bridge", "hairpin-veth", "none")
	choose("imagePullCredentialsVerificationPolicy", string(c.ImagePullCredentialsVerificationPolicy),
		"NeverVerify", "NeverVerifyPreloadedImages", "NeverVerifyAllowlistedImages", "AlwaysVerify")
	choose("logging.format", c.Logging.Format, logFormats...)
	choose("memoryManagerPolicy", c.MemoryManagerPolicy, "None", "Static")
	choose("memorySwap.swapBehavior", c.MemorySwap.SwapBehavior, "NoSwap", "LimitedSwap")
	choose("tlsMinVersion", c.TLSMinVersion, flagChoices["tls-min-version"]...)
	choose("topologyManagerPolicy", c.TopologyManagerPolicy, "none", "best-effort", "restricted", "single-numa-node")
	choose("topologyManagerScope", c.TopologyManagerScope, "container", "pod")
	for i, value := range c.EnforceNodeAllocatable {
		choose(item("enforceNodeAllocatable", i), value,
			"pods", "system-reserved", "system-reserved-compressible", "kube-reserved", "kube-reserved-compressible", "none")
	}
	for i, suite := range c.TLSCipherSuites {
		if suites := flagListChoices["tls-cipher-suites"]; !slices.Contains(suites, suite) && !k.problems.full() {
			k.report(k.at(item("tlsCipherSuites", i)), "the kubelet does not know %q%s", suite, suggest(suite, suites))
		}
	}
	for name, enabled := range inOrder(c.FeatureGates) {
		k.checkGate(k.at(entry("featureGates", name)), name, enabled)
	}
}

// checkRange passes over a setting that is left out.
func (s *source) checkRange(field string, value *int32, least, most int32) {
	if value != nil && (*value < least || *value > most) {
		s.report(field, "must be from %d to %d", least, most)
	}
}

func (s *source) checkAtLeast(field string, value *int32, least int32) {
	if value != nil && *value < least {
		s.report(field, "must be at least %d", least)
	}
}

func (k *kubeletCheck) checkRanges() {
	c := &k.config
	k.checkRange(k.at("port"), &c.Port, 0, 65535)
	k.checkRange(k.at("readOnlyPort"), &c.ReadOnlyPort, 0, 65535)
	k.checkRange(k.at("healthzPort"), c.HealthzPort, 0, 65535)
	k.checkRange(k.at("imageGCHighThresholdPercent"), c.ImageGCHighThresholdPercent, 0, 100)
	k.checkRange(k.at("imageGCLowThresholdPercent"), c.ImageGCLowThresholdPercent, 0, 100)
	k.checkRange(k.at("oomScoreAdj"), c.OOMScoreAdj, -1000, 1000)
	for setting, value := range inOrder(map[string]*int32{
		"maxPods": &c.MaxPods, "podsPerCore": &c.PodsPerCore, "nodeLeaseDurationSeconds": &c.NodeLeaseDurationSeconds,
		"kubeAPIQPS": c.KubeAPIQPS, "kubeAPIBurst": &c.KubeAPIBurst, "eventRecordQPS": c.EventRecordQPS, "eventBurst": &c.EventBurst,
		"registryPullQPS": c.RegistryPullQPS, "registryBurst": &c.RegistryBurst,
	}) {
		k.checkAtLeast(k.at(setting), value, 0)
	}
	k.checkAtLeast(k.at("containerLogMaxFiles"), c.ContainerLogMaxFiles, 2)
	k.checkAtLeast(k.at("containerLogMaxWorkers"), c.ContainerLogMaxWorkers, 1)
	k.checkAtLeast(k.at("maxParallelImagePulls"), c.MaxParallelImagePulls, 1)
	k.checkAtLeast(k.at("nodeStatusMaxImages"), c.NodeStatusMaxImages, -1)
	if period := c.ShutdownGracePeriod.Duration; period != 0 && period < time.Second {
		k.report(k.at("shutdownGracePeriod"), "must be 0s, or at least 1s")
	}
	if factor := c.MemoryThrottlingFactor; factor != nil && (*factor <= 0 || *factor > 1) {
		k.report(k.at("memoryThrottlingFactor"), "must be more than 0 and at most 1")
	}
	if c.PodLogsDir != "" && !path.IsAbs(c.PodLogsDir) {
		k.report(k.at("podLogsDir"), "must be an absolute path")
	}
	for i, server := range c.ClusterDNS {
		if _, err := netip.ParseAddr(server); err != nil {
			k.report(k.at(item("clusterDNS", i)), "must be an IP address")
		}
	}
}

var (
	reservableResources    = []string{"cpu", "memory", "ephemeral-storage", "pid"}
	alphaCPUManagerOptions = []string{"align-by-socket", "distribute-cpus-across-cores"}
	cpuManagerOptions      = append([]string{
		"full-pcpus-only", "distribute-cpus-across-numa", "strict-cpu-reservation", "prefer-align-cpus-by-uncorecache",
	}, alphaCPUManagerOptions...)
	evictionSignals = []string{
		"memory.available", "nodefs.available", "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree",
		"containerfs.available", "containerfs.inodesFree", "pid.available", "allocatableMemory.available",
	}
)

// checkResources checks the quantities and options that the configuration has as plain text.
func (k *kubeletCheck) checkResources() {
	c := &k.config
	k.checkMap("kubeReserved", c.KubeReserved, reservableResources, isAmount, amountRule)
	k.checkMap("systemReserved", c.SystemReserved, reservableResources, isAmount, amountRule)
	k.checkMap("cpuManagerPolicyOptions", c.CPUManagerPolicyOptions, cpuManagerOptions, isBoolean, "must be true or false")
	k.checkMap("evictionHard", c.EvictionHard, evictionSignals, isThreshold, thresholdRule)
	k.checkMap("evictionSoft", c.EvictionSoft, evictionSignals, isThreshold, thresholdRule)
	k.checkMap("evictionSoftGracePeriod", c.EvictionSoftGracePeriod, evictionSignals, isPeriod, "must be a duration with a unit, such as 90s")
	k.checkMap("evictionMinimumReclaim", c.EvictionMinimumReclaim, evictionSignals,
		func(text string) bool { return isAmount(text) || isThreshold(text) }, "must be a quantity such as 500Mi, or a share such as 5%")
	if c.ContainerLogMaxSize != "" && !isAmount(c.ContainerLogMaxSize) {
		k.report(k.at("containerLogMaxSize"), amountRule)
	}
	if !isCPUList(c.ReservedSystemCPUs) {
		k.report(k.at("reservedSystemCPUs"), "must be a list of CPUs, such as 0-3,8")
	}
}

const (
	amountRule    = "must be a quantity, such as 500m or 2Gi"
	thresholdRule = "must be a quantity above 0 such as 500Mi, or a share from 0% to 100%"
)

func (k *kubeletCheck) checkMap(setting string, values map[string]string, keys []string, isValid func(string) bool, rule string) {
	for key, value := range inOrder(values) {
		if field := k.at(entry(setting, key)); !slices.Contains(keys, key) {
			k.report(field, "the key must be %s%s", oneOf(keys), suggest(key, keys))
		} else if !isValid(value) {
			k.report(field, "%s", rule)
		}
	}
}

func isBoolean(text string) bool {
	_, err := strconv.ParseBool(text)
	return err == nil
}

func isAmount(text string) bool {
	amount, err := quantity.Parse(text)
	return err == nil && amount.Sign() >= 0
}

func isAboveZero(text string) bool {
	amount, err := quantity.Parse(text)
	return err == nil && amount.Sign() > 0
}

func isThreshold(text string) bool {
	if digits, isShare := strings.CutSuffix(text, "%"); isShare {
		share, err := strconv.ParseFloat(digits, 32)
		return err == nil && share >= 0 && share <= 100
	}
	return isAboveZero(text)
}

// isCPUList does not use the kubelet's parser, which would make a set of every number in a range.
func isCPUList(text string) bool {
	return text == "" || !slices.ContainsFunc(strings.Split(text, ","), func(span string) bool {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, badFirst := strconv.ParseUint(from, 10, 16)
		last, badLast := strconv.ParseUint(to, 10, 16)
		return badFirst != nil || badLast != nil || first > last
	})
}

func isPeriod(text string) bool {
	period, err := time.ParseDuration(text)
	return err == nil && period >= 0
}

// checkFitsPool refuses what the kubelet would take, but not next to Berth's containerd and kubeadm's static pods.
func (k *kubeletCheck) checkFitsPool(m *berth.Machine) {
	const staticPods = "/etc/kubernetes/manifests"
	if driver := k.config.CgroupDriver; driver != "" && driver != "systemd" {
		k.report(k.at("cgroupDriver"), "must be systemd or left out, since Berth runs containerd with that driver")
	}
	if folder := k.config.StaticPodPath; folder != "" && path.Clean(folder) != staticPods && m.Has(berth.RoleMaster) {
		k.report(k.at("staticPodPath"), "must be %s on a control-plane node, where kubeadm puts the control plane", staticPods)
	}
}

func (k *kubeletCheck) checkCombinations() {
	c := &k.config
	if low, high := ptr.Deref(c.ImageGCLowThresholdPercent, 80), ptr.Deref(c.ImageGCHighThresholdPercent, 85); low >= high {
		setting := "imageGCLowThresholdPercent"
		if c.ImageGCLowThresholdPercent == nil {
			setting = "imageGCHighThresholdPercent"
		}
		k.report(k.at(setting), "imageGCLowThresholdPercent, which is %d, must be below imageGCHighThresholdPercent, which is %d", low, high)
	}
	if least := cmp.Or(c.ImageMinimumGCAge.Duration, 2*time.Minute); c.ImageMaximumGCAge.Duration != 0 && c.ImageMaximumGCAge.Duration <= least {
		k.report(k.at("imageMaximumGCAge"), "must be longer than imageMinimumGCAge, which is %s", least)
	}
	if c.ShutdownGracePeriodCriticalPods.Duration > c.ShutdownGracePeriod.Duration {
		k.report(k.at("shutdownGracePeriodCriticalPods"), "must be at most shutdownGracePeriod, which is %s", c.ShutdownGracePeriod.Duration)
	}
	if ptr.Deref(c.SerializeImagePulls, false) && ptr.Deref(c.MaxParallelImagePulls, 1) > 1 {
		k.report(k.at("maxParallelImagePulls"), "must be 1 while serializeImagePulls is true")
	}
	for signal, threshold := range inOrder(c.EvictionSoft) {
		isOff := threshold == "0%" || threshold == "100%"
		if _, given := c.EvictionSoftGracePeriod[signal]; !given && !isOff && slices.Contains(evictionSignals, signal) {
			k.report(k.at(entry("evictionSoft", signal)), "needs an entry in evictionSoftGracePeriod")
		}
	}
	if c.CPUManagerPolicy == "static" && c.ReservedSystemCPUs == "" && !isAboveZero(c.KubeReserved["cpu"]) && !isAboveZero(c.SystemReserved["cpu"]) {
		k.report(k.at("cpuManagerPolicy"), "static needs some CPU set aside, in reservedSystemCPUs, systemReserved or kubeReserved")
	}
	if len(c.CPUManagerPolicyOptions) > 0 && cmp.Or(c.CPUManagerPolicy, "none") == "none" {
		k.report(k.at("cpuManagerPolicyOptions"), "needs cpuManagerPolicy: static")
	}
	for _, option := range alphaCPUManagerOptions {
		if _, given := c.CPUManagerPolicyOptions[option]; given && !c.FeatureGates["CPUManagerPolicyAlphaOptions"] && !c.FeatureGates["AllAlpha"] {
			k.report(k.at(entry("cpuManagerPolicyOptions", option)), "needs the feature gate CPUManagerPolicyAlphaOptions")
		}
	}
	if c.MemoryManagerPolicy == "Static" && len(c.ReservedMemory) == 0 {
		k.report(k.at("memoryManagerPolicy"), "Static needs reservedMemory")
	}
	if c.ReservedSystemCPUs != "" && c.SystemReservedCgroup+c.KubeReservedCgroup != "" {
		k.report(k.at("reservedSystemCPUs"), "cannot be set together with systemReservedCgroup or kubeReservedCgroup")
	}
	for i, what := range c.EnforceNodeAllocatable {
		switch field, what := k.at(item("enforceNodeAllocatable", i)), strings.TrimSuffix(what, "-compressible"); {
		case what == "system-reserved" && c.SystemReservedCgroup == "":
			k.report(field, "needs systemReservedCgroup")
		case what == "kube-reserved" && c.KubeReservedCgroup == "":
			k.report(field, "needs kubeReservedCgroup")
		case what == "none" && len(c.EnforceNodeAllocatable) > 1:
			k.report(field, "none must stand alone")
		}
	}
}
