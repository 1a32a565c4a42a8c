package gate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
)

// TestSimulationOfGangs is TestSimulation with gangs, their controllers, and reservations that come soon.
func TestSimulationOfGangs(t *testing.T) { runSeeds(t, simulateGangs, *gangSeeds, gangMilestones, 500) }

// These seeds have once failed, mostly over a change of leader. A change to the model changes what each of them does.
func TestSimulationOfGangsThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{
		109430, 112521, 199351, 220929, 254848, 268065, 275916, 277110, 280111, 291127, 320342, 352820, 368767, 494112, 516314, 527643,
		531546, 570841, 620266, 666180, 749528, 767333, 847724, 864875, 932566, 1004720,
	} {
		if s := simulateGangs(t, seed, nil); s.failure != "" {
			t.Errorf("seed %d: %s", seed, s.failure)
		}
	}
}

const (
	gotWholeGang      milestone = "gangs that were released whole"
	gotDeviceGang     milestone = "gangs with devices that were released whole"
	gotLaterMembers   milestone = "gangs whose later members came and were released"
	gotElastic        milestone = "gangs that grew past their minimum"
	gotSplitSweep     milestone = "sweeps that ran pod by pod"
	gotWaitingGang    milestone = "gangs that rightly waited at rest"
	gotHalfway        milestone = "leaders that took over a gang that was partly released"
	gotSuspended      milestone = "owners that Berth suspended"
	gotResumedByNext  milestone = "owners that one leader suspended and another resumed"
	gotSuspendedTwice milestone = "owners that a user suspended after Berth had"
	gotMemberDeleted  milestone = "pods of StatefulSets that Berth deleted"
	gotLeftStuck      milestone = "gangs of bare pods that stayed unscheduled while others waited"
	gotReserved       milestone = "workloads that waited at rest for a reservation alone"
	gotPassed         milestone = "small pods that passed a large workload"
	gotLargeRun       milestone = "large workloads that ran under a stream of small ones"
	gotLargeInCluster milestone = "large workloads that the cluster quota had held back"
)

var gangMilestones = []milestone{
	gotWholeGang, gotDeviceGang, gotLaterMembers, gotElastic, gotSplitSweep, gotWaitingGang, gotHalfway, gotSuspended, gotResumedByNext,
	gotSuspendedTwice, gotMemberDeleted, gotLeftStuck, gotReserved, gotPassed, gotLargeRun, gotLargeInCluster, gotFull, gotCrash, gotLegacy,
}

const (
	simGangTimeout, simReserveAfter = 10 * time.Minute, 20 * time.Second
	// The model finds a gang's pods by these labels, which mean nothing to Berth.
	simGangLabel, simIndexLabel = "workload", "index"
)

// simGangs is the part of a simulation that only the runs with gangs use.
type simGangs struct {
	gangs []*simGang
	// allFair is set if no quota has another order.
	allFair bool
	// upsets is how many more times the leader may be changed in the middle of something.
	upsets int
	// lastTrouble is the end of the last time with faults, or when the last leader had counted.
	lastTrouble time.Time
	// lastDeletion is when Berth last deleted a pod.
	lastDeletion time.Time
	// keptTwice is set once a service may have room kept that has gone to another pod, so that it can take what is kept for
	// a gang. That happens if a new leader's record of replicas still has those that the last one has just deleted.
	keptTwice bool
}

type simGangKind string

const (
	simJob simGangKind = "job"
	// simSweep is an Indexed Job without a subdomain.
	simSweep simGangKind = "sweep"
	// simTasks is a Job that is no gang, so it has the size 1.
	simTasks       simGangKind = "tasks"
	simSpark       simGangKind = "spark"
	simParallelSet simGangKind = "parallel"
	simOrderedSet  simGangKind = "ordered"
	simBarePods    simGangKind = "bare"
)

type simGangDevices int

const (
	simNoDevices simGangDevices = iota
	simOwnDevices
	simSharedDevices
)

// A simGang is what a user has asked for, and what its controller and the checks remember.
type simGang struct {
	kind            simGangKind
	namespace, name string
	uid             types.UID
	// size is how many of its pods the gang needs.
	size, pods int
	cpus       int64
	priority   int32
	devices    simGangDevices
	created    time.Time
	// preemptibleLabel is the value of that label on its pods, if they have it.
	preemptibleLabel string
	nodeSelector     map[string]string
	// alone is set for a Spark driver that makes no executors.
	alone bool
	// stuck is for how many more releases the scheduler finds no node for the member at stuckIndex.
	stuck, stuckIndex int

	// done has the indexes that have succeeded.
	done                               map[int]bool
	failures                           int
	pausedUntil, resumedByUser         time.Time
	suspendedByUser, deleted, orphaned bool
	sentBackBy                         *simLeader
	// lastRunsPatch is the firstPatch of its last run. straggler is a waiting pod that the leader has seen beside released
	// members of that run, after those had gone.
	lastRunsPatch   uint64
	lastRunEnded    time.Time
	lastRunWasWhole bool
	straggler       *corev1.Pod

	simRun
}

