package gate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// A rig is a test with a driver of its own, a class of the same name that has all its devices, and a
// namespace with a quota.
type rig struct {
	*world
	driver, ns string
	quota      *quota
}

// newRig takes the keys devices, count and memory for the three kinds of key of its class, and gpu for
// the extended resource that the class backs.
func (w *world) newRig(hard string) *rig {
	r := &rig{world: w, driver: w.unique("gpu") + ".example.com"}
	class := r.class(r.driver, "true")
	class.Spec.ExtendedResourceName = new(r.driver + "/gpu")
	w.create(class)
	r.ns, r.quota = w.limited(r.keys(hard))
	return r
}

func (r *rig) keys(text string) string {
	return strings.NewReplacer("devices=", r.driver+corev1.ResourceClaimsPerClass+"=", "count=", r.driver+charge.DeviceDomain+"count=",
		"memory=", r.driver+charge.DeviceDomain+"memory=", "gpu=", "requests."+r.driver+"/gpu=").Replace(text)
}

func (r *rig) holds(want string) {
	r.Helper()
	r.uses(r.quota, spelled(amounts(r.keys(want))))
}

func (r *rig) class(name, condition string) *resourceapi.DeviceClass {
	class := &resourceapi.DeviceClass{ObjectMeta: in("", name)}
	class.Spec.Selectors = []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q && %s", r.driver, condition)}}}
	return class
}

// sized returns the selector for devices with just so much memory.
func (r *rig) sized(memory string) string {
	return fmt.Sprintf("device.capacity[%q].memory == quantity(%q)", r.driver, memory)
}

// slice returns a new pool on one of the three nodes.
func (r *rig) slice(node int, sizes ...string) *resourceapi.ResourceSlice {
	s := &resourceapi.ResourceSlice{ObjectMeta: in("", r.unique("pool"))}
	s.Spec = resourceapi.ResourceSliceSpec{Driver: r.driver, NodeName: new(fmt.Sprint("simulated-", node)), Pool: resourceapi.ResourcePool{Name: s.Name, ResourceSliceCount: 1}}
	for i, size := range sizes {
		s.Spec.Devices = append(s.Spec.Devices, resourceapi.Device{
			Name: fmt.Sprint("d", i), Capacity: map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{"memory": {Value: resource.MustParse(size)}},
		})
	}
	return s
}

func (r *rig) template(name string, count int64, selectors ...string) *resourceapi.ResourceClaimTemplate {
	return sandbox.NewTemplate(r.ns, name, r.driver, count, selectors...)
}

// requesting returns a template with one request, given in YAML with CLASS for the rig's.
func (r *rig) requesting(name, request string) *resourceapi.ResourceClaimTemplate {
	template := r.template(name, 1)
	template.Spec.Spec.Devices.Requests[0].Exactly = nil
	r.Must(yaml.UnmarshalStrict([]byte(strings.ReplaceAll(request, "CLASS", r.driver)), &template.Spec.Spec.Devices.Requests[0]))
	return template
}

func (r *rig) claim(name string, count int64) *resourceapi.ResourceClaim {
	return &resourceapi.ResourceClaim{ObjectMeta: in(r.ns, name), Spec: r.template(name, count).Spec.Spec}
}

type podOption func(*corev1.Pod)

// unscheduled keeps a pod's claims from being allocated.
func unscheduled(pod *corev1.Pod) { pod.Spec.SchedulerName = "nobody" }

// onceLabelled has a pod go only to a node with a label, which open then sets.
func (r *rig) onceLabelled(pod *corev1.Pod) {
	pod.Spec.NodeSelector = map[string]string{r.driver: "open"}
}

func (r *rig) open(node int) {
	r.patch(&corev1.Node{ObjectMeta: in("", fmt.Sprint("simulated-", node))}, `{"metadata":{"labels":{%q:"open"}}}`, r.driver)
}

func (r *rig) start(pod *corev1.Pod, options ...podOption) *corev1.Pod {
	r.Helper()
	for _, option := range options {
		option(pod)
	}
	r.create(pod)
	return pod
}

