package ledger

import (
	"cmp"
	"slices"
)

// A Gang is pods that are of no use unless all of them run. They wait as one workload and hold nothing meanwhile. Then
// their room is taken in one step, and from there on the gang is admitted: room is kept for each member that it lacks.
type Gang struct {
	Roles []Role
	// Together has all the waiting members released at once, and not only those that the roles need.
	Together bool
	// MaySplit is set for a sweep of tasks that may be independent. If it is larger than a limit less what services hold,
	// or its pods stop coming before it is complete, they are released one by one.
	MaySplit bool
	// Replaced is set if the members are made again even when all of them have gone, so that their room should be kept.
	Replaced bool
	// KeepFor is how many seconds room is kept for a member that does not come.
	KeepFor int64
	// Paused, if set, says why no member may be released. A gang that is paused is no longer admitted.
	Paused string
}

// A Role is some members of a gang.
type Role struct {
	Name string
	// Min is how many of them must run. Any more wait until the gang is admitted, and are then released one by one.
	Min int
	// Later is set if they are made only once other members are released, so that the gang must not wait for them.
	Later bool
	// Cost is what one that does not exist is taken to cost.
	Cost Cost
}

// A Member says which gang a pod is in, within its namespace.
type Member struct{ Gang, Role string }

// BeingEvicted is why a gang is paused during its eviction.
const BeingEvicted = "its gang is being evicted"

// stalledTime is how many seconds a sweep may go without a new pod while it is incomplete. A ResourceQuota may refuse the rest.
const stalledTime = 120

type gang struct {
	Gang
	name string
	ns   *namespace
	// described is set between SetGang and DeleteGang.
	described bool
	// roles has those of the Gang, and any others that members name, in the order of their names.
	roles []*role
	// holders counts the members that are released or being released, and releasing only the latter.
	holders, releasing int
	// evicting counts the members that a plan has chosen, and that are not being deleted yet.
	evicting int
	// preemptible is that of the member that changed last. It stands for those that do not exist.
	preemptible bool
	// narrowing is what it was admitted with.
	narrowing Narrowing

	// ran is set once a member has been seen without the gate since the gang was admitted.
	admitted, ran, split bool
	// open is set while the members that the gang does not need are in the queue on their own.
	open bool
	// stale is set while the gang is among those that the next Decide must refresh.
	stale bool

	// entry stands in the queue for the members that the gang needs, and needed sums their costs.
	entry  entry
	needed gangTotal
	// otherCosts and wait complete the entry: see classKey.
	otherCosts []Cost
	wait       GangWait
	// rooms sums the rooms of the roles, and kept names those sums in the gang's owner.
	rooms tally
	kept  []string

	// joined is when a member last began to wait.
	joined int64
	timer  timer
}

type role struct {
	Role
	gang    *gang
	holders int
	// lastHeld is the cost of the holder that changed last, and heldKeys has every key that any holder has been charged under.
	lastHeld Cost
	heldKeys []Key
	// needed has the waiting members that bring the role up to its minimum, and extra the rest.
	needed, extra tree[*entry]
	// admitted is the minimum that the gang was admitted with, and largest the most that a member cost then. A gang that
	// grows beyond those does not go ahead of the queue.
	admitted int
	largest  Price
	// rooms has the room that is kept for each missing member. None of them expires before until.
	rooms []room
	until int64
	// lacks sums the costs of the missing members, whether or not their room is still kept.
	lacks Price
}

// GangWait says why a gang waits whatever room there is. It is zero if the gang only needs room.
type GangWait struct {
	// Paused is that of the Gang.
	Paused string
	// Present is how many of the Size members exist that the gang waits for.
	Present, Size int
}

// GangState is how far a gang has come.
type GangState struct {
	// Admitted is set from when its room is taken until it has neither members that hold room, nor kept room.
	Admitted bool
	// Split is set for a sweep whose pods are released one by one.
	Split bool
}

// SetGang adds a gang or changes it. Its members are the pods that name it, whenever they are observed.
func (l *Ledger) SetGang(namespace, name string, spec Gang) {
	g := l.namespace(namespace).gang(name)
	g.Gang, g.described = spec, true
	for _, r := range g.roles {
		r.Role = Role{Name: r.Name}
	}
	for _, r := range spec.Roles {
		g.role(r.Name).Role = r
	}
	g.setPreemptible(g.preemptible)
	l.gangChanged(g)
}

