package gate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price/sidecar/evaluators"
)

// simRate is the label by which the model's sidecar evaluator matches a pod, and simRates has the factor that each
// value puts on the pod's CPUs.
const simRate = "rate"

var simRates = map[string]int64{"free": 0, "double": 2}

// simSidecar is the state of the sidecar evaluator.
type simSidecar struct {
	// down is set during an outage, and restarts counts those that ended with a new process.
	down     bool
	restarts int
	// switched is the revision at which it was added to the AAQ object or removed from it, if it was.
	switched uint64
	// changesReviewed is whether the leader has asked for the webhook at PathChange.
	changesReviewed atomic.Bool
	// connections grows with each leader, and each time that one connects to a new process.
	connections int
	// repriced has the running pods whose price has changed since the cluster was last at rest.
	repriced map[types.UID]simRepricing
}

// A simRepricing is the changes to the price of one running pod.
type simRepricing struct {
	// lowest is the least that the pod has cost.
	lowest int64
	// unchecked is set if Berth let any of them pass without its price. If not, connection priced the last.
	unchecked  bool
	connection int
}

func (s *simulation) hasSidecar() bool {
	return len(s.installations.rows[0].Spec.Configuration.SidecarEvaluators) > 0
}

// sidecarPriceOf returns the CPUs that a pod is charged while there is a sidecar, and whether that matches it.
func sidecarPriceOf(pod *corev1.Pod) (cpus int64, matched bool) {
	if factor, known := simRates[pod.Labels[simRate]]; known && pod.Status.Phase != corev1.PodSucceeded {
		return factor * cpusOf(pod), true
	}
	return cpusOf(pod), false
}

// priceOf returns the CPUs that a pod is charged under the stored settings.
func (s *simulation) priceOf(pod *corev1.Pod) int64 {
	if !s.hasSidecar() {
		return cpusOf(pod)
	}
	cpus, _ := sidecarPriceOf(pod)
	return cpus
}

// knownPriceOf is priceOf, except where Berth goes by a running pod's last price until the sidecar gives a new one:
// after a change that passed unchecked, and after a checked one if the leader or the sidecar has restarted since.
func (s *simulation) knownPriceOf(pod *corev1.Pod) int64 {
	if r, found := s.sidecar.repriced[pod.UID]; found && (r.unchecked || r.connection != s.sidecar.connections) {
		return min(r.lowest, s.priceOf(pod))
	}
	return s.priceOf(pod)
}

// noteRepricing follows a write that may have changed the price of a pod, which is given as it was before.
func (s *simulation) noteRepricing(old *corev1.Pod, checked bool, connection int) {
	if !s.withSidecar || isGated(old) || checked && !s.hasSidecar() {
		return
	}
	cpus, _ := sidecarPriceOf(old)
	r := simRepricing{lowest: min(cpus, cpusOf(old)), unchecked: !checked, connection: connection}
	if earlier, found := s.sidecar.repriced[old.UID]; found {
		r.lowest = min(r.lowest, earlier.lowest)
		r.unchecked = r.unchecked || earlier.unchecked || earlier.connection != connection
	}
	s.sidecar.repriced[old.UID] = r
}

// putPod stores a create or a patch. One that took room before the sidecar was added or removed has paid the old price.
func (s *simulation) putPod(pod *corev1.Pod, since uint64) {
	s.pods.put(pod)
	if since > 0 && since < s.sidecar.switched {
		s.noteRepricing(pod, false, 0)
	}
}

func (s *simulation) pickRate() string {
	if !s.withSidecar {
		return ""
	}
	return simPick(s, "", "", "free", "double", "double")
}

func withRate(pod *corev1.Pod, rate string) *corev1.Pod {
	pod = pod.DeepCopy()
	delete(pod.Labels, simRate)
	if rate != "" {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, simRate, rate)
	}
	return pod
}

// relabelPod gives another rate to a pod that has no owner.
func (s *simulation) relabelPod() {
	pods := slices.DeleteFunc(slices.Clone(s.pods.rows), func(pod *corev1.Pod) bool {
		return len(pod.OwnerReferences) > 0 || !isActive(pod)
	})
	if len(pods) == 0 {
		return
	}
	if pod, rate := simPick(s, pods...), s.pickRate(); rate != pod.Labels[simRate] {
		s.updatePod(simReview{path: contract.PathChange}, pod, withRate(pod, rate))
	}
}

func (s *simulation) newInstallation() *aaq.AAQ {
	installation := &aaq.AAQ{ObjectMeta: metav1.ObjectMeta{Name: "aaq", UID: s.newUID()}}
	installation.Spec.Configuration.VmiCalculatorConfiguration.ConfigName = aaq.VirtualResources
	if s.withSidecar && s.chance(70) {
		return withSidecarSwitched(installation)
	}
	return installation
}

func withSidecarSwitched(old *aaq.AAQ) *aaq.AAQ {
	changed := old.DeepCopy()
	changed.Generation++
	changed.Spec.Configuration.SidecarEvaluators = nil
	if len(old.Spec.Configuration.SidecarEvaluators) == 0 {
		changed.Spec.Configuration.SidecarEvaluators = []corev1.Container{{Name: "rates", Image: "rates"}}
	}
	return changed
}

// planSwitch has the sidecar added, or in some runs removed, before the work ends.
func (s *simulation) planSwitch(end time.Duration) {
	if s.withSidecar && (!s.hasSidecar() || s.chance(30)) {
		s.after(s.milliseconds(int(end.Milliseconds())), s.switchSidecar)
	}
}

