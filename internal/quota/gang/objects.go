package gang

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/gang/framework"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/watch"
	"github.com/berth-dev/berth/internal/quota/worker"
)

const (
	// lookupDelay is how long a pod waits for its object before the API server is asked whether there is one. It also gives
	// the garbage collector time to delete the pods of an object that has just been deleted, which must not start meanwhile.
	lookupDelay = 30 * time.Second
	// listPatience is how long a new leader waits for a kind that cannot be listed, as when its conversion webhook is down.
	// After that only the gangs of that kind wait.
	listPatience = 15 * time.Second
	// maxOwners bounds a chain of controllers, which could be a circle.
	maxOwners = 8
)

// Objects follows the Jobs and the other objects that describe gangs.
type Objects struct {
	// Lookups has the objects that waiting pods name, and that no watch has shown.
	Lookups *worker.Queue[Lookup]

	engine  *engine.Engine
	changed func(tx *engine.Tx, key objectKey, repricePods bool)

	served map[*framework.Kind]bool
	stored map[objectKey]*Object
	// children has the objects that each controls.
	children map[objectKey]map[objectKey]struct{}
	// pods has the pods that each has made or describes, whether or not it exists.
	pods price.Index[objectKey]
	// lookups has, for as long as an object has pods, whether each of its lookups has found that it does not exist.
	lookups map[objectKey]map[types.UID]bool
}

// A Lookup is the question whether an object exists with some UID or, if that is empty, with any.
type Lookup struct {
	key objectKey
	uid types.UID
}

func (l Lookup) String() string { return fmt.Sprint(l.key.namespace, " ", l.key, " ", l.uid) }

func newObjects(m *manager.Manager, changed func(*engine.Tx, objectKey, bool)) *Objects {
	o := &Objects{
		engine: m.Engine, changed: changed, served: map[*framework.Kind]bool{framework.Job: true}, stored: map[objectKey]*Object{},
		children: map[objectKey]map[objectKey]struct{}{}, pods: price.Index[objectKey]{}, lookups: map[objectKey]map[types.UID]bool{},
	}
	o.Lookups = manager.NewQueue(m, manager.Ready, worker.Options[Lookup]{Name: "gang_owner_lookup", Workers: 2, Process: o.lookUp})
	for _, kind := range framework.Kinds {
		handler := watch.Handler[*unstructured.Unstructured, *Object]{
			Read: func(full *unstructured.Unstructured) *Object { return o.Read(kind, full) }, Set: o.Set, Delete: o.Delete,
			Served: func(tx *engine.Tx, served bool) { o.SetServed(tx, kind, served) }, Patience: listPatience,
		}
		switch {
		case kind == framework.Job:
			m.AddWatches(watch.Builtin(kind.Resource, &batchv1.Job{}, watch.Handler[*batchv1.Job, *Object]{Read: o.ReadJob, Set: o.Set, Delete: o.Delete}))
		case kind.Builtin:
			m.AddWatches(watch.Untyped(kind.Resource, handler))
		default:
			m.AddWatches(watch.Custom(kind.Resource, handler))
		}
	}
	return o
}

// SetServed says whether the cluster has a kind. Where it does not, a pod that names an object of that kind waits for none.
func (o *Objects) SetServed(tx *engine.Tx, kind *framework.Kind, served bool) {
	o.served[kind] = served
	for _, key := range slices.Collect(maps.Keys(o.pods)) {
		if key.kind == kind {
			o.changed(tx, key, true)
		}
	}
}

// Set takes in a new version of an object.
func (o *Objects) Set(tx *engine.Tx, _ types.NamespacedName, object *Object) {
	old := o.stored[object.key]
	if old != nil {
		// Most versions differ only in a part of the status that is not kept.
		same := *object
		same.version.Revision = old.version.Revision
		if reflect.DeepEqual(&same, old) {
			old.version = object.version
			return
		}
		removeFrom(o.children, old.controller, old.key)
	}
	o.stored[object.key] = object
	// The pods are priced again in just this case, and only then do those of an earlier object ask for a new lookup.
	if old == nil || old.version.UID != object.version.UID {
		delete(o.lookups, object.key)
	}
	if object.controller.kind != nil {
		addTo(o.children, object.controller, object.key)
	}
	o.changed(tx, object.key, old == nil || !old.sortsPodsAlike(object))
}

// Delete takes in the deletion of an object.
func (o *Objects) Delete(tx *engine.Tx, _ types.NamespacedName, object *Object) {
	if old := o.stored[object.key]; old != nil {
		removeFrom(o.children, old.controller, old.key)
		delete(o.stored, old.key)
		o.changed(tx, old.key, true)
	}
}

func addTo[K, V comparable](index map[K]map[V]struct{}, key K, value V) {
	if index[key] == nil {
		index[key] = map[V]struct{}{}
	}
	index[key][value] = struct{}{}
}

func removeFrom[K, V comparable](index map[K]map[V]struct{}, key K, value V) {
	delete(index[key], value)
	if len(index[key]) == 0 {
		delete(index, key)
	}
}

// get returns an object if it has the given UID or that is empty, and otherwise nil.
func (o *Objects) get(key objectKey, uid types.UID) *Object {
	if object := o.stored[key]; object != nil && (uid == "" || object.version.UID == string(uid)) {
		return object
	}
	return nil
}

