package gate

import (
	"net/http"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// The milestones that too few seeds come to for TestSimulation to ask for them.
const (
	gotNameOfFailed        milestone = "a create under the name of a failed one, after a limit is lowered"
	gotNameOfDeleted       milestone = "a create under the name of a deleted pod, after a limit is lowered"
	gotSharersOvertaken    milestone = "pods that share a claim, decided before the last leader's write lands"
	gotReleaseAcrossSwitch milestone = "a release that is decided before a sidecar is added or removed, and tried after"
)

// A change to the model changes what each seed does. Then look for other seeds that reach these milestones, and that
// pass a limit without the code for their case: the check of a create's name in Ledger.Check, the cancelling of all a
// namespace's deferred releases at once, and Ledger.OutdateReleases.
func TestSimulationOfRareCases(t *testing.T) {
	for m, seed := range map[milestone]uint64{
		gotNameOfFailed: 327, gotNameOfDeleted: 251, gotSharersOvertaken: 17092, gotReleaseAcrossSwitch: 11915,
	} {
		s := simulate(t, seed, nil)
		if s.failure != "" {
			t.Errorf("%s: seed %d: %s", m, seed, s.failure)
		} else if s.reached[m] == 0 {
			t.Errorf("seed %d no longer has %s", seed, m)
		}
	}
}

// reuseName creates a pod that names its node, and again after a limit is lowered. Either the first create fails, or
// its pod is deleted while the watch is stalled.
func (s *simulation) reuseName(namespace string) {
	second := s.newPod(namespace)
	second.Name, second.GenerateName, second.Spec.NodeName = "reused", "", "node"
	first := second.DeepCopy()
	if s.chance(50) {
		first.Labels = map[string]string{simFails: "true"}
	}
	s.createPod(first, false, func(stored *corev1.Pod) {
		s.after(100*time.Millisecond, func() {
			if stored != nil && s.pods.watch != nil {
				s.pods.watch.stalled = time.Now().Add(s.milliseconds(2_000))
				s.deletePod(stored)
			}
			old, _ := s.quotas.named(namespace, simQuota)
			lowered := old.DeepCopy()
			lowered.Generation++
			lowered.Spec.Hard[corev1.ResourceRequestsCPU] = *resource.NewQuantity(s.between(1, 3), resource.DecimalSI)
			id := ledger.QuotaID{Namespace: namespace, Name: simQuota}
			simWriteTerms(&s.quotas, simReview{resource: simQuotaResource}, old, lowered, id)
			s.after(100*time.Millisecond, func() { s.createPod(second, false, func(*corev1.Pod) {}) })
		})
	})
}

// A simFailedCreate has the time and the revision at which a create was admitted.
type simFailedCreate struct {
	at       time.Time
	revision uint64
}

// reviewOfCreate returns the validation of a pod that has no gate, and a function to tell how the create ended. It notes
// a pod that does not fit a lowered limit, while the leader holds as much room for another of its name.
func (s *simulation) reviewOfCreate(pod *corev1.Pod, dryRun bool) (r simReview, ended func(code int32)) {
	l, this := s.leader, simFailedCreate{time.Now(), s.revision}
	loweredAfter := func(revision uint64) bool {
		return slices.ContainsFunc(s.recount(), func(a simAccount) bool {
			return s.tightened[a.id] > revision && slices.Contains(a.members, pod.Namespace) && !a.hasRoom(simUse{s.priceOf(pod), 1})
		})
	}
	r = simReview{path: contract.PathReserve, resource: simPodResource, object: pod, dryRun: dryRun}
	r.answered = func(admission.Response) {
		if _, taken := s.pods.named(pod.Namespace, pod.Name); taken || dryRun || !l.serving {
			return
		}
		if failed, found := l.failedCreates[simName(pod)]; found && time.Since(failed.at) < contract.DefaultWriteTimeout && loweredAfter(failed.revision) {
			s.reached[gotNameOfFailed]++
		}
		seen := s.pods.seen()
		if i := simIndex(seen, simName(pod)); i >= 0 && holds(seen[i]) && loweredAfter(charge.Version(seen[i]).Revision) {
			s.reached[gotNameOfDeleted]++
		}
	}
	return r, func(code int32) {
		if code == http.StatusConflict && !dryRun {
			l.failedCreates[simName(pod)] = this
		}
	}
}

// simSlow is the prefix of the pods whose release lands late, after the leader has resigned.
const simSlow = "slow-"

// handOverSharedClaim submits such a pod with devices, and then two pods that share a claim.
func (s *simulation) handOverSharedClaim(namespace string) {
	submit := func(prefix string, shared bool) {
		pod := withCPUs(s.newPod(namespace), 1)
		pod.Name, pod.GenerateName = "", prefix
		s.createDevicePod(pod, shared, func(*corev1.Pod) {})
	}
	submit(simSlow, false)
	for range 2 {
		s.after(time.Second, func() { submit("job-", true) })
	}
}

// resignsOver has the leader resign, and returns true, if it is releasing a slow pod and faults have not ended.
func (l *simLeader) resignsOver(id ledger.ID) bool {
	pod, found := l.s.pods.named(id.Namespace, id.Name)
	if !found || pod.GenerateName != simSlow || !isGated(pod) || l.s.calm || !l.serving || l.resigning {
		return false
	}
	l.resign()
	return true
}

// sharersThatFit returns, by namespace, the waiting pods that the leader knows to share a claim, and that each fit.
func (s *simulation) sharersThatFit() map[string][]*corev1.Pod {
	sharers := map[string][]*corev1.Pod{}
	for _, pod := range s.pods.seen() {
		if isGated(pod) && sharesClaim(pod) && s.pods.now(pod) == pod && s.fits(pod.Namespace, s.askOf(pod)) {
			sharers[pod.Namespace] = append(sharers[pod.Namespace], pod)
		}
	}
	return sharers
}

// lostTheirDevices reports whether the claim of two or more such pods no longer fits.
func (s *simulation) lostTheirDevices(sharers map[string][]*corev1.Pod) bool {
	for namespace, pods := range sharers {
		ask := s.askOf(pods[0])
		if len(pods) > 1 && !s.fits(namespace, simUse{0, 0, ask[2], ask[3]}) {
			return true
		}
	}
	return false
}

func (s *simulation) fits(namespace string, ask simUse) bool {
	return !slices.ContainsFunc(s.recount(), func(a simAccount) bool { return slices.Contains(a.members, namespace) && !a.hasRoom(ask) })
}