func (r *rig) from(name, template string, options ...podOption) *corev1.Pod {
	r.Helper()
	return r.start(sandbox.WithTemplate(newPod(r.ns, name, ""), template), options...)
}

func (r *rig) naming(name, claim string, options ...podOption) *corev1.Pod {
	r.Helper()
	pod := newPod(r.ns, name, "")
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &claim}}
	return r.start(pod, options...)
}

// madeFor waits for the claim of a pod's template.
func (r *rig) madeFor(pod *corev1.Pod) *resourceapi.ResourceClaim {
	r.Helper()
	pod = until(r.world, pod, func(p *corev1.Pod) error { return verify.Equal("claims", len(p.Status.ResourceClaimStatuses), 1) })
	return until(r.world, &resourceapi.ResourceClaim{ObjectMeta: in(r.ns, *pod.Status.ResourceClaimStatuses[0].ResourceClaimName)}, func(*resourceapi.ResourceClaim) error { return nil })
}

func (r *rig) delete(object client.Object) {
	r.Helper()
	r.remove(object)
	r.gone(object)
}

// told waits for an event of anyone's about a pod.
func (r *rig) told(pod *corev1.Pod, words string) {
	r.Helper()
	r.Eventually(func() error {
		events, err := r.Kube.CoreV1().Events(r.ns).List(r.Context(), metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(pod.UID)})
		r.Must(err)
		return verify.Equal("told "+words, slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, words) }), true)
	})
}

func TestPodsWaitForDevicesWithTheirClaimsInPlace(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("devices=2 secrets=1")
		w.create(r.slice(1, "40Gi", "40Gi", "40Gi", "40Gi"), r.template("two", 2), r.claim("idle", 2))
		first := w.running(r.from("first", "two"))
		second := r.from("second", "two")
		w.waits(second, "exceeded quota: team", r.keys("requested: devices=2"))
		w.Must(verify.Equal("allocated", r.madeFor(second).Status.Allocation != nil, false))
		r.holds("devices=2 secrets=0")
		until(w, managed(r.quota), func(q *corev1.ResourceQuota) error {
			return verify.Equal("delegated", spelled(q.Spec.Hard), "secrets=1")
		})
		w.remove(first)
		w.remove(w.running(second))
		r.holds("devices=0 secrets=0")
	})
}

func TestTheWorstIsReservedAndThenSettled(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("memory=120Gi")
		w.create(r.slice(1, "80Gi"), r.slice(2, "40Gi", "40Gi", "40Gi"), r.template("any", 1))
		r.holds("memory=0")
		first := r.from("first", "any", r.onceLabelled)
		r.holds("memory=80Gi")
		second := r.from("second", "any", r.onceLabelled)
		w.waits(second, r.keys("requested: memory=80Gi"))
		r.open(2)
		w.running(first)
		w.running(second)
		r.holds("memory=80Gi")
	})
}

func TestASharedClaimIsChargedOnce(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("count=2")
		w.create(r.slice(1, "40Gi", "40Gi", "40Gi"), r.claim("shared", 2), r.template("one", 1))
		first := w.running(r.naming("first", "shared"))
		other := r.from("other", "one")
		w.waits(other)
		second := w.running(r.naming("second", "shared"))
		pinned := w.running(r.naming("pinned", "shared", func(p *corev1.Pod) { p.Spec.NodeName = first.Spec.NodeName }))
		r.delete(first)
		r.delete(pinned)
		r.holds("count=2")
		w.stillGated(other)
		w.remove(second)
		w.running(other)
		r.holds("count=1")
	})
}

func TestAllAlternativesAndAdminAccess(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("devices=3 memory=120Gi")
		w.patch(namespaceNamed(r.ns), `{"metadata":{"labels":{%q:"true"}}}`, resourceapi.DRAAdminNamespaceLabelKey)
		w.create(r.slice(1, "40Gi", "40Gi", "40Gi"),
			r.requesting("all", "exactly: {deviceClassName: CLASS, allocationMode: All}"),
			r.requesting("watch", "exactly: {deviceClassName: CLASS, allocationMode: All, adminAccess: true}"),
			r.requesting("either", "firstAvailable: [{name: one, deviceClassName: CLASS}, {name: three, deviceClassName: CLASS, count: 3}]"))
		all := w.running(r.from("all", "all"))
		w.running(r.from("watch", "watch"))
		r.holds("devices=3 memory=120Gi")
		either := r.from("either", "either")
		w.waits(either, r.keys("devices=3"))
		w.remove(all)
		w.running(either)
		r.holds("devices=1 memory=40Gi")
	})
}

