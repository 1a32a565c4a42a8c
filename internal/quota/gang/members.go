package gang

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/gang/framework"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/replica"
)

// A state is how far a member of a gang has come. A pod that has failed or is being deleted is no member.
type state int

const (
	waiting state = iota
	// released has no gate and no node yet.
	released
	bound
	succeeded
	states
)

// A pod is what the Tracker has made of one version of a pod.
type pod struct {
	// member is what the pod says about its gang. Once the pod is released that stays as it is, so that a pod cannot leave its
	// gang, have room kept for a replacement, and run on.
	member *framework.Member
	// job and object are the keys under which Objects has the pod. Either may be zero.
	job, object objectKey
	// maker is the Job or the service that would replace the pod, or zero.
	maker objectKey
	// makerCounted is set if the pod counts among its gang's makers.
	makerCounted bool

	// gang is nil for a pod that is in none. Until it is set, gangName names it.
	gang     *Gang
	gangName string
	role     string
	state    state
	// evicted is set once the Requeuer is to delete the pod, and evicting while it is being evicted.
	evicted, evicting bool
}

// maxMakers bounds how many of a gang's makers are followed, so that an event costs little in a gang of thousands of Jobs.
const maxMakers = 16

// otherRoles stands for every role that a gang's object does not list, since a pod's label can name any.
const otherRoles = "(other)"

// A Gang is the pods that the ledger knows under one name.
type Gang struct {
	namespace, name string
	// member is what the latest of them has said.
	member  framework.Member
	members map[*price.Pod]*pod
	roles   map[string]*role
	// sizes counts the members by the size that they state.
	sizes map[int]int
	// makers counts them by their maker. The last makers stay when the last members have gone.
	makers map[objectKey]int
	// evicting counts those that are being evicted.
	evicting int

	// described is what the ledger was last told, and dependsOn the keys under which the gang is among the dependents.
	described ledger.Gang
	dependsOn []objectKey
	// timeout is that of the namespace's quotas: see aaq.GangTimeoutAnnotation.
	timeout time.Duration
	// emptySince is set while it has no members.
	emptySince time.Time
	placement  placement
	// wakeAt, if not zero, is when it is described again. timerIndex is then its index in the Tracker's timers.
	wakeAt     time.Time
	timerIndex int
}

func (g *Gang) String() string { return g.namespace + " " + g.name }

type role struct {
	pods [states]int
	// sample is one of its pods, whose price stands for that of any that is missing.
	sample *price.Record
	// priced is the record whose price is in price. It is the template's, for a role that comes later.
	priced *price.Record
	price  ledger.Price
}

func (g *Gang) role(name string) *role {
	if g.roles[name] == nil {
		g.roles[name] = &role{}
	}
	return g.roles[name]
}

// count returns how many members are in some states.
func (g *Gang) count(states ...state) (n int) {
	for _, r := range g.roles {
		for _, s := range states {
			n += r.pods[s]
		}
	}
	return n
}

// lacksMembers reports whether a gang can use another pod.
func (g *Gang) lacksMembers() bool {
	needed := 0
	for _, r := range g.described.Roles {
		needed += r.Min
	}
	if g.described.Together {
		needed = framework.MaxSize
	}
	return g.count(waiting, released, bound) < needed
}

func sorted(gangs map[string]*Gang) []*Gang {
	return slices.SortedFunc(maps.Values(gangs), compareGangs)
}

func compareGangs(a, b *Gang) int {
	return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
}

