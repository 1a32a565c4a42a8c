package gate

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
)

// These checks of gangs work from the stored objects alone, as the recount does.

// A simRun is what the checks remember of a gang from its first release until none of its members is released.
type simRun struct {
	// firstPatch is the revision at which the first release of a member was first tried.
	firstPatch uint64
	begun      bool
	// shortSince is set while it has fewer members released than it needs, and partSince while some of those also wait.
	shortSince, partSince time.Time
	// wholeSince is when all the members that it needs first had a node, and releasedWhole is set once they were released.
	wholeSince    time.Time
	releasedWhole bool
	// seenWhole is set once the leader's watch has shown that many members with a node. Events that come out of order can
	// hide that moment, or show a member beside its replacement.
	seenWhole bool
	// late is set if a member was made after its room may have expired, and disturbed if the owner has been suspended.
	late, disturbed bool
	// takenOver is set if the leader has changed, or if a new one has listed released members that have gone since.
	takenOver bool
	// rivalled is set if a new leader found it beside a gang that had lost its room while a member ran, as by a suspension.
	// Nothing stored says which of the two that was.
	rivalled bool
	// annotated is set once Berth has annotated a member for its eviction.
	annotated bool
}

func (r *simRun) notePatch(since uint64) { r.firstPatch = cmp.Or(r.firstPatch, since) }

func (r *simRun) wholeFor(duration time.Duration) bool {
	return !r.wholeSince.IsZero() && r.seenWhole && !r.takenOver && !r.annotated && time.Since(r.wholeSince) > duration
}

// A simCount counts the members of a gang. Those that are bound are also released.
type simCount struct{ gated, released, bound int }

func (s *simulation) countMembers(g *simGang) simCount { return g.count(s.pods.rows) }

func (g *simGang) count(pods []*corev1.Pod) (n simCount) {
	for _, pod := range pods {
		switch {
		case !isLive(pod) || !g.has(pod):
		case isGated(pod):
			n.gated++
		case pod.Spec.NodeName == "":
			n.released++
		default:
			n.released, n.bound = n.released+1, n.bound+1
		}
	}
	return n
}

// followGangs follows each write.
func (s *simulation) followGangs() {
	for _, g := range s.gangs {
		n := s.countMembers(g)
		if n.released == 0 {
			if g.begun {
				g.lastRunWasWhole = g.seenWhole
				g.lastRunsPatch, g.lastRunEnded, g.simRun, g.stuck = g.firstPatch, time.Now(), simRun{}, max(g.stuck-1, 0)
			}
			continue
		}
		if g.straggler != nil && s.pods.now(g.straggler) != nil {
			// The leader had to take it for a member of the last run, and so to go on with that run under a lowered limit.
			g.firstPatch = g.lastRunsPatch
		}
		if !g.begun && g.kind == simOrderedSet && g.lastRunsPatch > 0 && time.Since(g.lastRunEnded) < simRecovery {
			g.firstPatch = g.lastRunsPatch // it starts again in the room that was kept for it, under whichever limit
		}
		if !g.begun && g.count(s.pods.seen()).released > 0 {
			g.seenWhole = g.lastRunWasWhole // to the leader that run goes on, since the model's watch has shown no gap
		}
		g.straggler = nil
		g.disturbed = g.disturbed || !s.wantsPods(g) || s.maySeeSuspensionLate(g)
		g.begun = true
		if n.bound >= g.needs() {
			g.wholeSince = cmp.Or(g.wholeSince, time.Now())
		}
		if n.released >= g.needs() {
			s.noteReleasedWhole(g, n)
			continue
		}
		g.shortSince = cmp.Or(g.shortSince, time.Now())
		if n.gated == 0 {
			g.partSince = time.Time{}
		} else if g.partSince.IsZero() {
			g.partSince, g.late = time.Now(), g.late || time.Since(g.shortSince) > simGangTimeout-simRecovery
			s.checkReleaseEnds(g, g.partSince)
			s.upsetLeader(20)
		}
	}
}

// followWatchOfGangs follows each event of the leader's watches.
func (s *simulation) followWatchOfGangs() {
	if s.sharing != nil {
		s.followWatchOfServices()
	}
	for _, g := range s.gangs {
		if g.begun && !g.seenWhole {
			g.seenWhole = g.count(s.pods.seen()).bound >= g.needs()
		}
		if seen := s.pods.seen(); !g.begun && g.lastRunsPatch > 0 && g.count(seen).released > 0 {
			if i := slices.IndexFunc(seen, func(pod *corev1.Pod) bool { return g.has(pod) && isGated(pod) }); i >= 0 {
				g.straggler = seen[i]
			}
		}
	}
}

