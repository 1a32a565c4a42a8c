package gate

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/nodes"
)

// TestSimulationOfNodes has kinds of node, quotas on them, a scheduler, and users who bind pods by hand.
func TestSimulationOfNodes(t *testing.T) { runSeeds(t, simulateNodes, *nodeSeeds, nodeMilestones, 500) }

const (
	gotNarrowed       milestone = "pods that were released for other nodes"
	gotOneKind        milestone = "pods of gangs that were sent to one kind of node"
	gotStrayBinding   milestone = "bindings to a node that the pod was kept away from"
	gotRefusedBinding milestone = "bindings that were refused for a quota"
	gotFullKind       milestone = "bindings that filled a quota on nodes exactly"
	gotNoOtherNode    milestone = "pods that rightly waited at rest, with no room on other nodes"
)

var nodeMilestones = []milestone{gotNarrowed, gotOneKind, gotStrayBinding, gotRefusedBinding, gotFullKind, gotNoOtherNode, gotHalfway, gotCrash, gotLegacy}

// simKind is the label of a node's kind. No quota selects the last of simKinds.
const simKind = "kind"

var simKinds = []string{"new", "old", "other"}

// simNodes is the part of a simulation that only the runs with nodes use. The quotas on nodes limit only CPUs, and never change.
type simNodes struct {
	nodes         simTable[*corev1.Node]
	ownOnNodes    simTable[*aaq.ApplicationAwareResourceQuota]
	sharedOnNodes simTable[*aaq.ApplicationAwareClusterResourceQuota]
	// withTaints is set in the runs in which nodes get and lose a taint. That can change which quotas cover a gang in its release.
	withTaints bool
	budgets    []simBudget
}

type simBudget struct {
	id      ledger.QuotaID
	kind    string
	members []string
	hard    int64
	// bound is what the pods on its nodes held after the last write.
	bound int64
}

func simulateNodes(t *testing.T, seed uint64, log *strings.Builder) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 3)), reached: map[milestone]int{}, log: log, withServices: true, withGangs: true}
	synctest.Test(t, func(*testing.T) {
		s.start, s.webhook, s.allFair, s.upsets = time.Now(), s.chance(50), s.chance(50), s.random.IntN(3)
		s.furnish()
		s.furnishNodes()
		s.elect(nil)
		defer func() { s.leader.stop() }()

		at := 2 * time.Second
		for range 8 + s.random.IntN(14) {
			at += s.milliseconds(10)
			if s.chance(35) {
				at += s.milliseconds(simPick(s, 300, 3_000, 40_000))
			}
			s.after(at, simPick(s, s.submitPodForNodes, s.submitPodForNodes, s.submitPodForNodes, s.submitGangForNodes, s.disturbPod, s.disturbGang, s.bindByHand, s.toggleTaint))
			if s.chance(15) {
				s.after(at+s.milliseconds(20), simPick(s, s.fault, s.fault, s.upsetNodes))
			}
		}
		s.after(at+time.Second, s.calmDown)
		s.settleNodes()
		s.finishGangs()
		s.settleNodes()
	})
	return s
}

func cpuList(cpus int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceRequestsCPU: *resource.NewQuantity(cpus, resource.DecimalSI)}
}

func (s *simulation) furnishNodes() {
	s.simNodes = &simNodes{withTaints: s.chance(40)}
	s.nodes.s, s.ownOnNodes.s, s.sharedOnNodes.s = s, s, s
	s.commit(0, func() {
		for i := range s.between(3, 5) {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i), UID: s.newUID(), Labels: map[string]string{simKind: simKinds[i%3]}}}
			node.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(s.between(2, 6), resource.DecimalSI), corev1.ResourcePods: resource.MustParse("100")}
			s.nodes.put(node)
		}
		for _, kind := range simKinds[:2] {
			for _, namespace := range []string{"", "a", "b"} {
				meta, hard, selector := s.quotaMeta(namespace), s.between(0, 5), map[string]string{simKind: kind}
				meta.Name = kind
				switch id := (ledger.QuotaID{Namespace: namespace, Name: kind}); {
				case s.chance(45):
				case namespace == "":
					s.sharedOnNodes.put(&aaq.ApplicationAwareClusterResourceQuota{ObjectMeta: meta, Spec: aaq.ApplicationAwareClusterResourceQuotaSpec{
						Quota: corev1.ResourceQuotaSpec{Hard: cpuList(hard)}, NodeSelector: selector,
					}})
					s.budgets = append(s.budgets, simBudget{id: id, kind: kind, members: simNamespaces, hard: hard})
				default:
					s.ownOnNodes.put(&aaq.ApplicationAwareResourceQuota{ObjectMeta: meta, Spec: aaq.ApplicationAwareResourceQuotaSpec{
						ResourceQuotaSpec: corev1.ResourceQuotaSpec{Hard: cpuList(hard)}, NodeSelector: selector,
					}})
					s.budgets = append(s.budgets, simBudget{id: id, kind: kind, members: []string{namespace}, hard: hard})
				}
			}
		}
	})
}

