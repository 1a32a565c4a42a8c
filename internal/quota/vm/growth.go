package vm

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// grownPrice returns the price of the launcher that is to carry out a hot-plug, worked out from one that runs. Charging
// it as soon as the spec has grown means that the migration adds nothing, and so is not refused.
func (r Rules) grownPrice(instance *Instance, m *Member, built Build) ledger.Price {
	p := cmp.Or(r.Platform, &defaultPlatform)
	// What KubeVirt has reported beyond the formula will be in the next launcher too.
	beyondFormula := max(cmp.Or(built.Overhead, r.Platform.overhead(instance, m.Launcher, built.Size))-p.formula(instance, built.Size), 0)
	overhead := min(p.formula(instance, instance.wanted)+min(beyondFormula, maxBytes), maxBytes)

	compute := ledger.Amounts{}
	p.addNextCPUs(compute, instance, m.Launcher)
	p.addNextMemory(compute, instance, m.Launcher, overhead)
	growth := ledger.NewPrice(compute).Minus(m.compute.Price)

	grown := *m
	grown.Launcher = new(*m.Launcher)
	grown.compute.Price, grown.Object.Cost.Price = m.compute.Price.Plus(growth), m.Object.Cost.Price.Plus(growth)
	next := &Build{Size: instance.wanted}
	if r.Platform != nil {
		next.Overhead = overhead
	}
	return r.cost(instance, &grown, next).Price
}

// addNextCPUs adds the CPU request and limit that KubeVirt will give to the guest's container in the launcher after l.
func (p *Platform) addNextCPUs(compute ledger.Amounts, instance *Instance, l *Launcher) {
	all := instance.wanted.MilliCPU + 1000*instance.threads
	request, limit := cmp.Or(instance.requested.MilliCPU, divideUp(all, p.cpuAllocationRatio)), instance.limit.MilliCPU
	switch {
	case instance.dedicatedCPUs:
		request, limit = all, all
	case limit == 0 && !l.compute.Price.Of(ledger.Key(corev1.ResourceLimitsCPU)).IsZero():
		limit = all // KubeVirt sets limits by itself in this namespace
	}
	compute[ledger.Key(corev1.ResourceCPU)] = ledger.Milli(uint64(request))
	compute[ledger.Key(corev1.ResourceRequestsCPU)] = ledger.Milli(uint64(request))
	compute[ledger.Key(corev1.ResourceLimitsCPU)] = ledger.Milli(uint64(limit))
}

// addNextMemory is addNextCPUs for memory and huge pages.
func (p *Platform) addNextMemory(compute ledger.Amounts, instance *Instance, l *Launcher, overhead int64) {
	guest, forGuest := instance.wanted.Bytes, min(p.ordinaryMemory(instance, instance.wanted), maxBytes)
	request, limit := forGuest, int64(0)
	if instance.hasOverheadIn(corev1.ResourceRequestsMemory) {
		request += overhead
	}
	switch {
	case instance.dedicatedCPUs:
		limit = forGuest + overhead
	case instance.limit.Bytes > 0 && instance.hugepages:
		limit = max(instance.limit.Bytes-guest, 0) + overhead
	case instance.limit.Bytes > 0:
		limit = instance.limit.Bytes + overhead
	case l.requestedBytes > 0:
		// A limit that KubeVirt sets by itself is a multiple of the request, which the namespace chooses.
		multiple := l.compute.Price.Of(ledger.Key(corev1.ResourceLimitsMemory)).Float() / float64(l.requestedBytes)
		limit = int64(min(float64(request)*multiple, maxBytes))
	}
	compute[ledger.Key(corev1.ResourceMemory)] = ledger.Units(uint64(request))
	compute[ledger.Key(corev1.ResourceRequestsMemory)] = ledger.Units(uint64(request))
	compute[ledger.Key(corev1.ResourceLimitsMemory)] = ledger.Units(uint64(limit))
	for _, part := range l.compute.Price {
		if strings.Contains(string(part.Key), corev1.ResourceHugePagesPrefix) {
			compute[part.Key] = ledger.Units(uint64(guest))
		}
	}
}