// maySeeSuspensionLate reports whether a gang's release begins so soon after a user has suspended and resumed its owner that
// the leader may only see the suspension afterwards.
func (s *simulation) maySeeSuspensionLate(g *simGang) bool {
	return !g.begun && time.Since(g.resumedByUser) < simRecovery
}

func (s *simulation) noteReleasedWhole(g *simGang, n simCount) {
	g.shortSince, g.partSince = time.Time{}, time.Time{}
	if g.pods > g.size && n.released == g.pods {
		s.reached[gotElastic] = 1
	}
	if g.releasedWhole {
		return
	}
	g.releasedWhole = true
	s.reached[gotWholeGang]++
	if g.devices != simNoDevices {
		s.reached[gotDeviceGang]++
	}
	if g.hasLaterMembers() {
		s.reached[gotLaterMembers]++
	}
}

func (s *simulation) noteTakeOver() {
	s.lastTrouble, s.keptTwice = time.Now(), s.keptTwice || time.Since(s.lastDeletion) < simRecovery
	for _, g := range s.gangs {
		hasLostRoom := func(other *simGang) bool { return other != g && other.disturbed && !other.partSince.IsZero() }
		g.rivalled = g.rivalled || g.begun && slices.ContainsFunc(s.gangs, hasLostRoom)
		g.takenOver = g.takenOver || g.begun || g.count(s.pods.seen()).released > 0
		if !g.partSince.IsZero() && g.kind != simSweep {
			s.reached[gotHalfway]++
		}
	}
}

// checkReleaseEnds fails if a gang that has been partly released since some time still is once the gate has had time to
// recover from every fault.
func (s *simulation) checkReleaseEnds(g *simGang, since time.Time) {
	s.after(simRecovery, func() {
		switch {
		case !g.partSince.Equal(since):
		case g.kind == simSweep:
			s.reached[gotSplitSweep]++
		case s.mayStayPartlyReleased(g):
		case !s.calm || time.Since(s.lastTrouble) < simRecovery:
			s.checkReleaseEnds(g, since)
		default:
			s.fail("%s stays partly released: %+v", g, s.countMembers(g))
		}
	})
}

// mayStayPartlyReleased has all the cases in which a gang can have lost the room of its waiting members. A gate cannot be
// put back on the others.
func (s *simulation) mayStayPartlyReleased(g *simGang) bool {
	termsChanged := slices.ContainsFunc(s.recount(), func(a simAccount) bool {
		return slices.Contains(a.members, g.namespace) && s.tightened[a.id] > g.firstPatch
	})
	return termsChanged || g.late || g.disturbed || g.rivalled || s.keptTwice || s.simNodes != nil && s.withTaints
}

// A simWorkload is the waiting pods that would be released as one.
type simWorkload struct {
	// pod is one of them, and gang is nil if that goes on its own.
	pod  *corev1.Pod
	gang *simGang
	ask  simUse
	// since is the earliest time that it can stand in the queue with.
	since time.Time
}

// waitingWorkloads leaves out the pods that wait for other members of their gang.
func (s *simulation) waitingWorkloads() (workloads []simWorkload) {
	for _, pod := range s.pods.rows {
		g := s.gangOf(pod)
		switch {
		case !isGated(pod):
		case g == nil && len(pod.OwnerReferences) > 0:
			workloads = append(workloads, simWorkload{pod: pod, ask: s.askOf(pod), since: s.start})
		case g == nil:
			workloads = append(workloads, simWorkload{pod: pod, ask: s.askOf(pod), since: pod.CreationTimestamp.Time})
		case s.countMembers(g).released >= g.needs() || s.mustBeSplit(g):
			workloads = append(workloads, simWorkload{pod: pod, ask: s.askOf(pod), since: g.created})
		case !slices.ContainsFunc(workloads, func(w simWorkload) bool { return w.gang == g }):
			workloads = append(workloads, simWorkload{pod, g, s.askOfGang(g), g.created})
		}
	}
	return workloads
}

// askOfGang returns what the members cost that a gang lacks. At rest its controller has made all that it can.
func (s *simulation) askOfGang(g *simGang) (ask simUse) {
	n := s.countMembers(g)
	lacks := g.needs() - n.released
	if n.released > 0 {
		lacks = min(lacks, n.gated)
	}
	devices := deviceUse(g.namespace, smallMemory)
	for i := range lacks {
		ask = ask.plus(simUse{g.cpus, 1})
		isDriver := g.kind == simSpark && n.released == 0 && i == 0
		if g.devices == simOwnDevices && !isDriver {
			ask = ask.plus(devices)
		}
	}
	if claim, _ := s.claims.named(g.namespace, simSharedClaim); g.devices == simSharedDevices && claim.Status.Allocation == nil {
		ask = ask.plus(devices)
	}
	return ask
}