func (g *simGang) isJob() bool            { return g.kind == simJob || g.kind == simSweep || g.kind == simTasks }
func (g *simGang) isService() bool        { return g.kind == simParallelSet || g.kind == simOrderedSet }
func (g *simGang) hasLaterMembers() bool  { return g.kind == simSpark || g.kind == simOrderedSet }
func (g *simGang) isStuck(index int) bool { return g.stuck > 0 && index == g.stuckIndex }
func (g *simGang) needs() int             { return max(g.size-len(g.done), 0) }
func (g *simGang) String() string {
	return fmt.Sprintf("gang %s/%s of %d", g.namespace, g.name, g.size)
}

func (g *simGang) has(pod *corev1.Pod) bool {
	return pod.Namespace == g.namespace && len(pod.OwnerReferences) > 0 && pod.Labels[simGangLabel] == g.name
}

// gangOf returns nil for a pod that is nil, or in no gang.
func (s *simulation) gangOf(pod *corev1.Pod) *simGang {
	for _, g := range s.gangs {
		if pod != nil && g.has(pod) {
			return g
		}
	}
	return nil
}

func isLive(pod *corev1.Pod) bool { return isActive(pod) && pod.Status.Phase != corev1.PodSucceeded }

func indexOf(pod *corev1.Pod) int {
	index, _ := strconv.Atoi(pod.Labels[simIndexLabel])
	return index
}

// membersOf leaves out the pods that have ended or are being deleted.
func (s *simulation) membersOf(g *simGang) (members []*corev1.Pod) {
	for _, pod := range s.pods.rows {
		if isLive(pod) && g.has(pod) {
			members = append(members, pod)
		}
	}
	return members
}

func (s *simulation) memberAt(g *simGang, index int) *corev1.Pod {
	for _, pod := range s.pods.rows {
		if isLive(pod) && g.has(pod) && indexOf(pod) == index {
			return pod
		}
	}
	return nil
}

func simulateGangs(t *testing.T, seed uint64, log *strings.Builder) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 1)), reached: map[milestone]int{}, log: log, withServices: true, withGangs: true}
	synctest.Test(t, func(*testing.T) {
		s.start, s.webhook, s.allFair, s.upsets = time.Now(), s.chance(50), s.chance(60), s.random.IntN(4)
		s.furnish()
		s.elect(nil)
		defer func() { s.leader.stop() }()

		at, work := 2*time.Second, s.chooseGangWork()
		for range 8 + s.random.IntN(12) {
			at += s.milliseconds(10)
			if s.chance(35) {
				at += s.milliseconds(simPick(s, 300, 3_000, 40_000))
			}
			s.after(at, simPick(s, work...))
			if s.chance(15) {
				s.after(at+s.milliseconds(20), simPick(s, s.fault, s.fault, s.upsetOwners))
			}
		}
		s.after(at+time.Second, s.calmDown)
		s.settleGangs()
		s.finishGangs()
		s.settleGangs()
		if s.allFair && s.chance(40) {
			s.checkLargeWorkloadRuns()
		}
	})
	return s
}

// upsetOwners leaves a leader alone that is still counting, as fault does.
func (s *simulation) upsetOwners() {
	if s.leader.serving {
		s.owners.upset()
	}
}

func (s *simulation) calmDown() { s.calm, s.lastTrouble = true, time.Now() }

func (s *simulation) gangSettings() map[string]string {
	settings := map[string]string{aaq.ReserveAfterAnnotation: simReserveAfter.String(), aaq.GangTimeoutAnnotation: simGangTimeout.String()}
	if !s.allFair && s.chance(70) {
		settings[aaq.OrderAnnotation] = simPick(s, aaq.OrderStrict, aaq.OrderBestEffort)
	}
	return settings
}

func (s *simulation) chooseGangWork() []func() {
	in := func(do func(namespace string)) func() { return func() { do(simPick(s, simNamespaces...)) } }
	withDevices := s.chance(35)
	submit := in(func(namespace string) { s.startGang(s.newGang(namespace, withDevices)) })
	work := []func(){submit, submit, submit, s.disturbGang, s.disturbGang, s.disturbGang, in(s.submitPod), in(s.submitPod), s.disturbPod}
	if withDevices {
		work = append(work, in(s.submitDevicePod))
	}
	if s.chance(25) {
		work = append(work, in(s.changeTerms))
	}
	if s.chance(25) {
		work = append(work, in(s.startService), s.disturbService)
	}
	return work
}