// DeleteGang undoes SetGang, and gives up the gang's kept room. Any members that are left wait on their own.
func (l *Ledger) DeleteGang(namespace, name string) {
	l.SetGang(namespace, name, Gang{})
	l.namespaces[namespace].gangs[name].described = false
}

// Gang returns the state of a gang as of the last Decide.
func (l *Ledger) Gang(namespace, name string) GangState {
	if ns := l.namespaces[namespace]; ns != nil && ns.gangs[name] != nil {
		return GangState{ns.gangs[name].admitted, ns.gangs[name].split}
	}
	return GangState{}
}

// OthersWaitFor reports whether a pod outside a gang waits for room in a limit that the gang's members use.
func (l *Ledger) OthersWaitFor(namespace, name string) bool {
	ns := l.namespaces[namespace]
	if ns == nil || ns.gangs[name] == nil {
		return false
	}
	g := ns.gangs[name]
	for _, r := range g.roles {
		for _, q := range ns.quotas {
			for _, key := range appendKeys(slices.Clone(r.heldKeys), r.largest) {
				if m := q.limits[key]; m != nil && q.covers(r.Cost.Scope) && m.holdsBackOthersThan(g) {
					return true
				}
			}
		}
	}
	return false
}

// appendKeys adds those of a price's keys to a list that are not in it yet.
func appendKeys(keys []Key, price Price) []Key {
	for _, charge := range price {
		if !slices.Contains(keys, charge.Key) {
			keys = append(keys, charge.Key)
		}
	}
	return keys
}

func (m *limit) holdsBackOthersThan(g *gang) bool {
	trees := []*tree[*class]{&m.blocked, &m.blockedWithKept, &m.blockedWhileOverKept}
	if m.reservation != nil {
		trees = append(trees, &m.reservation.behind)
	}
	for _, classes := range trees {
		for c := range classes.all() {
			for e := range c.pods.all() {
				if e.gang != g && (e.role == nil || e.role.gang != g) && !e.object.Placeholder {
					return true
				}
			}
		}
	}
	return false
}

func (ns *namespace) gang(name string) *gang {
	if ns.gangs[name] == nil {
		g := &gang{name: name, ns: ns, needed: newGangTotal()}
		g.entry.gang = g
		ns.gangs[name] = g
	}
	return ns.gangs[name]
}

func (g *gang) role(name string) *role {
	i, found := slices.BinarySearchFunc(g.roles, name, func(r *role, name string) int { return cmp.Compare(r.Name, name) })
	if !found {
		g.roles = slices.Insert(g.roles, i, &role{Role: Role{Name: name}, gang: g})
	}
	return g.roles[i]
}

func (g *gang) setPreemptible(preemptible bool) {
	g.preemptible = preemptible
	for _, r := range g.roles {
		r.Cost.Scope.Preemptible = preemptible
	}
}

func (g *gang) running() bool { return g.admitted && g.holders > 0 }

// missing returns how many more of a role's members must hold room.
func (r *role) missing() int {
	needs := r.Min
	if r.gang.running() {
		needs = min(needs, r.admitted)
	}
	return max(needs-r.holders, 0)
}

// absent returns how many of the missing members do not wait either.
func (r *role) absent() int { return max(r.missing()-r.needed.size, 0) }

func (l *Ledger) gangChanged(g *gang) {
	if !g.stale {
		g.stale = true
		l.staleGangs = append(l.staleGangs, g)
	}
}

func (l *Ledger) refreshGangs() {
	// A refresh can make more gangs stale.
	for i := 0; i < len(l.staleGangs); i++ {
		if g := l.staleGangs[i]; g.stale {
			l.refresh(g)
		}
	}
	l.staleGangs = nil
}

