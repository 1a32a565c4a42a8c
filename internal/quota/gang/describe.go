package gang

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/gang/framework"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// firstPrices bounds PriceLaterMembers, so that one team's slow selectors do not keep a leader from starting.
const firstPrices = 5 * time.Second

// A description works out what the ledger must know about a gang. It runs under the lock.
type description struct {
	*Tracker
	tx   *engine.Tx
	gang *Gang
	// object describes the gang. It is nil if the gang's pods do that themselves, or if it is not known.
	object *Object
	// owners has the object and the gang's Jobs, with all their controllers.
	owners []*Object

	result    ledger.Gang
	dependsOn []objectKey
	// prepare has what must run before the members that do not exist can be priced.
	prepare []func(context.Context)
}

func (t *Tracker) describeDependents(tx *engine.Tx, key objectKey) {
	for _, g := range slices.SortedFunc(maps.Keys(t.dependents[key]), compareGangs) {
		t.describe(tx, g)
	}
}

// describe brings all that follows from a gang's members and objects up to date, and forgets a gang that is over.
func (t *Tracker) describe(tx *engine.Tx, g *Gang) {
	if t.gangs[g.namespace][g.name] != g {
		return
	}
	g.timeout = specs.GangTimeout(tx.Quotas.In(g.namespace))
	d := t.newDescription(tx, g)
	if len(d.prepare) > 0 && !tx.Ledger.Gang(g.namespace, g.name).Admitted && g.count(waiting) > 0 {
		d.pause("the devices of the gang's later pods are being priced")
		t.Pricing.Add(g)
	}
	why, wakeAt := t.Requeuer.review(tx, g, d)
	d.pause(why)

	if len(g.members) == 0 {
		now := time.Now()
		g.emptySince = cmp.Or(g.emptySince, now)
		wakeAt = g.placement.remember(g.timeout)
		if d.result.Replaced && tx.Ledger.Gang(g.namespace, g.name).Admitted {
			wakeAt = g.emptySince.Add(g.timeout)
		}
		if !wakeAt.After(now) {
			t.forget(tx, g)
			return
		}
	}
	t.setDependencies(g, d.dependsOn)
	t.setTimer(tx, g, wakeAt)
	if !reflect.DeepEqual(g.described, d.result) {
		g.described = d.result
		tx.Ledger.SetGang(g.namespace, g.name, d.result)
	}
}

func (t *Tracker) forget(tx *engine.Tx, g *Gang) {
	t.setDependencies(g, nil)
	t.setTimer(tx, g, time.Time{})
	tx.Ledger.DeleteGang(g.namespace, g.name)
	delete(t.gangs[g.namespace], g.name)
	if len(t.gangs[g.namespace]) == 0 {
		delete(t.gangs, g.namespace)
	}
}

func (t *Tracker) setDependencies(g *Gang, keys []objectKey) {
	if slices.Equal(g.dependsOn, keys) {
		return
	}
	for _, key := range g.dependsOn {
		removeFrom(t.dependents, key, g)
	}
	for _, key := range keys {
		addTo(t.dependents, key, g)
	}
	g.dependsOn = keys
}

// PriceLaterMembers lets a new leader keep the right room for the gangs that it adopts. It needs no lock.
func (t *Tracker) PriceLaterMembers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, firstPrices)
	defer cancel()
	var withLater []*Gang
	t.engine.View(func(*engine.Tx) {
		for _, gangs := range t.gangs {
			for _, g := range gangs {
				if slices.ContainsFunc(g.described.Roles, func(r ledger.Role) bool { return r.Later }) {
					withLater = append(withLater, g)
				}
			}
		}
	})
	for _, g := range withLater {
		t.preparePrices(ctx, g)
	}
}

func (t *Tracker) preparePrices(ctx context.Context, g *Gang) {
	var prepare []func(context.Context)
	t.engine.View(func(tx *engine.Tx) { prepare = t.newDescription(tx, g).prepare })
	for _, run := range prepare {
		run(ctx)
	}
	if ctx.Err() == nil {
		t.engine.Update(func(tx *engine.Tx) { t.describe(tx, g) })
	}
}

func (t *Tracker) newDescription(tx *engine.Tx, g *Gang) *description {
	d := &description{Tracker: t, tx: tx, gang: g}
	d.result.KeepFor, d.result.Together = int64(g.timeout.Seconds()), g.member.Together
	d.pause(g.member.Mistake)
	if g.evicting > 0 {
		d.pause(ledger.BeingEvicted) // so that no room is kept for the replacements
	}
	d.findObject()
	d.readMakers()
	d.addStatedRole()
	if d.object != nil {
		d.addRolesOfObject()
	}
	size := 0
	for _, r := range d.result.Roles {
		size += r.Min
	}
	if size > framework.MaxSize {
		d.pause(fmt.Sprintf("its gang needs more than the %d pods that a gang may have", framework.MaxSize))
	}
	return d
}

// pause keeps the first reason that is not empty.
func (d *description) pause(why string) { d.result.Paused = cmp.Or(d.result.Paused, why) }