// followNodes starts three watches.
func (l *simLeader) followNodes(listed func()) {
	s, e := l.s, l.engine
	simFollowTrimmed(e, &s.nodes, nodes.ReadNode, l.nodes.Nodes.Set, nil, listed)
	simFollow(&s.ownOnNodes, quotaEvents(e, (*engine.Quotas).SetQuota, (*engine.Quotas).DeleteQuota), whole, listed)
	simFollow(&s.sharedOnNodes, quotaEvents(e, (*engine.Quotas).SetClusterQuota, (*engine.Quotas).DeleteClusterQuota), whole, listed)
}

func (s *simulation) upsetNodes() {
	if s.leader.serving {
		s.nodes.upset()
	}
}

// toggleTaint keeps all new pods off a node, or stops that.
func (s *simulation) toggleTaint() {
	if !s.withTaints {
		return
	}
	node := simPick(s, s.nodes.rows...).DeepCopy()
	if len(node.Spec.Taints) > 0 {
		node.Spec.Taints = nil
	} else {
		node.Spec.Taints = []corev1.Taint{{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}}
	}
	s.commit(0, func() { s.nodes.put(node) })
}

func (s *simulation) pickSelector() map[string]string {
	if s.chance(65) {
		return nil
	}
	return map[string]string{simKind: simPick(s, simKinds...)}
}

func (s *simulation) submitPodForNodes() {
	pod := s.newPod(simPick(s, simNamespaces...))
	if pod.Spec.NodeSelector = s.pickSelector(); s.chance(10) {
		pod.Spec.NodeName = simPick(s, s.nodes.rows...).Name
	}
	late := s.chance(25)
	s.createPod(pod, false, func(stored *corev1.Pod) {
		if stored != nil && late {
			s.after(s.milliseconds(60_000), func() { s.findNode(stored, 0) })
		} else if stored != nil {
			s.findNode(stored, 0)
		}
	})
}

func (s *simulation) submitGangForNodes() {
	g := s.newGang(simPick(s, simNamespaces...), false)
	g.stuck, g.cpus, g.nodeSelector = 0, 1, s.pickSelector()
	s.startGang(g)
}

// nodesFor returns those that the scheduler could choose for a pod.
func (s *simulation) nodesFor(pod *corev1.Pod) []*corev1.Node {
	return slices.DeleteFunc(slices.Clone(s.nodes.rows), func(node *corev1.Node) bool {
		free := node.Status.Allocatable.Cpu().Value()
		for _, other := range s.pods.rows {
			if other.Spec.NodeName == node.Name && other.Status.Phase != corev1.PodSucceeded {
				free -= cpusOf(other)
			}
		}
		return len(node.Spec.Taints) > 0 || free < cpusOf(pod) || !selects(pod, node)
	})
}

func selects(pod *corev1.Pod, node *corev1.Node) bool {
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return selected
}

// findNode binds a pod once it can. It gives up on one whose bindings keep being refused.
func (s *simulation) findNode(earlier *corev1.Pod, refusals int) {
	isDone := func(pod *corev1.Pod) bool { return pod == nil || pod.Spec.NodeName != "" }
	s.when(func() bool {
		pod := s.pods.now(earlier)
		return isDone(pod) || holds(pod) && len(s.nodesFor(pod)) > 0
	}, func() {
		switch pod := s.pods.now(earlier); {
		case isDone(pod) || refusals == 5:
		case !holds(pod) || len(s.nodesFor(pod)) == 0:
			s.findNode(pod, refusals)
		default:
			s.bind(pod, simPick(s, s.nodesFor(pod)...), func(code int32) {
				if code == http.StatusForbidden {
					refusals++
				}
				s.after(time.Second, func() { s.findNode(pod, refusals) })
			})
		}
	})
}

func (s *simulation) bindByHand() {
	if pods := slices.DeleteFunc(slices.Clone(s.pods.rows), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }); len(pods) > 0 {
		s.bind(simPick(s, pods...), simPick(s, s.nodes.rows...), func(int32) {})
	}
}