// refresh brings a gang's kept room and its place in the queue up to date. Its cost grows with the roles, and not with
// the members.
func (l *Ledger) refresh(g *gang) {
	g.stale = false
	l.dequeue(&g.entry)
	l.reviewRooms(g)
	l.balance(g)

	g.wait = GangWait{Paused: g.Paused}
	if g.evicting > 0 {
		g.wait.Paused = cmp.Or(g.Paused, BeingEvicted)
	}
	waiting, needed := 0, 0
	for _, r := range g.roles {
		waiting, needed = waiting+r.needed.size+r.extra.size, needed+r.needed.size
		if !r.Later && !g.running() {
			g.wait.Present, g.wait.Size = g.wait.Present+r.Min-r.absent(), g.wait.Size+r.Min
		}
	}
	if g.wait.Present == g.wait.Size {
		g.wait.Present, g.wait.Size = 0, 0
	}
	stalls := g.MaySplit && !g.split && g.Paused == "" && g.wait.Size > 0 && waiting > 0
	// A new leader may admit a sweep before it has priced its devices, and a limit may be lowered under one.
	outgrown := g.MaySplit && g.admitted && needed > 0 && g.outgrowsBatchRoom()
	if outgrown || stalls && l.clock.now >= g.joined+stalledTime {
		g.split = true
		l.refresh(g)
		return
	}
	l.setOpen(g, g.wait.Paused == "" && (g.split || g.running() || needed == 0 && g.wait.Size == 0))
	l.setGangTimer(g, stalls)
	l.queueChanged(g.ns)

	if g.open {
		waiting = needed
	}
	if waiting > 0 {
		g.describeEntry(waiting)
		l.enqueue(g.ns, &g.entry)
	}
	if !g.described && g.holders+g.evicting == 0 && !g.hasWaitingMembers() {
		delete(g.ns.gangs, g.name)
		l.prune(g.ns)
	}
}

// setGangTimer has a gang refreshed when some of its kept room expires or, if it may stall, when it has.
func (l *Ledger) setGangTimer(g *gang, mayStall bool) {
	var times []int64
	if mayStall {
		times = append(times, g.joined+stalledTime)
	}
	for _, r := range g.roles {
		if len(r.rooms) > 0 {
			times = append(times, r.until)
		}
	}
	if len(times) == 0 {
		l.clock.stop(&g.timer)
	} else {
		l.clock.set(&g.timer, slices.Min(times), func() { l.gangChanged(g) })
	}
}

// releaseGang takes room for all the members that a gang needs, and keeps room for those that come later.
func (l *Ledger) releaseGang(g *gang, narrowing Narrowing, releases []Hold) []Hold {
	var members []*entry
	for _, r := range g.roles {
		members = slices.AppendSeq(members, r.needed.all())
	}
	if len(members) == 0 {
		// Only where no quota applies does such a gang get here. It would come up again for ever if nothing went.
		for _, r := range g.roles {
			members = slices.AppendSeq(members, r.extra.all())
		}
	}
	l.dequeue(&g.entry)
	g.entry.progress, g.entry.reclaim = nil, reclaimState{}
	starts := !g.running()
	if starts {
		l.admit(g)
		g.narrowing = narrowing
	}
	for _, e := range members {
		releases = append(releases, l.release(e, narrowing, narrowing == g.narrowing))
	}
	if starts {
		l.balance(g)
		for _, r := range g.roles {
			l.addRoomsOfAbsent(r)
		}
	}
	l.refresh(g)
	return releases
}

// admit notes what a gang starts with. Whatever room was kept for it is now its members'.
func (l *Ledger) admit(g *gang) {
	g.admitted = true
	for _, r := range g.roles {
		r.trimRooms(0)
		r.admitted, r.largest, r.lacks = r.Min, r.Cost.Total(), nil
		for e := range r.needed.all() {
			r.largest = r.largest.Max(e.object.Cost.Total())
		}
	}
}

// checkSweeps splits the sweeps that no longer fit a limit beside its services.
func (l *Ledger) checkSweeps(m *limit) {
	if m.sweeps.firstOver(m.withoutServices()) != nil {
		l.crowded[m] = struct{}{}
	}
}

func (l *Ledger) splitSweeps() {
	for m := range l.crowded {
		delete(l.crowded, m)
		for over := m.sweeps.firstOver(m.withoutServices()); over != nil; over = m.sweeps.firstOver(m.withoutServices()) {
			g := over.value.first().gang
			g.split = true
			l.refresh(g)
		}
	}
}

// outgrowsBatchRoom reports whether a whole gang, by the costs of its roles, is larger than a limit less what services hold.
func (g *gang) outgrowsBatchRoom() bool {
	for _, q := range g.ns.quotas {
		sum := Amounts{}
		for _, r := range g.roles {
			for _, charge := range r.Cost.Price.Times(r.Min) {
				if m := q.limits[charge.Key]; m != nil && q.covers(r.Cost.Scope) {
					sum.Add(charge.Key, charge.Amount)
					if sum[charge.Key].Exceeds(m.withoutServices()) {
						return true
					}
				}
			}
		}
	}
	return false
}
