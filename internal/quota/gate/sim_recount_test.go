package gate

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// The recount works from the stored objects alone, and shares no pricing with the gate.

// A simUse has an amount for each of simKeys.
type simUse [4]int64

var simKeys = [4]corev1.ResourceName{corev1.ResourceRequestsCPU, corev1.ResourcePods, "gpu.devices.berth.dev/count", "gpu.devices.berth.dev/memory"}

func (u simUse) plus(other simUse) simUse {
	for i := range u {
		u[i] += other[i]
	}
	return u
}

func limitsOf(hard corev1.ResourceList) (limits simUse) {
	for i, key := range simKeys {
		limit := hard[key]
		limits[i] = limit.Value()
	}
	return limits
}

// holds reports whether a pod, which may be nil, is past the gate and has not ended.
func holds(pod *corev1.Pod) bool {
	return pod != nil && !isGated(pod) && pod.Status.Phase != corev1.PodSucceeded &&
		(pod.DeletionTimestamp == nil || time.Since(pod.DeletionTimestamp.Time) < time.Duration(*pod.DeletionGracePeriodSeconds)*time.Second)
}

func deviceUse(namespace string, memory int64) simUse {
	return simUse{0, 0, simDevices[namespace], simDevices[namespace] * memory}
}

func allocatedUse(claim *resourceapi.ResourceClaim) simUse {
	switch allocation := claim.Status.Allocation; {
	case allocation == nil:
		return simUse{}
	case allocation.Devices.Results[0].Pool == largeDevices.Name:
		return deviceUse(claim.Namespace, largeMemory)
	default:
		return deviceUse(claim.Namespace, smallMemory)
	}
}

// useIn counts a claim that a released pod has yet to get at the least that it can cost.
func (s *simulation) useIn(namespace string) (use simUse) {
	var (
		claims   []string
		machines []types.UID
	)
	for _, claim := range s.claims.rows {
		if claim.Namespace == namespace && claim.Status.Allocation != nil {
			use, claims = use.plus(allocatedUse(claim)), append(claims, claim.Name)
		}
	}
	for _, pod := range s.pods.rows {
		switch {
		case pod.Namespace != namespace || !holds(pod):
		case !isLauncher(pod):
			use = use.plus(simUse{s.knownPriceOf(pod), 1})
			if name := claimNameOf(pod); name != "" && !slices.Contains(claims, name) {
				use, claims = use.plus(deviceUse(namespace, smallMemory)), append(claims, name)
			}
		case !slices.Contains(machines, pod.OwnerReferences[0].UID):
			use, machines = use.plus(simUse{0, 1}), append(machines, pod.OwnerReferences[0].UID)
			if instance := s.instanceOf(pod); instance != nil {
				use = use.plus(simUse{max(instance.running, instance.wanted)})
			}
		}
	}
	return use
}

// A simAccount is a quota with its use.
type simAccount struct {
	id      ledger.QuotaID
	members []string
	// order is the annotation, which is empty for the order fair.
	order      string
	used, hard simUse
}

func (a simAccount) hasRoom(ask simUse) bool {
	for i := range ask {
		if ask[i] > 0 && a.used[i]+ask[i] > a.hard[i] {
			return false
		}
	}
	return true
}

// recount returns the cluster quota last.
func (s *simulation) recount() (accounts []simAccount) {
	if len(s.clusterQuotas.rows) == 0 {
		return nil
	}
	stored := s.clusterQuotas.rows[0]
	shared := simAccount{id: ledger.QuotaID{Name: simQuota}, order: stored.Annotations[aaq.OrderAnnotation], hard: limitsOf(stored.Spec.Quota.Hard)}
	for _, quota := range s.quotas.rows {
		name := quota.Namespace
		own := simAccount{ledger.QuotaID{Namespace: name, Name: simQuota}, []string{name}, quota.Annotations[aaq.OrderAnnotation], s.useIn(name), limitsOf(quota.Spec.Hard)}
		if namespace, _ := s.namespaces.named("", name); namespace.Labels[simMember] != "" {
			shared.members, shared.used = append(shared.members, name), shared.used.plus(own.used)
		}
		accounts = append(accounts, own)
	}
	return append(accounts, shared)
}

// checkLimits follows each write. Terms bind only the writes that began after they were stored. A write
// that takes up room which was held before, as an allocation does, passes zero for since.
func (s *simulation) checkLimits(before []simAccount, since uint64) {
	for i, a := range s.recount()[:len(before)] {
		for k, key := range simKeys {
			switch {
			case a.used[k] <= before[i].used[k] || s.tightened[a.id] > since:
			case a.used[k] > a.hard[k]:
				s.fail("%s of quota %v has gone from %d to %d, past its limit of %d", key, a.id, before[i].used[k], a.used[k], a.hard[k])
			case a.used[k] == a.hard[k]:
				s.reached[gotFull]++
			}
		}
	}
}

// askOf returns what the release of a pod would add, in a cluster at rest.
func (s *simulation) askOf(pod *corev1.Pod) simUse {
	if instance := s.instanceOf(pod); instance != nil {
		return simUse{instance.wanted, 1}
	}
	ask, name := simUse{s.priceOf(pod), 1}, claimNameOf(pod)
	if claim, found := s.claims.named(pod.Namespace, name); name != "" && (!found || claim.Status.Allocation == nil) {
		return ask.plus(deviceUse(pod.Namespace, map[int]int64{1: smallMemory, 2: largeMemory}[len(s.slices.rows)]))
	}
	return ask
}

// checkLedger checks that the ledger of a cluster at rest is exact. It returns the accounts.
func (s *simulation) checkLedger() []simAccount {
	clear(s.sidecar.repriced)
	accounts := s.recount()
	for _, a := range accounts {
		usage := s.leader.usage(a.id)
		if usage.Unknown != nil {
			s.fail("at rest the use of quota %v is in doubt: %s", a.id, usage.Unknown.Why)
		}
		used := usage.Used
		s.note("at rest quota %s/%s has %s CPUs in use, and %d pods wait", a.id.Namespace, a.id.Name, used[ledger.Key(simKeys[0])], usage.Waiting)
		for k, key := range simKeys {
			if got := used[ledger.Key(key)]; got != ledger.Units(uint64(a.used[k])) {
				s.fail("at rest the ledger has %s of %s in quota %v, and the recount %d", got, key, a.id, a.used[k])
			}
		}
	}
	return accounts
}

// checkRest checks that the ledger is exact, and that no pod waits without need.
func (s *simulation) checkRest() {
	if s.failure != "" {
		return
	}
	accounts := s.checkLedger()
	for _, pod := range s.pods.rows {
		stops := func(a simAccount) bool {
			return slices.Contains(a.members, pod.Namespace) && slices.ContainsFunc(s.pods.rows, func(other *corev1.Pod) bool {
				ahead := a.order == aaq.OrderStrict && isGated(other) && slices.Contains(a.members, other.Namespace)
				return (other == pod || ahead) && !a.hasRoom(s.askOf(other))
			})
		}
		switch {
		case !isGated(pod):
		case slices.ContainsFunc(accounts, stops):
			s.reached[gotWaiter]++
		default:
			s.fail("%s fits, and still waits", simLabel{pod})
		}
	}
}