// bind is stored whichever version the pod has by then.
func (s *simulation) bind(earlier *corev1.Pod, node *corev1.Node, done func(code int32)) {
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Namespace: earlier.Namespace, Name: earlier.Name, UID: earlier.UID}, Target: corev1.ObjectReference{Name: node.Name}}
	s.admit(simReview{path: contract.PathBind, resource: simPodResource, subresource: "binding", object: binding}, func(uint64) bool {
		pod := s.pods.now(earlier)
		if pod == nil || isGated(pod) || pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil {
			return false
		}
		if !selects(pod, node) {
			s.reached[gotStrayBinding]++
		}
		s.changePod(pod, func(pod *corev1.Pod) { pod.Spec.NodeName = node.Name })
		return true
	}, func(code int32) {
		if code == http.StatusForbidden {
			s.reached[gotRefusedBinding]++
		}
		done(code)
	})
}

// narrow serves the part of a release that adds node affinity.
func (s *simulation) narrow(pod *corev1.Pod, affinity *corev1.Affinity) {
	if affinity == nil {
		return
	}
	pod.Spec.Affinity = affinity
	if !slices.ContainsFunc(s.nodes.rows, func(node *corev1.Node) bool { return selects(pod, node) }) {
		s.fail("%s has been narrowed to no node", simLabel{pod})
	}
	if affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchExpressions[0].Operator == corev1.NodeSelectorOpIn {
		s.reached[gotOneKind]++
	} else {
		s.reached[gotNarrowed]++
	}
}

// useOf returns what the pods on a budget's nodes hold, and what those without a node would add if they all landed there.
func (s *simulation) useOf(b simBudget) (bound, pending int64) {
	for _, pod := range s.pods.rows {
		switch node, found := s.nodes.named("", pod.Spec.NodeName); {
		case !holds(pod) || !slices.Contains(b.members, pod.Namespace):
		case found && node.Labels[simKind] == b.kind:
			bound += cpusOf(pod)
		case !found && selects(pod, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{simKind: b.kind}}}):
			pending += cpusOf(pod)
		}
	}
	return bound, pending
}

// checkBudgets follows each write.
func (s *simulation) checkBudgets() {
	for i, b := range s.budgets {
		bound, _ := s.useOf(b)
		if bound > b.hard {
			s.fail("the CPUs of quota %v have gone from %d to %d, past its limit of %d", b.id, b.bound, bound, b.hard)
		} else if bound > b.bound && bound == b.hard {
			s.reached[gotFullKind]++
		}
		s.budgets[i].bound = bound
	}
}

// settleNodes checks at rest that the ledger has the use of each budget, and that no single pod waits while a node could take it.
func (s *simulation) settleNodes() {
	s.settle()
	if s.log != nil {
		s.leader.noteReasons()
	}
	// Gangs that cannot be scheduled go back to the queue for ever, so room may be kept for them at any time.
	hasGangs := slices.ContainsFunc(s.pods.rows, func(pod *corev1.Pod) bool { return isLive(pod) && s.gangOf(pod) != nil })
	for _, b := range s.budgets {
		bound, pending := s.useOf(b)
		used := s.leader.usage(b.id).Used[ledger.Key(corev1.ResourceRequestsCPU)]
		if ledger.Units(uint64(bound)).Exceeds(used) || !hasGangs && used.Exceeds(ledger.Units(uint64(bound+pending))) {
			s.fail("at rest the ledger has %s CPUs in quota %v, and the recount %d with a node and %d without", used, b.id, bound, pending)
		}
	}
	if hasGangs || s.failure != "" || slices.ContainsFunc(s.pods.rows, func(pod *corev1.Pod) bool { return holds(pod) && pod.Spec.NodeName == "" }) {
		return
	}
	// Only the first in the queue is sure to be behind no reservation and no head of line.
	waiting := slices.DeleteFunc(slices.Clone(s.pods.rows), func(pod *corev1.Pod) bool { return !isGated(pod) })
	if len(waiting) != 1 {
		return
	}
	pod := waiting[0]
	if slices.ContainsFunc(s.recount(), func(a simAccount) bool { return slices.Contains(a.members, pod.Namespace) && !a.hasRoom(s.askOf(pod)) }) {
		return
	}
	for _, node := range s.nodesFor(pod) {
		if !slices.ContainsFunc(s.budgets, func(b simBudget) bool {
			return b.kind == node.Labels[simKind] && slices.Contains(b.members, pod.Namespace) && b.bound+cpusOf(pod) > b.hard
		}) {
			s.fail("%s could run on %s, and still waits", simLabel{pod}, node.Name)
		}
	}
	s.reached[gotNoOtherNode]++
}
