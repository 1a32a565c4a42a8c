package gate

import (
	"cmp"
	"crypto/sha256"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

var (
	firstSeed      = flag.Uint64("seed", 0, "the first seed of each simulation")
	seedCount      = flag.Uint64("seeds", 1500, "the number of seeds of TestSimulation")
	gangSeeds      = flag.Uint64("gang-seeds", 500, "the number of seeds of TestSimulationOfGangs")
	guaranteeSeeds = flag.Uint64("guarantee-seeds", 500, "the number of seeds of TestSimulationOfGuarantees")
	nodeSeeds      = flag.Uint64("node-seeds", 500, "the number of seeds of TestSimulationOfNodes")
	digestFile     = flag.String("digests", "", "a file for a line per seed of TestSimulation, with a hash of its log")
	printLogs      = flag.Bool("print-log", false, "print the log of each seed of TestSimulation")
)

// TestSimulation runs the gate and its ledger in a model of a cluster where everything is late at times.
// The seed fixes the work, the faults and the order of every step.
func TestSimulation(t *testing.T) { runSeeds(t, simulate, *seedCount, milestones, 1000) }

// A simulator runs one seed. The log may be nil.
type simulator func(t *testing.T, seed uint64, log *strings.Builder) *simulation

// runSeeds also fails if there are enough seeds to reach each milestone, and they do not.
func runSeeds(t *testing.T, simulate simulator, seeds uint64, milestones []milestone, enough uint64) {
	workers := uint64(runtime.GOMAXPROCS(0))
	if testing.Short() {
		seeds /= 10
	}
	var (
		mu      sync.Mutex
		reached = map[milestone]int{}
		digests = make([]string, seeds)
	)
	t.Run("seeds", func(t *testing.T) {
		for worker := range workers {
			t.Run(fmt.Sprint(worker), func(t *testing.T) {
				t.Parallel()
				for seed := *firstSeed + worker; seed < *firstSeed+seeds; seed += workers {
					var log *strings.Builder
					if *digestFile != "" || *printLogs {
						log = &strings.Builder{}
					}
					s := simulate(t, seed, log)
					if log != nil {
						digests[seed-*firstSeed] = fmt.Sprintf("%d %x\n", seed, sha256.Sum256([]byte(log.String())))
					}
					if *printLogs {
						fmt.Printf("seed %d\n%s", seed, log)
					}
					if s.failure != "" {
						t.Fatalf("%s\nseed %d: %s", simulate(t, seed, &strings.Builder{}).log, seed, s.failure)
					}
					mu.Lock()
					for m, count := range s.reached {
						reached[m] += count
					}
					mu.Unlock()
				}
			})
		}
	})
	if *digestFile != "" {
		if err := os.WriteFile(*digestFile, []byte(strings.Join(digests, "")), 0o644); err != nil {
			t.Error(err)
		}
	}
	for _, m := range milestones {
		fmt.Printf("%10d %s\n", reached[m], m)
		if reached[m] == 0 && seeds >= enough && !t.Failed() {
			t.Errorf("no seed has %s", m)
		}
	}
}

func TestSimulationRepeatsItself(t *testing.T) {
	for seed := range uint64(50) {
		for _, run := range []simulator{simulate, simulateGangs, simulateGuarantees, simulateNodes} {
			first, second := run(t, seed, &strings.Builder{}).log.String(), run(t, seed, &strings.Builder{}).log.String()
			if first != second {
				t.Fatalf("seed %d ran as\n%s\nand then as\n%s", seed, first, second)
			}
		}
	}
}

// A milestone is something that the seeds must come to between them, or they prove little.
type milestone string

const (
	gotRelease    milestone = "releases"
	gotAhead      milestone = "pods that went ahead during their create"
	gotRepeat     milestone = "creates that had to be repeated"
	gotDenial     milestone = "writes denied for a quota"
	gotLateWrite  milestone = "releases that landed after their error"
	gotFull       milestone = "writes that filled a limit exactly"
	gotGrowth     milestone = "guests that grew"
	gotAllocation milestone = "allocations"
	gotRelist     milestone = "relists"
	gotCrash      milestone = "crashes"
	gotLegacy     milestone = "hand-overs with unsettled writes"
	gotPrice      milestone = "unsettled writes whose room was handed over"
	gotWaiter     milestone = "pods that rightly waited at rest"
	gotReplaced   milestone = "replicas that were replaced while other pods waited"
	gotTakeOver   milestone = "rollouts and drains across a change of leader"
	gotOutwaited  milestone = "pods that got room which failing writes had held"

	gotQuote           milestone = "prices from the sidecar"
	gotNoMatch         milestone = "pods that the sidecar did not match"
	gotLateAnswer      milestone = "answers that took over a second"
	gotNoAnswer        milestone = "questions that failed"
	gotOutage          milestone = "outages of the sidecar that a leader saw"
	gotRecovery        milestone = "outages whose end a leader saw"
	gotSwitchOn        milestone = "sidecars that were added midway"
	gotSwitchOff       milestone = "sidecars that were removed midway"
	gotPodList         milestone = "lists of pods for a new sidecar"
	gotCostlierChange  milestone = "labels that raised a running pod's price"
	gotDeniedChange    milestone = "labels that were denied for a quota"
	gotUncheckedChange milestone = "labels that were admitted unchecked"
	gotReceipt         milestone = "prices that a new leader had from receipts alone"
)

var milestones = []milestone{gotRelease, gotAhead, gotRepeat, gotDenial, gotLateWrite, gotFull, gotGrowth, gotAllocation, gotRelist, gotCrash, gotLegacy, gotPrice, gotWaiter,
	gotReplaced, gotTakeOver, gotOutwaited, gotQuote, gotNoMatch, gotLateAnswer, gotNoAnswer, gotOutage, gotRecovery,
	gotSwitchOn, gotSwitchOff, gotPodList, gotCostlierChange, gotDeniedChange, gotUncheckedChange, gotReceipt}

// A simulation is one seed's run. Its clock is that of testing/synctest.
//
// Each step runs at a nanosecond of its own and wakes at most one of the gate's goroutines. All the gate's
// waits are whole milliseconds, so no two goroutines ever run at once.
type simulation struct {
	random *rand.Rand
	start  time.Time
	agenda []simStep
	// posted has the steps that the gate's goroutines ask for.
	mu     sync.Mutex
	posted []func()
	// lastIdle is the last long pause in which the model had nothing to do.
	lastIdle struct{ from, to time.Time }
	// calm is set once there are no more faults.
	calm bool
	// webhook is the way of gating.
	webhook bool
	// withServices is set in the runs that have services, and writes that keep failing.
	withServices bool
	// withSidecar is set in the runs that have a sidecar evaluator at some time.
	withSidecar bool
	sidecar     simSidecar
	// withGangs is set in the runs of TestSimulationOfGangs and TestSimulationOfGuarantees, and sharing only in the latter.
	withGangs bool
	simGangs
	sharing *simSharing
	// simNodes is set in the runs of TestSimulationOfNodes.
	*simNodes

	simCluster
	leader *simLeader
	uids   int

	reached map[milestone]int
	log     *strings.Builder
	failure string
}

type simStep struct {
	at  time.Time
	run func()
}

func simulate(t *testing.T, seed uint64, log *strings.Builder) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 0)), reached: map[milestone]int{}, log: log, withServices: seed%4 == 1 || seed%4 == 2}
	s.withSidecar, s.sidecar.repriced = seed%5 == 0, map[types.UID]simRepricing{}
	synctest.Test(t, func(*testing.T) {
		s.start, s.webhook = time.Now(), s.chance(50)
		s.furnish()
		s.elect(nil)
		defer func() { s.leader.stop() }()

		at, work := 2*time.Second, s.chooseWork()
		for range 10 + s.random.IntN(20) {
			at += s.milliseconds(10)
			if s.chance(25) {
				at += s.milliseconds(simPick(s, 300, 3_000, 40_000))
			}
			s.after(at, simPick(s, work...))
			if s.chance(15) {
				s.after(at+s.milliseconds(20), s.fault)
			}
		}
		s.planSwitch(at)
		s.after(at+time.Second, func() { s.calm = true })
		s.settle()
		s.checkRest()
		if s.hasSidecar() {
			s.checkReceiptsCarryPrices()
		}
		if s.withServices {
			s.checkServicesKeepTheirRoom()
		}
		s.endRunningWork()
		s.settle()
		s.checkRest()
		if s.withServices {
			s.checkFailingWritesStarveNobody()
		}
	})
	return s
}