func TestClassesThatOverlapShareABudgetAcrossNamespaces(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("pods=9")
		label, shared := w.sharedQuota(r.keys("devices=5 memory=100Gi"))
		large := r.class(w.unique("large"), r.sized("80Gi"))
		a, b := w.namespace(label), w.namespace(label)
		w.create(large, r.slice(1, "80Gi", "40Gi"), sandbox.NewTemplate(a, "t", large.Name, 1), sandbox.NewTemplate(b, "t", r.driver, 1, r.sized("40Gi")))
		first := w.running(r.start(sandbox.WithTemplate(newPod(a, "first", ""), "t")))
		w.clusterUses(shared, r.keys("devices=0 memory=80Gi"))
		second := r.start(sandbox.WithTemplate(newPod(b, "second", ""), "t"))
		w.waits(second, "cluster quota")
		w.remove(first)
		w.running(second)
		w.clusterUses(shared, r.keys("devices=1 memory=40Gi"))
	})
}

func TestABudgetHoldsWhileItsClassIsMissing(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("pods=9")
		name := w.unique("budget")
		budget := newQuota(r.ns, "budget", name+charge.DeviceDomain+"count=1")
		w.create(r.class(name, "true"), budget, r.slice(1, "40Gi", "40Gi", "40Gi"), r.template("one", 1))
		w.running(r.from("first", "one"))
		second := r.from("second", "one")
		w.waits(second, "exceeded quota: budget")
		r.delete(r.class(name, "true"))
		w.waits(second, "DeviceClass "+name+" does not exist")
		w.running(w.pod(r.ns, "plain", ""))
		w.create(r.class(name, "true"))
		w.waits(second, "exceeded quota: budget")

		r.delete(r.class(name, "true"))
		w.waits(second, "does not exist")
		w.patch(budget, `{"spec":{"hard":{%q:null,"pods":"9"}}}`, name+charge.DeviceDomain+"count")
		w.running(second)
	})
}

func TestDevicesFollowThePodsScope(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("count=9")
		scoped := newQuota(r.ns, "short", r.keys("count=1"))
		scoped.Spec.ScopeSelector = &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{{ScopeName: corev1.ResourceQuotaScopeTerminating, Operator: corev1.ScopeSelectorOpExists}}}
		w.create(scoped, r.slice(1, "40Gi", "40Gi", "40Gi"), r.template("one", 1))
		short := func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(3600)) }
		w.running(r.from("first", "one", short))
		w.running(r.from("long", "one"))
		w.waits(r.from("second", "one", short), "exceeded quota: short")
		r.holds("count=2")
	})
}

func TestWhatIsMissingIsWaitedFor(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("memory=200Gi")
		late := r.class(w.unique("late"), "true")
		w.create(sandbox.NewTemplate(r.ns, "classless", late.Name, 1), r.template("large", 1, r.sized("80Gi")), r.slice(1, "40Gi", "40Gi", "40Gi"))
		noTemplate, noClaim, noClass, noDevice := r.from("a", "t"), r.naming("b", "c"), r.from("c", "classless"), r.from("d", "large")
		w.waits(noTemplate, "ResourceClaimTemplate t does not exist")
		w.waits(noClaim, "ResourceClaim c does not exist")
		w.waits(noClass, "DeviceClass "+late.Name+" does not exist")
		r.unschedulable(noDevice)
		r.holds("memory=0")

		w.create(r.claim("c", 1), late, r.template("t", 1))
		for _, pod := range []*corev1.Pod{noTemplate, noClaim, noClass} {
			w.running(pod)
		}
		w.create(r.slice(2, "80Gi"))
		w.running(noDevice)
		r.holds("memory=200Gi")
	})
}

