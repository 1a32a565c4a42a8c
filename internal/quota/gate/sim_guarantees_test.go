package gate

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
)

// TestSimulationOfGuarantees is TestSimulationOfGangs with three teams that have guarantees, borrow and are evicted.
func TestSimulationOfGuarantees(t *testing.T) {
	runSeeds(t, simulateGuarantees, *guaranteeSeeds, guaranteeMilestones, 500)
}

// These seeds have once failed. A change to the model changes what each of them does.
func TestSimulationOfGuaranteesThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{3399, 8216, 9738, 12713, 14157, 24117, 30137, 30388, 54941, 56337, 71843, 79620, 89497, 93400, 103521} {
		if s := simulateGuarantees(t, seed, nil); s.failure != "" {
			t.Errorf("seed %d: %s", seed, s.failure)
		}
	}
}

const (
	gotEvictedGang    milestone = "gangs that were suspended for a guarantee"
	gotEvictedTask    milestone = "single pods of Jobs that were evicted"
	gotEvictedReplica milestone = "pods of StatefulSets that were evicted"
	gotEvictedDevices milestone = "evictions of work with devices"
	gotEvictedInFault milestone = "evictions while there were faults"
	gotRefusal        milestone = "evictions that were refused"
	gotRestored       milestone = "pods that were restored since they stayed"
	gotNotLent        milestone = "workloads that waited at rest since they are not preemptible"
	gotInTime         milestone = "guarantees that were restored in time"
	gotInTimeByNext   milestone = "guarantees that were restored across a change of leader"
)

var guaranteeMilestones = []milestone{
	gotEvictedGang, gotEvictedTask, gotEvictedReplica, gotEvictedDevices, gotEvictedInFault, gotRefusal, gotRestored, gotNotLent, gotInTime,
	gotInTimeByNext, gotResumedByNext, gotFull, gotCrash, gotLegacy,
}

const (
	simMinimumRun = 30 * time.Second
	// simGrace is how long the model's pods take at most to go. simSlack allows for times in whole seconds, for messages,
	// and for the record of replicas.
	simGrace, simSlack = 5 * time.Second, 4 * time.Second
	// simModestTeam never asks for more than its guarantee, and has no devices.
	simModestTeam = "modest"
)

// simSharing is the part of a simulation that only the runs with guarantees use. Only CPUs and devices are scarce there.
type simSharing struct {
	hard       simUse
	guaranteed map[string]simUse
	// modestLeft is how many more CPUs the modest team may ask for.
	modestLeft int64
	// released has when each pod was released.
	released map[types.UID]time.Time
	// above has the teams that hold more than their guarantee, and lastAbove when each last did.
	lastAbove map[string]time.Time
	above     map[string]bool
	// shown has the pods that a watch has shown. shownTooLate sums the replicas that had gone by then.
	shown        map[types.UID]bool
	shownTooLate simUse
}

func (s *simulation) newSharing() *simSharing {
	sharing := &simSharing{
		guaranteed: map[string]simUse{simModestTeam: {s.between(2, 4)}}, released: map[types.UID]time.Time{},
		lastAbove: map[string]time.Time{}, above: map[string]bool{}, shown: map[types.UID]bool{},
	}
	sharing.modestLeft = sharing.guaranteed[simModestTeam][0]
	sharing.hard = simUse{sharing.modestLeft + s.between(0, 2), 100, s.between(1, 3), 100 * largeMemory}
	for _, name := range simNamespaces {
		sharing.guaranteed[name] = simUse{s.between(0, 3), 0, s.between(0, 1) * simDevices[name]}
		sharing.hard = sharing.hard.plus(sharing.guaranteed[name])
	}
	return sharing
}

func (u simUse) list() corev1.ResourceList {
	list := corev1.ResourceList{}
	for i, amount := range u {
		if amount > 0 {
			list[simKeys[i]] = *resource.NewQuantity(amount, resource.DecimalSI)
		}
	}
	return list
}

// setUpClusterQuota and setUpQuota do nothing in a run without guarantees.
func (sharing *simSharing) setUpClusterQuota(quota *aaq.ApplicationAwareClusterResourceQuota) {
	if sharing != nil {
		quota.Spec.Quota.Hard, quota.Annotations[aaq.MinimumRunAnnotation] = sharing.hard.list(), simMinimumRun.String()
	}
}

func (sharing *simSharing) setUpQuota(quota *aaq.ApplicationAwareResourceQuota) {
	if sharing != nil {
		quota.Spec.Hard, quota.Spec.Guaranteed = sharing.hard.list(), sharing.guaranteed[quota.Namespace].list()
	}
}