// chooseWork returns what users do in this run, as often as each is likely. Runs that leave some of it out
// go deeper into the rest.
func (s *simulation) chooseWork() []func() {
	in := func(do func(namespace string)) func() { return func() { do(simPick(s, simNamespaces...)) } }
	work := []func(){in(s.submitPod), in(s.submitPod), s.disturbPod, s.disturbPod}
	if s.chance(50) {
		work = append(work, in(s.submitDevicePod), in(s.submitDevicePod), in(s.submitDevicePod), s.disturbPod, s.publishLargeDevices)
	}
	if s.chance(50) {
		work = append(work, in(s.startMachine), in(s.startMachine), s.disturbMachine, s.disturbMachine, s.disturbMachine, s.disturbMachine)
	}
	if s.chance(40) {
		work = append(work, in(s.changeTerms))
	}
	if s.withServices {
		work = append(work, in(s.startService), in(s.startService), s.disturbService, s.disturbService, in(s.failCreates))
	}
	if s.withSidecar {
		work = append(work, in(s.submitPod), s.relabelPod, s.relabelPod, s.relabelPod, s.interruptSidecar)
	}
	if s.chance(15) {
		work = append(work, in(s.reuseName), in(s.handOverSharedClaim))
	}
	return work
}

func (s *simulation) fault() {
	switch n := s.random.IntN(100); {
	case !s.leader.serving:
	case n < 10:
		s.leader.crash()
	case n < 35:
		s.leader.resign()
	default:
		simPick[simResource](s, &s.pods, &s.pods, &s.pods, &s.claims, &s.instances, &s.migrations, &s.quotas, &s.clusterQuotas, &s.namespaces,
			&s.installations).upset()
	}
}