// A cluster's autoscaler adds a node only for a pod that the scheduler has seen.
func TestAPriceByNumberNeedsNoPublishedDevice(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("devices=5")
		w.create(r.template("two", 2), r.requesting("all", "exactly: {deviceClassName: CLASS, allocationMode: All}"))
		w.released(r.from("all", "all"))
		w.waits(r.from("all-again", "all"), "no published device matches")
		w.released(r.from("two", "two"), r.from("two-again", "two"))
		r.holds("devices=5")
	})
}

func TestADeviceThatLeavesIsStillCharged(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("memory=80Gi")
		slice := r.slice(1, "80Gi")
		w.create(slice, r.template("any", 1))
		first := w.running(r.from("first", "any"))
		second := r.from("second", "any")
		w.waits(second, r.keys("requested: memory=80Gi"))
		w.create(r.slice(2, "40Gi"))
		w.remove(slice)
		w.waits(second, r.keys("requested: memory=40Gi, used: memory=80Gi"))
		w.remove(first)
		w.running(second)
	})
}

func TestSharesAndPartitionsPayForWhatTheyConsume(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		r := w.newRig("memory=50Gi")
		shared, partitions, counters := r.slice(1, "80Gi"), r.slice(2, "10Gi", "70Gi"), r.slice(2)
		w.Must(yaml.Unmarshal([]byte(`{allowMultipleAllocations: true,
			capacity: {memory: {value: 80Gi, requestPolicy: {default: 20Gi, validRange: {min: 20Gi, step: 20Gi}}}}}`), &shared.Spec.Devices[0]))
		partitions.Spec.Pool.ResourceSliceCount = 2
		counters.Spec.Pool = partitions.Spec.Pool
		counters.Spec.SharedCounters = []resourceapi.CounterSet{{Name: "card", Counters: map[string]resourceapi.Counter{"memory": {Value: resource.MustParse("70Gi")}}}}
		for i, d := range partitions.Spec.Devices {
			partitions.Spec.Devices[i].ConsumesCounters = []resourceapi.DeviceCounterConsumption{
				{CounterSet: "card", Counters: map[string]resourceapi.Counter{"memory": {Value: d.Capacity["memory"].Value}}},
			}
		}
		share := r.template("share", 1, "device.allowMultipleAllocations")
		share.Spec.Spec.Devices.Requests[0].Exactly.Capacity = &resourceapi.CapacityRequirements{Requests: map[resourceapi.QualifiedName]resource.Quantity{"memory": resource.MustParse("15Gi")}}
		w.create(shared, partitions, counters, share, r.template("part", 1, r.sized("10Gi")))

		w.running(r.from("first", "share"))
		w.running(r.from("second", "share"))
		w.waits(r.from("third", "share"), r.keys("requested: memory=20Gi, used: memory=40Gi"))
		w.running(r.from("part", "part"))
		r.holds("memory=50Gi")
	})
}

func TestTaintedAndStaleDevicesAreNotReserved(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		r := w.newRig("memory=40Gi")
		current, stale, drained := r.slice(1, "40Gi"), r.slice(1, "90Gi"), r.slice(2, "80Gi")
		stale.Spec.Pool.Name, current.Spec.Pool.Generation = current.Name, 1
		// The gate sees slices in order, and may see the pod after any of them.
		w.create(drained, current, stale, r.template("any", 1))
		pod := r.from("pod", "any")
		w.waits(pod, "can never fit", r.keys("requested: memory=80Gi"))
		w.create(&resourceapi.DeviceTaintRule{ObjectMeta: in("", w.unique("drain")), Spec: resourceapi.DeviceTaintRuleSpec{
			DeviceSelector: &resourceapi.DeviceTaintSelector{Pool: &drained.Name}, Taint: resourceapi.DeviceTaint{Key: "drain", Effect: resourceapi.DeviceTaintEffectNoSchedule},
		}})
		w.running(pod)
		r.holds("memory=40Gi")
	})
}
