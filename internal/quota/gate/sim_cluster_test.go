package gate

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// abandonTime is how long the API server works on a write.
const abandonTime = 34 * time.Second

var (
	simPodResource          = corev1.SchemeGroupVersion.WithResource("pods")
	simNamespaceResource    = corev1.SchemeGroupVersion.WithResource("namespaces")
	simInstallationResource = aaq.SchemeGroupVersion.WithResource("aaqs")
	simQuotaResource        = aaq.SchemeGroupVersion.WithResource("applicationawareresourcequotas")
	simClusterQuotaResource = aaq.SchemeGroupVersion.WithResource("applicationawareclusterresourcequotas")
)

// simCluster is what the API server stores. No stored object is changed in place.
type simCluster struct {
	revision      uint64
	installations simTable[*aaq.AAQ]
	namespaces    simTable[*metav1.PartialObjectMetadata]
	quotas        simTable[*aaq.ApplicationAwareResourceQuota]
	clusterQuotas simTable[*aaq.ApplicationAwareClusterResourceQuota]
	pods          simTable[*corev1.Pod]
	instances     simTable[*simInstance]
	migrations    simTable[*simMigration]
	claims        simTable[*resourceapi.ResourceClaim]
	slices        simTable[*resourceapi.ResourceSlice]
	services      simTable[*simService]
	owners        simTable[*simOwner]
	// records has the annotation with each namespace's record of replicas.
	records map[string]string

	// tightened has the revision at which each quota last lost room or gained a member.
	tightened map[ledger.QuotaID]uint64
	triggers  []simTrigger
}

// A simTrigger is a controller that waits for the cluster to be in some state.
type simTrigger struct {
	ready func() bool
	run   func()
}

func (s *simulation) when(ready func() bool, run func()) {
	if ready() {
		s.soon(run)
	} else {
		s.triggers = append(s.triggers, simTrigger{ready, run})
	}
}

// commit makes a write and checks the limits. The write is bound by the terms that were stored by
// revision since.
func (s *simulation) commit(since uint64, write func()) {
	before := s.recount()
	s.revision++
	write()
	s.checkLimits(before, since)
	s.followGangs()
	if s.sharing != nil {
		s.followGuarantees()
	}
	if s.simNodes != nil {
		s.checkBudgets()
	}
	waiting := s.triggers
	s.triggers = nil
	for _, t := range waiting {
		s.when(t.ready, t.run)
	}
}

// simResource is a simTable of any kind.
type simResource interface {
	version(namespace, name string) ledger.Version
	upset()
}

// A simTable is the objects of one resource, and the leader's watch of them.
type simTable[T metav1.Object] struct {
	s     *simulation
	rows  []T
	watch *simWatch[T]
}

// A simWatch keeps the events of one name in order, and no others.
type simWatch[T metav1.Object] struct {
	set, remove func(T)
	// seen is the informer's cache, and due has the time of the last event that is on its way.
	seen    []T
	due     map[types.NamespacedName]time.Time
	stalled time.Time
}

func simName(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func simIndex[T metav1.Object](rows []T, name types.NamespacedName) int {
	return slices.IndexFunc(rows, func(row T) bool { return simName(row) == name })
}

func simPut[T metav1.Object](rows []T, object T) []T {
	if i := simIndex(rows, simName(object)); i >= 0 {
		rows[i] = object
		return rows
	}
	return append(rows, object)
}

func simDrop[T metav1.Object](rows []T, object T) []T {
	return slices.DeleteFunc(rows, func(row T) bool { return simName(row) == simName(object) })
}

func (t *simTable[T]) named(namespace, name string) (object T, found bool) {
	if i := simIndex(t.rows, types.NamespacedName{Namespace: namespace, Name: name}); i >= 0 {
		return t.rows[i], true
	}
	return object, false
}

// now returns the present state of an object, or nil if it is gone.
func (t *simTable[T]) now(earlier T) (none T) {
	if object, found := t.named(earlier.GetNamespace(), earlier.GetName()); found && object.GetUID() == earlier.GetUID() {
		return object
	}
	return none
}

// seen returns the objects as the leader's watch has shown them.
func (t *simTable[T]) seen() []T {
	if t.watch == nil {
		return nil
	}
	return t.watch.seen
}

func (t *simTable[T]) version(namespace, name string) ledger.Version {
	if object, found := t.named(namespace, name); found {
		return charge.Version(object)
	}
	return ledger.Version{}
}

// put and drop are called within commit.
func (t *simTable[T]) put(object T) {
	object.SetResourceVersion(strconv.FormatUint(t.s.revision, 10))
	t.rows = simPut(t.rows, object)
	t.s.note("stored %s", simLabel{object})
	t.send(object, false, nil)
}

func (t *simTable[T]) drop(object T) {
	t.rows = simDrop(t.rows, object)
	t.s.note("deleted %s", simLabel{object})
	t.send(object, true, nil)
}

func (t *simTable[T]) send(object T, gone bool, delivered func()) {
	w, leader := t.watch, t.s.leader
	if w == nil {
		return
	}
	name := simName(object)
	w.due[name] = slices.MaxFunc([]time.Time{time.Now().Add(t.s.latency()), w.due[name], w.stalled}, time.Time.Compare)
	t.s.at(w.due[name], func() {
		if t.watch != w || leader.life.Err() != nil {
			return
		}
		t.s.note("  seen %s gone=%t", simLabel{object}, gone)
		if gone {
			w.seen = simDrop(w.seen, object)
			w.remove(object)
		} else {
			w.seen = simPut(w.seen, object)
			w.set(object)
		}
		t.s.followWatchOfGangs()
		if delivered != nil {
			delivered()
		}
	})
}

// follow starts the watch of a new leader, and calls listed once it has every object.
func (t *simTable[T]) follow(set, remove func(T), listed func()) {
	t.watch = &simWatch[T]{set: set, remove: remove, due: map[types.NamespacedName]time.Time{}}
	left := len(t.rows) + 1
	one := func() {
		left--
		if left == 0 {
			listed()
		}
	}
	for _, object := range t.rows {
		t.send(object, false, one)
	}
	t.s.soon(one)
}

// upset stalls the watch, repeats an event, or loses the events on their way and lists again.
func (t *simTable[T]) upset() {
	switch w, n := t.watch, t.s.random.IntN(3); {
	case n == 0:
		w.stalled = time.Now().Add(t.s.milliseconds(simPick(t.s, 500, 8_000, 80_000)))
	case n == 1 && len(w.seen) > 0:
		w.set(simPick(t.s, w.seen...))
	default:
		t.s.reached[gotRelist]++
		t.watch = &simWatch[T]{set: w.set, remove: w.remove, seen: w.seen, due: map[types.NamespacedName]time.Time{}}
		for _, object := range w.seen {
			if simIndex(t.rows, simName(object)) < 0 {
				t.send(object, true, nil)
			}
		}
		for _, object := range t.rows {
			t.send(object, false, nil)
		}
	}
}