// simRecovery is how long the gate may take to get over its last fault.
const simRecovery = 3 * time.Minute

// settle runs until nothing has happened for longer than the gate ever waits.
func (s *simulation) settle() {
	const mostSteps = 50_000
	longestWait := simRecovery
	if s.withGangs {
		longestWait = simGangTimeout + time.Minute
	}
	for last, steps := time.Now(), 0; s.failure == ""; steps++ {
		s.leader.collect()
		s.mu.Lock()
		for _, run := range s.posted {
			s.soon(run)
		}
		s.posted = nil
		s.mu.Unlock()

		// A pause is short after a step, when the gate's timers are likely to be.
		pause := min(max(time.Since(last), 10*time.Millisecond), 10*time.Second)
		var run func()
		switch {
		case steps > mostSteps:
			s.fail("the cluster does not come to rest")
		case len(s.agenda) > 0 && time.Until(s.agenda[0].at) <= pause:
			pause, run, s.agenda = max(time.Until(s.agenda[0].at), 0), s.agenda[0].run, s.agenda[1:]
		case len(s.agenda) == 0 && time.Since(last) > longestWait:
			return
		}
		time.Sleep(pause.Truncate(time.Millisecond) + time.Nanosecond)
		synctest.Wait()
		if run == nil && pause > time.Second {
			s.lastIdle.from, s.lastIdle.to = time.Now().Add(-pause), time.Now()
		}
		if run != nil {
			run()
			synctest.Wait()
			last = time.Now()
		}
	}
}

// at has a step run after all that are due no later.
func (s *simulation) at(at time.Time, run func()) {
	i, _ := slices.BinarySearchFunc(s.agenda, at, func(step simStep, at time.Time) int { return cmp.Or(step.at.Compare(at), -1) })
	s.agenda = slices.Insert(s.agenda, i, simStep{at, run})
}

func (s *simulation) after(delay time.Duration, run func()) { s.at(time.Now().Add(delay), run) }
func (s *simulation) soon(run func())                       { s.after(s.latency(), run) }

// latency is how long one message takes. A few take longer than any timeout.
func (s *simulation) latency() time.Duration {
	switch n := s.random.IntN(100); {
	case s.calm || n < 90:
		return s.milliseconds(5)
	case n < 98:
		return s.milliseconds(2_000)
	default:
		return s.milliseconds(60_000)
	}
}

func (s *simulation) milliseconds(most int) time.Duration {
	return time.Duration(s.random.IntN(most+1)) * time.Millisecond
}

func (s *simulation) chance(percent int) bool  { return s.random.IntN(100) < percent }
func (s *simulation) unlucky(percent int) bool { return !s.calm && s.chance(percent) }
func (s *simulation) between(low, high int) int64 {
	return int64(low + s.random.IntN(high-low+1))
}

func simPick[T any](s *simulation, from ...T) T { return from[s.random.IntN(len(from))] }

func (s *simulation) newUID() types.UID {
	s.uids++
	return types.UID(fmt.Sprintf("u%03d", s.uids))
}

func (s *simulation) note(format string, args ...any) {
	if s.log != nil {
		fmt.Fprintf(s.log, "%9.3f %s\n", time.Since(s.start).Seconds(), fmt.Sprintf(format, args...))
	}
}

func (s *simulation) fail(format string, args ...any) {
	s.failure = cmp.Or(s.failure, fmt.Sprintf(format, args...))
}