// job returns the Job that has made a pod, or nil.
func (o *Objects) job(r *price.Record) *Object { return o.get(jobOf(r), r.Controller().UID) }

// goneBy returns the time by which the deadline of a pod's Job has ended the pod, or zero.
func (o *Objects) goneBy(r *price.Record) int64 {
	if job := o.job(r); job != nil && job.job.deadline != 0 {
		return job.job.deadline + int64(r.Grace)
	}
	return 0
}

// owners returns an object, which may be nil, and then each of its controllers that is known, up to the top.
func (o *Objects) owners(object *Object) (chain []*Object) {
	for object != nil && len(chain) < maxOwners {
		chain = append(chain, object)
		object = o.get(object.controller, object.controllerUID)
	}
	return chain
}

// podsOf returns the pods that an object has made or describes, by name.
func (o *Objects) podsOf(key objectKey) []*price.Pod {
	return slices.SortedFunc(maps.Values(o.pods[key]), func(a, b *price.Pod) int { return cmp.Compare(a.Name, b.Name) })
}

// hasPod reports whether an object, or one below it to the given depth, has made a pod that passes a test.
func (o *Objects) hasPod(key objectKey, depth int, test func(*price.Pod) bool) bool {
	for _, p := range o.pods[key] {
		// A pod of the object's gang that another controller has made is not the object's to delete.
		if !p.Ended() && keyOf(p.Namespace, p.Controller()) == key && test(p) {
			return true
		}
	}
	for child := range o.children[key] {
		if depth > 0 && o.hasPod(child, depth-1, test) {
			return true
		}
	}
	return false
}

func (o *Objects) addPod(key objectKey, p *price.Pod) {
	if key.kind != nil {
		o.pods.Add(key, p)
	}
}

func (o *Objects) removePod(key objectKey, p *price.Pod) {
	o.pods.Remove(key, p)
	if o.pods[key] == nil {
		delete(o.lookups, key)
	}
}

// gangOf returns the name of a pod's gang, or nothing if it is in none. It also returns the object that describes the gang,
// if that is known. The member may be nil.
func (o *Objects) gangOf(r *price.Record, member *framework.Member) (name string, object *Object) {
	switch {
	case member == nil || r.Object.Waiting && r.IsMigrationTarget():
		return "", nil
	case member.Mistake != "":
		return "pod " + r.Name, nil
	case member.Object.Kind == nil:
		return "named " + member.Object.Name, nil
	}
	return o.gangOfObject(objectKey{member.Object.Kind, r.Namespace, member.Object.Name}, member)
}

func (o *Objects) gangOfObject(key objectKey, member *framework.Member) (name string, object *Object) {
	name = fmt.Sprint(key.kind.Resource.Group, " ", key, " ", member.Index)
	describesItself := member.Size > 0 || member.Together
	object = o.get(key, member.Object.UID)
	if object == nil {
		if o.isMissing(key, member.Object.UID) && !describesItself {
			return "", nil
		}
		return name, nil
	}
	stage, isGang := object.stageOf(member.Role)
	if !isGang && !describesItself {
		return "", object
	}
	return fmt.Sprint(name, " ", stage, " ", object.version.UID), object
}

// roleIn returns the role under which a pod counts in the gang of an object, which may be nil.
func (o *Objects) roleIn(object *Object, role string) string {
	isIt := func(r framework.Role) bool { return r.Name == role }
	if role == "" || object != nil && slices.ContainsFunc(object.spec.Roles, isIt) {
		return role
	}
	// The first is the object itself.
	if owners := o.owners(object); len(owners) > 1 && slices.ContainsFunc(owners[1].spec.ExtraRoles, isIt) {
		return role
	}
	return otherRoles
}

// isMissing reports whether an object that no watch has shown is known not to exist, and not to be worth waiting for.
func (o *Objects) isMissing(key objectKey, uid types.UID) bool {
	return !o.served[key.kind] || o.lookups[key][uid]
}

// await has an object looked up later, unless pods are meant to wait for it.
func (o *Objects) await(key objectKey, uid types.UID) {
	if _, asked := o.lookups[key][uid]; asked || key.kind.MayFollowPods || !o.served[key.kind] {
		return
	}
	if o.lookups[key] == nil {
		o.lookups[key] = map[types.UID]bool{}
	}
	o.lookups[key][uid] = false
	o.Lookups.AddAfter(Lookup{key, uid}, lookupDelay)
}

func (o *Objects) lookUp(ctx context.Context, l Lookup) {
	isOpen := func() bool {
		missing, asked := o.lookups[l.key][l.uid]
		return asked && !missing
	}
	var open bool
	o.engine.View(func(*engine.Tx) { open = isOpen() })
	if !open {
		return
	}
	stored, err := o.engine.API.Version(ctx, l.key.kind.Resource, l.key.namespace, l.key.name)
	if err != nil && ctx.Err() == nil {
		klog.ErrorS(err, "Cannot tell whether the owner of a gang exists, and will ask again", "owner", l)
	}
	if err != nil || stored.UID != "" && (l.uid == "" || stored.UID == string(l.uid)) {
		o.Lookups.AddAfter(l, lookupDelay)
		return
	}
	o.engine.Update(func(tx *engine.Tx) {
		if isOpen() {
			o.lookups[l.key][l.uid] = true
			o.changed(tx, l.key, true)
		}
	})
}