func (s *simulation) newGang(namespace string, withDevices bool) *simGang {
	g := &simGang{
		kind: simPick(s, simJob, simJob, simJob, simSweep, simSpark, simParallelSet, simOrderedSet, simBarePods), namespace: namespace,
		size: int(s.between(2, 4)), cpus: simPick[int64](s, 1, 1, 2), priority: simPick[int32](s, 0, 0, 0, 1), alone: s.chance(15),
	}
	g.pods = g.size
	if !g.isJob() && s.chance(30) {
		g.pods++
	}
	switch {
	case withDevices && s.chance(60):
		g.devices = simOwnDevices
		if g.kind != simSpark && s.chance(40) {
			g.devices = simSharedDevices
		}
	case s.chance(35):
		g.stuck, g.stuckIndex = int(s.between(1, 2)), s.random.IntN(g.size)
	}
	return g
}

func (s *simulation) startGang(g *simGang) {
	g.uid, g.created, g.done = s.newUID(), time.Now(), map[int]bool{}
	g.name, s.gangs = fmt.Sprint(g.kind, len(s.gangs)), append(s.gangs, g)
	if g.kind != simBarePods {
		s.commit(0, func() {
			s.owners.put(&simOwner{ObjectMeta: metav1.ObjectMeta{Namespace: g.namespace, Name: g.name, UID: g.uid}, gang: g})
		})
	}
	s.keepMembers(g, 1)
}

// disturbGang has a member fail, change or succeed, or a user suspend or delete the owner.
func (s *simulation) disturbGang() { s.disturbOneOf(s.gangs) }

func (s *simulation) disturbOneOf(gangs []*simGang) {
	if len(gangs) == 0 {
		return
	}
	g := simPick(s, gangs...)
	members := s.membersOf(g)
	switch n := s.random.IntN(100); {
	case n < 15:
		s.deleteGang(g, s.chance(40))
	case n < 35:
		s.suspendForAWhile(g)
	case len(members) == 0:
	case n < 70:
		s.loseMember(g, simPick(s, members...))
	case n < 85 || !g.isJob():
		s.changePod(simPick(s, members...), func(*corev1.Pod) {})
	default:
		s.finishMember(g, simPick(s, members...))
	}
}

func (s *simulation) suspendForAWhile(g *simGang) {
	s.suspendAsUser(g, true)
	s.after(s.milliseconds(simPick(s, 20, 5_000, 200_000)), func() { s.suspendAsUser(g, false) })
}

func (s *simulation) finishMember(g *simGang, pod *corev1.Pod) {
	if pod.Spec.NodeName != "" {
		g.done[indexOf(pod)] = true
		s.finishPod(pod)
	}
}

// finishGangs makes room for what waits: the Jobs that run succeed, and all else that runs is deleted.
func (s *simulation) finishGangs() {
	for _, g := range s.gangs {
		members := s.membersOf(g)
		if g.isJob() && g.stuck == 0 {
			for _, pod := range members {
				s.finishMember(g, pod)
			}
		} else if slices.ContainsFunc(members, holds) && s.chance(70) {
			s.deleteGang(g, false)
		}
	}
	for _, pod := range slices.Clone(s.pods.rows) {
		if holds(pod) && len(pod.OwnerReferences) == 0 {
			s.soon(func() { s.deletePod(pod) })
		}
	}
}

// upsetLeader may have the leader crash or resign within moments.
func (s *simulation) upsetLeader(percent int) {
	if s.upsets == 0 || !s.chance(percent) {
		return
	}
	s.upsets--
	s.after(s.milliseconds(1), func() {
		if s.leader.serving {
			s.lastTrouble = time.Now()
			simPick(s, s.leader.crash, s.leader.resign)()
		}
	})
}

// noteSendingBack brings on what can go wrong while a gang goes back to the queue, long after the other faults have ended.
func (s *simulation) noteSendingBack(g *simGang) {
	g.sentBackBy, g.disturbed = s.leader, true
	if g.wholeFor(simRecovery) {
		s.fail("%s is sent back, though it has been scheduled whole", g)
	}
	s.upsetLeader(50)
	if s.chance(25) {
		s.after(s.milliseconds(5), func() { s.suspendForAWhile(g) })
	} else if s.chance(10) {
		s.after(0, func() { s.suspendAsUser(g, false) })
	}
	if s.calm && s.chance(40) {
		s.calm = false
		s.after(10*time.Second, s.calmDown)
	}
}

// settleGangs is settle and the checks at rest, once no gang waits out a backoff.
func (s *simulation) settleGangs() {
	const longestBackoff = time.Hour
	s.settle()
	for waited := time.Duration(0); s.failure == "" && waited < 2*longestBackoff && s.leader.pausesAGang(); waited += simGangTimeout {
		s.settle()
	}
	if s.failure == "" {
		s.checkGangsAtRest()
	}
}