// mustBeSplit reports whether a gang is a sweep that is larger than a limit.
func (s *simulation) mustBeSplit(g *simGang) bool {
	return g.kind == simSweep && s.neverFits(g.namespace, s.askOfGang(g))
}

func (s *simulation) neverFits(namespace string, ask simUse) bool {
	return slices.ContainsFunc(s.recount(), func(a simAccount) bool {
		return slices.Contains(a.members, namespace) && !simAccount{hard: a.hard}.hasRoom(ask)
	})
}

// checkGangsAtRest checks that a gang that waits holds nothing, that nothing waits without need, and that no gang is left
// halfway back to the queue.
func (s *simulation) checkGangsAtRest() {
	accounts, workloads := s.checkLedger(), s.waitingWorkloads()
	for _, w := range workloads {
		switch {
		case !s.fits(w.pod.Namespace, w.ask):
			if w.gang != nil {
				s.reached[gotWaitingGang]++
			}
		case s.sharing != nil && s.lacksUnlentRoom(w, workloads):
			s.reached[gotNotLent]++
		case !slices.ContainsFunc(accounts, func(a simAccount) bool { return s.isHeldBack(w, a, workloads) }):
			s.fail("%s fits with all that it needs, %v, and still waits", simLabel{w.pod}, w.ask)
		case s.allFair:
			s.reached[gotReserved]++
		}
	}
	for _, g := range s.gangs {
		if o := s.ownerOf(g); o != nil && o.suspended {
			s.fail("%s is left suspended", simLabel{o})
		}
		s.checkNotStuck(g, workloads)
	}
}

// checkNotStuck fails if a gang should have been sent back for a workload of its namespace.
func (s *simulation) checkNotStuck(g *simGang, workloads []simWorkload) {
	n := s.countMembers(g)
	switch {
	case n.bound == n.released || !g.wholeSince.IsZero() || g.seenWhole || !s.allFair || !s.isWaitedFor(g, workloads):
	case g.kind == simBarePods:
		s.reached[gotLeftStuck]++
	case g.kind == simSweep:
	case len(g.done) > 0:
		// A member that has succeeded counts twice while the watch of Jobs is ahead, so the gang may have looked whole.
	case g.takenOver:
		// A new leader takes a member that is much younger than the others for a replacement in a gang that has run.
	default:
		s.fail("%s is not scheduled whole and keeps others waiting, and has not been sent back", g)
	}
}

// isWaitedFor reports whether a workload of a gang's namespace lacks CPUs or pods.
func (s *simulation) isWaitedFor(g *simGang, workloads []simWorkload) bool {
	return slices.ContainsFunc(workloads, func(w simWorkload) bool {
		return w.pod.Namespace == g.namespace && !g.has(w.pod) && w.ask[2] == 0 && !s.fits(g.namespace, w.ask) && !s.neverFits(g.namespace, w.ask)
	})
}

// isHeldBack reports whether the order of a quota can keep a workload that fits behind another.
func (s *simulation) isHeldBack(w simWorkload, a simAccount, workloads []simWorkload) bool {
	return slices.Contains(a.members, w.pod.Namespace) && slices.ContainsFunc(workloads, func(other simWorkload) bool {
		switch {
		case other.pod == w.pod || !slices.Contains(a.members, other.pod.Namespace) || !s.mayPrecede(other, w) || s.neverFits(other.pod.Namespace, other.ask):
			return false
		case a.order == aaq.OrderStrict:
			return !a.hasRoom(other.ask)
		default:
			return a.order == "" && w.pod.Spec.RestartPolicy != corev1.RestartPolicyAlways && a.isShortOfBoth(w.ask, other.ask)
		}
	})
}

// mayPrecede allows for replacements, which go first, for creation times in whole seconds, and for the teams' turns.
func (s *simulation) mayPrecede(a, b simWorkload) bool {
	if a.pod.Namespace != b.pod.Namespace && s.clusterQuotas.rows[0].Annotations[aaq.OrderAnnotation] == "" {
		return true
	}
	priority := func(w simWorkload) int32 { return *cmp.Or(w.pod.Spec.Priority, new(int32)) }
	replaces := a.gang != nil && a.gang.begun || a.pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
	return replaces || cmp.Or(cmp.Compare(priority(b), priority(a)), cmp.Compare(a.since.Unix(), b.pod.CreationTimestamp.Unix())) <= 0
}

func (a simAccount) isShortOfBoth(first, second simUse) bool {
	for i := range first {
		if first[i] > 0 && second[i] > 0 && a.used[i]+first[i]+second[i] > a.hard[i] {
			return true
		}
	}
	return false
}