func simulateGuarantees(t *testing.T, seed uint64, log *strings.Builder) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 2)), reached: map[milestone]int{}, log: log, withServices: true, withGangs: true}
	synctest.Test(t, func(*testing.T) {
		s.start, s.webhook, s.allFair, s.upsets, s.sharing = time.Now(), s.chance(50), true, s.random.IntN(4), s.newSharing()
		s.furnish()
		s.elect(nil)
		defer func() { s.leader.stop() }()

		at, work := 2*time.Second, s.chooseSharedWork()
		for range 8 + s.random.IntN(10) {
			at += s.milliseconds(10)
			if s.chance(45) {
				at += s.milliseconds(simPick(s, 3_000, 40_000))
			}
			s.after(at, simPick(s, work...))
			if s.chance(15) {
				s.after(at+s.milliseconds(20), simPick(s, s.fault, s.fault, s.upsetOwners))
			}
		}
		s.after(at+s.milliseconds(simPick(s, 1_000, 60_000)), s.calmDown)
		s.settleGuarantees()
		if s.chance(50) {
			s.checkGuaranteeIsRestoredInTime()
		}
	})
	return s
}

func (s *simulation) chooseSharedWork() []func() {
	in := func(do func(namespace string)) func() { return func() { do(simPick(s, simNamespaces...)) } }
	withDevices := s.chance(30)
	submit := in(func(namespace string) { s.startGang(s.newSharedWork(namespace, withDevices)) })
	work := []func(){submit, submit, submit, submit, s.submitModestWork, s.submitModestWork, s.disturbBorrower, in(s.submitPod), s.disturbPod}
	if s.chance(25) {
		work = append(work, in(s.startService), s.disturbService)
	}
	return work
}

func (s *simulation) newSharedWork(namespace string, withDevices bool) *simGang {
	g := &simGang{
		kind: simPick(s, simJob, simJob, simTasks, simTasks, simTasks, simSweep, simParallelSet, simSpark, simBarePods), namespace: namespace,
		size: int(s.between(2, 3)), cpus: simPick[int64](s, 1, 1, 2), priority: simPick[int32](s, 0, 0, 0, 1),
	}
	switch {
	case g.isJob() && s.chance(15):
		g.preemptibleLabel = "false"
	case g.kind == simParallelSet && s.chance(80), g.kind == simBarePods && s.chance(50):
		g.preemptibleLabel = "true"
	}
	if g.pods = g.size; g.kind == simTasks {
		g.size = 1
	}
	if withDevices && s.chance(60) {
		g.devices = simOwnDevices
	}
	return g
}

// isPreemptible may be called on nil, for a pod that is in no workload of the model's.
func (g *simGang) isPreemptible() bool {
	return g != nil && (g.isJob() && g.preemptibleLabel == "" || g.kind == simParallelSet && g.preemptibleLabel == "true")
}

func (s *simulation) newModestWork(cpus int64) *simGang {
	g := &simGang{kind: simPick(s, simJob, simTasks, simBarePods), namespace: simModestTeam, size: int(cpus), pods: int(cpus), cpus: 1}
	if g.kind == simTasks || cpus == 1 {
		g.kind, g.size = simTasks, 1
	}
	return g
}

func (s *simulation) submitModestWork() {
	if left := s.sharing.modestLeft; left > 0 {
		cpus := s.between(1, int(left))
		s.sharing.modestLeft -= cpus
		s.startGang(s.newModestWork(cpus))
	}
}

// disturbBorrower leaves the modest team alone, whose replacements could take it above its guarantee for a moment.
func (s *simulation) disturbBorrower() {
	s.disturbOneOf(slices.DeleteFunc(slices.Clone(s.gangs), func(g *simGang) bool { return g.namespace == simModestTeam }))
}

// settleGuarantees is settleGangs, which fails if evictions do not stop, and the checks of guarantees at rest.
func (s *simulation) settleGuarantees() {
	s.settleGangs()
	if s.log != nil {
		s.leader.noteReasons()
	}
	if s.failure == "" {
		s.checkGuaranteesAtRest()
	}
}

// checkGuaranteeIsRestoredInTime has the other teams fill the cluster, and the modest team then ask for all of its guarantee.
func (s *simulation) checkGuaranteeIsRestoredInTime() {
	for _, g := range s.gangs {
		if g.namespace == simModestTeam {
			s.deleteGang(g, false)
		}
	}
	s.upsets = 0
	s.settleGuarantees()
	if s.failure != "" {
		return
	}
	for range 2 + s.random.IntN(3) {
		g := s.newSharedWork(simPick(s, simNamespaces...), false)
		if g.isPreemptible() {
			s.soon(func() { s.startGang(g) })
		}
	}
	taker, delay := s.newModestWork(s.sharing.guaranteed[simModestTeam][0]), time.Second+s.milliseconds(40_000)
	allowed, inTime := simMinimumRun+simGrace+simSlack, gotInTime
	if s.chance(40) {
		allowed, inTime = allowed+contract.DefaultWriteTimeout+simSlack, gotInTimeByNext
		s.after(delay+time.Second+s.milliseconds(simPick(s, 100, 30_000)), func() { simPick(s, s.leader.crash, s.leader.resign)() })
	}
	s.after(delay, func() { s.startGang(taker) })
	s.after(delay+allowed, func() {
		if n := s.countMembers(taker); n.released < taker.pods {
			s.fail("%s is within its guarantee, and has not started after %s: %+v", taker, allowed, n)
		}
		s.reached[inTime]++
	})
	s.settleGuarantees()
}