// newPod returns what there is to know about a pod now, or nil.
func (t *Tracker) newPod(p *price.Pod) *pod {
	member, old := price.Detail[framework.Member](p.Record), t.pods[p]
	if old != nil && old.gang != nil && old.state != waiting {
		member = old.member
	}
	job := jobOf(p.Record)
	if member == nil && job.kind == nil || p.Ended() && (member == nil || !p.Succeeded || !p.Deadline.IsZero()) {
		return nil
	}
	now := &pod{member: member, job: job, maker: job, evicted: old != nil && old.evicted, evicting: p.Evicting}
	if member == nil {
		return now
	}
	if member.Object.Kind != nil {
		now.object = objectKey{member.Object.Kind, p.Namespace, member.Object.Name}
	}
	if service, _ := replica.ServiceOf(p.Object.Cost.Owner); service != "" {
		now.maker = objectKey{namespace: p.Namespace, name: service}
	}
	name, object := t.Objects.gangOf(p.Record, member)
	switch maker := t.Objects.job(p.Record); {
	case !p.Charged() || member.Mistake != "" && !p.Object.Waiting:
		name = ""
	case p.Succeeded && (object != nil && object.spec.Finished || maker != nil && maker.job.failed):
		name = "" // it is of a run that is over, and must not count for the next
	case p.Succeeded:
		now.state = succeeded
	case p.Bound:
		now.state = bound
	case !p.Object.Waiting:
		now.state = released
	}
	now.gangName, now.role = name, t.Objects.roleIn(object, member.Role)
	return now
}

// setPod replaces what is known about a pod, either of which may be nil, and describes the gangs that it leaves and joins.
func (t *Tracker) setPod(tx *engine.Tx, p *price.Pod, now *pod) {
	old := t.pods[p]
	if now != nil {
		t.pods[p] = now
		t.Objects.addPod(now.job, p)
		t.Objects.addPod(now.object, p)
		t.join(p, now)
	} else {
		now = &pod{}
		delete(t.pods, p)
	}
	if old != nil {
		for _, key := range []objectKey{old.job, old.object} {
			if key.kind != nil && key != now.job && key != now.object {
				t.Objects.removePod(key, p)
			}
		}
		if old.gang != nil {
			old.gang.leave(p, old)
		}
		if old.gang != nil && old.gang != now.gang {
			t.describe(tx, old.gang)
		}
	}
	if now.gang != nil {
		t.describe(tx, now.gang)
	}
}

func (t *Tracker) join(p *price.Pod, m *pod) {
	if m.gangName == "" {
		return
	}
	g := t.gangs[p.Namespace][m.gangName]
	if g == nil {
		g = &Gang{
			namespace: p.Namespace, name: m.gangName, members: map[*price.Pod]*pod{}, roles: map[string]*role{},
			sizes: map[int]int{}, makers: map[objectKey]int{},
		}
		if t.gangs[p.Namespace] == nil {
			t.gangs[p.Namespace] = map[string]*Gang{}
		}
		t.gangs[p.Namespace][g.name] = g
	}
	m.gang, g.members[p], g.emptySince = g, m, time.Time{}
	r := g.role(m.role)
	r.pods[m.state]++
	if m.state == succeeded && g.count(waiting, released, bound) > 0 {
		return
	}
	g.member = *m.member
	if m.state == succeeded {
		return
	}
	// A pod that waits is the better sample: it has not been narrowed to some nodes.
	if r.sample == nil || m.state == waiting && (!r.sample.Object.Waiting || !slices.Equal(r.sample.Object.Cost.Price, p.Object.Cost.Price)) {
		r.sample = p.Record
	}
	maps.DeleteFunc(g.sizes, func(_, members int) bool { return members == 0 })
	maps.DeleteFunc(g.makers, func(_ objectKey, members int) bool { return members == 0 })
	g.sizes[m.member.Size]++
	if m.evicting {
		g.evicting++
	}
	if _, known := g.makers[m.maker]; known || len(g.makers) < maxMakers {
		g.makers[m.maker]++
		m.makerCounted = true
	}
	if m.state == waiting && m.object.kind != nil && t.Objects.get(m.object, m.member.Object.UID) == nil {
		t.Objects.await(m.object, m.member.Object.UID)
	}
}

// leave undoes join for one version of a pod. A later version may have joined already.
func (g *Gang) leave(p *price.Pod, m *pod) {
	g.roles[m.role].pods[m.state]--
	if g.members[p] == m {
		delete(g.members, p)
	}
	if m.state == succeeded {
		return
	}
	g.sizes[m.member.Size]--
	if m.evicting {
		g.evicting--
	}
	if m.makerCounted {
		g.makers[m.maker]--
	}
	if g.sizes[m.member.Size] == 0 && len(g.sizes) > 1 {
		delete(g.sizes, m.member.Size)
	}
}