func (s *simulation) switchSidecar() {
	old := s.installations.rows[0]
	changed := withSidecarSwitched(old)
	s.admit(simReview{path: contract.PathSpec, resource: simInstallationResource, old: old, object: changed}, func(uint64) bool {
		s.commit(0, func() {
			s.sidecar.switched = s.revision
			for _, account := range s.recount() {
				s.tightened[account.id] = s.revision
			}
			s.installations.put(changed)
			// Until the watch shows a write, its pod holds the room that it took at the old price.
			for _, pod := range s.pods.rows {
				if !slices.Contains(s.pods.seen(), pod) {
					s.noteRepricing(pod, false, 0)
				}
			}
		})
		if s.hasSidecar() {
			s.reached[gotSwitchOn]++
		} else {
			s.reached[gotSwitchOff]++
		}
		return true
	}, nil)
}

func (s *simulation) interruptSidecar() {
	if !s.sidecar.down {
		s.beginOutage()
		s.after(s.milliseconds(simPick(s, 300, 3_000, 80_000)), s.endOutage)
	}
}

func (s *simulation) beginOutage() {
	s.note("the sidecar is down")
	s.sidecar.down = true
	s.leader.lookForSidecar()
}

func (s *simulation) endOutage() {
	s.sidecar.down = false
	if s.chance(50) {
		s.sidecar.restarts++
	}
	s.note("the sidecar is up, after %d restarts", s.sidecar.restarts)
	s.leader.lookForSidecar()
}

// A simPanel is one leader's connection to one process of the sidecar.
type simPanel struct {
	l        *simLeader
	restarts int
	// lost is set once the leader has found the sidecar down.
	lost bool
}

var errSidecarDown = errors.New("the sidecar evaluator is down")

// connectToSidecar does what evaluators.Finder does.
func (l *simLeader) connectToSidecar() (*simPanel, error) {
	s := l.s
	s.note("  the leader looks for the sidecar: down=%t", s.sidecar.down)
	if s.sidecar.down {
		if l.panel != nil && !l.panel.lost {
			l.panel.lost = true
			s.reached[gotOutage]++
		}
		return nil, errSidecarDown
	}
	if l.panel != nil && l.panel.lost {
		l.panel.lost = false
		s.reached[gotRecovery]++
	}
	if l.panel == nil || l.panel.restarts != s.sidecar.restarts {
		l.panel = &simPanel{l: l, restarts: s.sidecar.restarts}
		s.sidecar.connections++
	}
	return l.panel, nil
}

// Quote answers late at times, and fails at times: at once, or when the minute that a sidecar has is over.
func (p *simPanel) Quote(ctx context.Context, data []byte, namespace [][]byte) (evaluators.Quote, error) {
	pod := &corev1.Pod{}
	if err := json.Unmarshal(data, pod); err != nil {
		panic(err)
	}
	var (
		quote evaluators.Quote
		err   error
	)
	s, answered := p.l.s, make(chan struct{})
	p.l.post(func() {
		isThisPod := func(other []byte) bool { return bytes.Contains(other, fmt.Appendf(nil, `"uid":%q`, pod.UID)) }
		if isGated(pod) || !slices.ContainsFunc(namespace, isThisPod) {
			s.fail("the sidecar was asked about %s with its gate, or without it among the namespace's pods", simLabel{pod})
		}
		delay := s.latency()
		cpus, matched := sidecarPriceOf(pod)
		switch {
		case s.sidecar.down || p.restarts != s.sidecar.restarts:
			err = errSidecarDown
		case s.unlucky(8):
			err = errors.New("the sidecar evaluator reports an error")
		case s.unlucky(2):
			err, delay = errors.New("the sidecar evaluator gave no answer"), time.Minute
		case matched:
			price := ledger.Amounts{"requests.cpu": ledger.Units(uint64(cpus)), "pods": ledger.Units(1)}
			quote = evaluators.Quote{Matched: true, Price: ledger.NewPrice(price)}
		}
		s.note("  question about %s/%s %s among %d pods", pod.Namespace, pod.Name, pod.UID, len(namespace))
		s.after(delay, func() {
			s.note("  answer about %s: matched=%t cpu=%d %v", pod.UID, matched, cpus, err)
			switch {
			case err != nil:
				s.reached[gotNoAnswer]++
			case matched:
				s.reached[gotQuote]++
			default:
				s.reached[gotNoMatch]++
			}
			if err == nil && delay > time.Second {
				s.reached[gotLateAnswer]++
			}
			close(answered)
		})
	})
	select {
	case <-answered:
		return quote, err
	case <-ctx.Done():
		return evaluators.Quote{}, ctx.Err()
	}
}

// checkReceiptsCarryPrices changes the leader of a cluster at rest during an outage. The new one can ask about no pod,
// and its ledger must be exact all the same.
func (s *simulation) checkReceiptsCarryPrices() {
	s.soon(s.beginOutage)
	s.after(time.Second, simPick(s, s.leader.crash, s.leader.resign))
	s.settle()
	if s.failure != "" {
		return
	}
	s.checkLedger()
	for _, pod := range s.pods.rows {
		if holds(pod) && s.priceOf(pod) != cpusOf(pod) {
			s.reached[gotReceipt]++
		}
	}
	s.soon(s.endOutage)
	s.settle()
	s.checkRest()
}