// addOwners adds an object, which may be nil, and its controllers. It returns why they want no pods, if they do not.
func (d *description) addOwners(object *Object) (stopped string) {
	for _, owner := range d.Objects.owners(object) {
		d.owners = append(d.owners, owner)
		if owner.controller.kind != nil {
			d.dependsOn = append(d.dependsOn, owner.controller)
		}
		switch {
		case owner.spec.Suspended:
			stopped = owner.key.String() + " is suspended"
		case owner.spec.Finished:
			stopped = owner.key.String() + " has finished, wants no pods or is being deleted"
		}
	}
	return stopped
}

func (d *description) findObject() {
	g, ref := d.gang, d.gang.member.Object
	if ref.Kind == nil || g.member.Mistake != "" {
		return
	}
	key := objectKey{ref.Kind, g.namespace, ref.Name}
	d.dependsOn = append(d.dependsOn, key)
	// The gang may be that of an earlier object of the same name.
	name, object := d.Objects.gangOfObject(key, &g.member)
	switch {
	case name != g.name:
		d.pause(key.String() + " has been deleted or changed")
	case object != nil:
		d.object = object
		d.pause(object.mistake)
		d.pause(d.addOwners(object))
		index, _ := strconv.Atoi(g.member.Index) // only a LeaderWorkerSet has one
		d.result.Replaced = !ref.Kind.MayFollowPods && (object.spec.Indexes == 0 || index < object.spec.Indexes)
	case !d.Objects.isMissing(key, ref.UID):
		d.pause(fmt.Sprintf("%s, which says how large its gang is, does not exist or has not been seen yet", key))
	}
}

// readMakers finds out whether the members would be made again, where the gang has no object that says so.
func (d *description) readMakers() {
	g := d.gang
	if d.object != nil && !d.object.key.kind.MayFollowPods {
		return
	}
	for _, key := range slices.SortedFunc(maps.Keys(g.makers), func(a, b objectKey) int { return cmp.Compare(a.name, b.name) }) {
		if key.name == "" {
			continue
		}
		d.dependsOn = append(d.dependsOn, key)
		wanted := key.kind == nil && d.services.Desired(d.tx, g.namespace, key.name).Replicas > 0
		if job := d.Objects.stored[key]; job != nil {
			wanted = d.addOwners(job) == ""
		}
		d.result.Replaced = d.result.Replaced || wanted
	}
}

// onlyMaker returns the one maker of all the members, or the zero key.
func (g *Gang) onlyMaker() (only objectKey) {
	if len(g.makers) == 1 {
		for key := range g.makers {
			only = key
		}
	}
	return only
}

// addStatedRole adds the role of the members that state the gang's size themselves. If they disagree, the largest counts.
func (d *description) addStatedRole() {
	g, size := d.gang, 0
	for stated := range g.sizes {
		size = max(size, stated)
	}
	if size == 0 {
		return
	}
	// The pods that have succeeded may be those of earlier runs under the same name.
	needed := size - g.role("").pods[succeeded]%size
	later := g.member.SizedByFirst
	if maker := g.onlyMaker(); maker.kind == nil {
		later = later || d.services.Desired(d.tx, g.namespace, maker.name).OneByOne
	} else if job := d.Objects.stored[maker]; job != nil {
		needed = min(needed, job.job.left)
	}
	d.addRole("", needed, later, nil)
}

func (d *description) addRolesOfObject() {
	g, object := d.gang, d.object
	stage, _ := object.stageOf(g.member.Role)
	add := func(owner *Object, r framework.Role) {
		template, done := owner.later[r.Name], g.role(r.Name).pods[succeeded]
		if object.key.kind.MayFollowPods && r.Min > 0 {
			done %= r.Min // a PodGroup can serve one run after another
		}
		d.addRole(r.Name, r.Min-max(r.Done, done), template != nil, template)
	}
	for _, r := range object.spec.Roles {
		if r.Stage != stage || r.Name == "" && len(d.result.Roles) > 0 {
			continue
		}
		// Kubernetes may put the pods of an Indexed Job into a PodGroup with no minimum.
		if job := d.Objects.stored[g.onlyMaker()]; job != nil && g.member.Together && len(job.spec.Roles) > 0 && r.Min == 1 {
			r.Min, r.Done = job.spec.Roles[0].Min, job.spec.Roles[0].Done
		}
		add(object, r)
	}
	if parent := d.Objects.get(object.controller, object.controllerUID); parent != nil {
		for _, r := range parent.spec.ExtraRoles {
			add(parent, r)
		}
	}
	stated := slices.ContainsFunc(slices.Collect(maps.Keys(g.sizes)), func(size int) bool { return size > 0 })
	d.result.MaySplit = object.spec.MayBeSweep && !stated
}

// addRole prices a missing member by the template or, if that is nil, like one that the role has had.
func (d *description) addRole(name string, needed int, later bool, template *price.Record) {
	r := d.gang.role(name)
	result := ledger.Role{Name: name, Min: max(needed, 0), Later: later}
	if model := cmp.Or(template, r.sample); model != nil {
		total, prepare := d.pricer.PriceFuturePod(d.tx, model)
		switch {
		case prepare == nil:
			r.priced, r.price = model, total
		case r.priced == model:
			total = r.price // the published devices have changed since
		case later:
			d.prepare = append(d.prepare, prepare)
		}
		result.Cost = d.Placer.PlaceFuturePod(d.tx, model, ledger.Cost{Scope: model.Object.Cost.Scope, Price: total})
	}
	d.result.Roles = append(d.result.Roles, result)
}
