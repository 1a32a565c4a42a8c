package diagnosis_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/devicetest"
	"github.com/berth-dev/berth/internal/device/diagnosis"
)

func question(claims ...*resourceapi.ResourceClaim) diagnosis.Input {
	q := diagnosis.Input{Pod: &corev1.Pod{}, Nodes: nodes("a", "b"), KnowsClaims: true, KnowsNodes: true}
	for i, c := range claims {
		q.Claims = append(q.Claims, diagnosis.Claim{Name: fmt.Sprint("c", i), Object: c})
	}
	return q
}

// counts gives the steps of the first request in short, with a mark on the step that leaves too few.
func counts(d *diagnosis.Result) string {
	var parts []string
	for _, step := range d.Claims[0].Requests[0].Steps {
		parts = append(parts, fmt.Sprint(step.Name, "=", step.Devices, map[bool]string{true: "!"}[step.TooFew]))
	}
	return strings.Join(parts, " ")
}

func TestSteps(t *testing.T) {
	small := slices{slice("a", "40Gi", "20Gi"), slice("b", "40Gi", "40Gi")}
	numa := func(n int) string { return fmt.Sprintf("{attributes: {numa: {int: %d}, model: {string: T4}}}", n) }
	incomplete := slice("a", "40Gi")
	incomplete.Spec.Pool.ResourceSliceCount = 2
	one := exactly("deviceClassName: gpu")

	for name, c := range map[string]struct {
		published      slices
		claim          *resourceapi.ResourceClaim
		held           string
		steps, message string
	}{
		"fits":       {small, one, "", "published=4 class=4 untainted=4 free=4 oneNode=2", "fits on 2 of 2 nodes"},
		"incomplete": {slices{incomplete}, one, "", "published=0! class=0 untainted=0 free=0 oneNode=0", "pool x.io/a is not used, as it has 1 of its 2 slices"},
		"class":      {small, exactly("deviceClassName: big"), "", "published=4 class=0! untainted=0 free=0 oneNode=0", "0 of the 4 published are in class big"},
		"size": {
			small, exactly("deviceClassName: gpu", atLeast("30Gi"), atLeast("80Gi")), "",
			"published=4 class=4 selector=3 selector=0! untainted=0 free=0 oneNode=0", "claim c0, request r: 3 match, the largest has 40Gi, you ask 80Gi",
		},
		"attribute": {
			slices{slice("a", numa(0), numa(1))}, exactly("deviceClassName: gpu", `device.attributes["x.io"].model == "H100"`), "",
			"published=2 class=2 selector=0! untainted=0 free=0 oneNode=0", "2 match, with model T4 (2)",
		},
		"capacity": {
			small, exactly("deviceClassName: gpu, capacity: {requests: {memory: 50Gi}}"), "",
			"published=4 class=4 capacity=0! untainted=0 free=0 oneNode=0", "the largest has 40Gi, you ask 50Gi",
		},
		"capacity with a domain": {
			small, exactly("deviceClassName: gpu, capacity: {requests: {x.io/memory: 1Gi}}"), "",
			"published=4 class=4 capacity=0! untainted=0 free=0 oneNode=0", "none has a capacity spelled x.io/memory; they have memory (4)",
		},
		"incomplete beside another": {
			slices{incomplete, slice("b", "20Gi")}, exactly("deviceClassName: gpu", atLeast("30Gi")), "",
			"published=1 class=1 selector=0! untainted=0 free=0 oneNode=0", "1 matches, the largest has 20Gi, you ask 30Gi (memory); pool x.io/a is not used",
		},
		"alternatives": {
			small, claim(`{requests: [{name: r, firstAvailable: [{name: a, deviceClassName: big}, {name: b, deviceClassName: gpu, count: 5}]}]}`), "",
			"published=4 class=0! untainted=0 free=0 oneNode=0", "no alternative can be met; of the last, claim c0, request r/b: 4 are published, you ask 5",
		},
		"a constraint across requests": {
			slices{slice("a", numa(0), numa(1))},
			claim(`{requests: [{name: r, exactly: {deviceClassName: gpu}}, {name: s, exactly: {deviceClassName: gpu}}], constraints: [{matchAttribute: x.io/numa}]}`), "",
			"published=2 class=2 untainted=2 free=2 oneNode=1", "all requests at once, with the same x.io/numa",
		},
		"taint": {slices{slice("a", devicetest.Tainted)}, one, "", "published=1 class=1 untainted=0! free=0 oneNode=0", "tainted with broken:NoSchedule (1)"},
		"held":  {slices{slice("a", "40Gi")}, one, "device: d0", "published=1 class=1 untainted=1 free=0! oneNode=0", "held by claims in team (1)"},
		"held by an administrator": {
			slices{slice("a", "40Gi")}, one, "device: d0, adminAccess: true", "published=1 class=1 untainted=1 free=1 oneNode=1", "fits on 1 of 2 nodes",
		},
		"shared": {
			slices{slice("a", devicetest.Shareable)}, exactly("deviceClassName: gpu, capacity: {requests: {memory: 21Gi}}"), "device: d0, shareID: s, consumedCapacity: {memory: 60Gi}",
			"published=1 class=1 capacity=1 untainted=1 free=0! oneNode=0", "the most that one has left is 20Gi, you take 30Gi",
		},
		"spread": {small, exactly("deviceClassName: gpu, count: 3"), "", "published=4 class=4 untainted=4 free=4 oneNode=2!", "4 are free, but at most 2 on one node; you ask 3"},
		"constraint": {
			slices{slice("a", numa(0), numa(1))}, claim(`{requests: [{name: r, exactly: {deviceClassName: gpu, count: 2}}], constraints: [{matchAttribute: x.io/numa}]}`), "",
			"published=2 class=2 untainted=2 free=2 oneNode=1!", "with the same x.io/numa",
		},
		"all": {
			small[:1], exactly("deviceClassName: gpu, allocationMode: All"), "device: d0",
			"published=2 class=2 untainted=2 free=1 oneNode=0!", "where all that match are untainted and free",
		},
		"together": {
			slices{slice("a", "40Gi")}, claim(`{requests: [{name: r, exactly: {deviceClassName: gpu}}, {name: s, exactly: {deviceClassName: gpu}}]}`), "",
			"published=1 class=1 untainted=1 free=1 oneNode=1", "has devices for all requests at once",
		},
		"error": {
			slices{slice("a", "{}"), slice("b", "40Gi")}, exactly("deviceClassName: gpu", "true", atLeast("1Gi")), "",
			"published=2 class=2 selector=2 selector=1 untainted=1 free=1 oneNode=1",
			"gives up on every node, as claim c0, request r: selector 2 (" + atLeast("1Gi") + ") fails on device x.io/a/d0: no such key: memory",
		},
	} {
		q := question(c.claim)
		if c.held != "" {
			q.AllClaims = append(q.AllClaims, allocated(exactly("deviceClassName: gpu"), "request: r, pool: a, "+c.held))
		}
		d := diagnosis.Diagnose(t.Context(), catalogOf(c.published), q)
		if counts(d) != c.steps || !strings.Contains(d.Message, c.message) || (d.Verdict == diagnosis.Fits) != strings.HasPrefix(c.message, "fits") {
			t.Errorf("%s: %s: %q after %s\nwant %q after %s", name, d.Verdict, d.Message, counts(d), c.message, c.steps)
		}
	}
}

func TestNodes(t *testing.T) {
	q := question(exactly("deviceClassName: gpu"))
	q.Nodes = nodes("a", "empty", "other-zone", "plugin", "tainted")
	q.Nodes[2].Labels, q.Nodes[4].Spec.Taints = map[string]string{"zone": "other"}, []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	q.Nodes[3].Status = *devicetest.Parse[corev1.NodeStatus]("{allocatable: {r: 1}}")
	q.Pod.Spec.Affinity = devicetest.Parse[corev1.Affinity](
		`{nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: DoesNotExist}]}]}}}`)
	catalog := catalogOf(slices{slice("a", "40Gi"), slice("other-zone", "40Gi"), slice("tainted", "40Gi")})

	d := diagnosis.Diagnose(t.Context(), catalog, q)
	if got, want := fmt.Sprint(d.SuitableNodes, d.UnsuitableNodes), "[a] [{claim c0, request r: it has no device published [empty plugin]} "+
		"{the pod does not tolerate its taint gpu:NoSchedule [tainted]} {the pod's node selector or affinity rules it out [other-zone]}]"; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	q.Claims[0].Name = device.ExtendedUse
	if got := fmt.Sprint(diagnosis.Diagnose(t.Context(), catalog, q).SuitableNodes); got != "[a plugin]" {
		t.Errorf("as an extended resource it suits %s", got)
	}

	q.Claims[0].Object = exactly("deviceClassName: gpu, count: 2")
	d = diagnosis.Diagnose(t.Context(), catalogOf(slices{slice("a", "40Gi"), slice("tainted", "40Gi", "40Gi")}), q)
	if !strings.Contains(d.Message, "at most 1 on one node that the pod may run on") || !strings.Contains(fmt.Sprint(d.UnsuitableNodes), "its device plugin has only 1 [plugin]") {
		t.Errorf("two are asked, and it says %q and %v", d.Message, d.UnsuitableNodes)
	}
}

func TestTheStateOfAClaim(t *testing.T) {
	const bound = "request: r, pool: a, device: d0, bindingConditions: [Attached], bindingFailureConditions: [Broken]"
	reporting := func(condition string) *resourceapi.ResourceClaim {
		c := allocated(exactly("deviceClassName: gpu"), bound)
		c.Status.Devices = *devicetest.Parse[[]resourceapi.AllocatedDeviceStatus]("[{driver: x.io, pool: a, device: d0, conditions: [" + condition + "]}]")
		return c
	}
	full := allocated(exactly("deviceClassName: gpu"), "request: r, pool: a, device: d0")
	for range resourceapi.ResourceClaimReservedForMaxSize {
		full.Status.ReservedFor = append(full.Status.ReservedFor, resourceapi.ResourceClaimConsumerReference{UID: "another"})
	}
	for want, c := range map[string]*resourceapi.ResourceClaim{
		"has not reported the condition Attached": reporting(`{type: Attached, status: "False"}`),
		"reports the failure Broken: no cable":    reporting(`{type: Broken, status: "True", message: no cable}`),
		"fits on":                                 reporting(`{type: Attached, status: "True"}`),
		"is shared by 256 pods":                   full,
	} {
		if d := diagnosis.Diagnose(t.Context(), catalogOf(slices{slice("a", "40Gi")}), question(c)); !strings.Contains(d.Message, want) {
			t.Errorf("got %q, want %q", d.Message, want)
		}
	}
}

func TestStepsFollowRights(t *testing.T) {
	catalog, q := catalogOf(slices{slice("a", "40Gi")}), question(exactly("deviceClassName: gpu"))
	check := func(verdict diagnosis.Verdict, steps string) {
		t.Helper()
		if d := diagnosis.Diagnose(t.Context(), catalog, q); d.Verdict != verdict || counts(d) != steps {
			t.Errorf("%s after %s, want %s after %s", d.Verdict, counts(d), verdict, steps)
		}
	}
	q.KnowsNodes = false
	check(diagnosis.Undecided, "published=1 class=1 untainted=1 free=1")
	q.KnowsClaims = false
	check(diagnosis.Undecided, "published=1 class=1 untainted=1")
	q.Claims[0].Object = exactly("deviceClassName: big")
	check(diagnosis.DoesNotFit, "published=1 class=0! untainted=0")
	q.Claims[0].Name = device.ExtendedUse
	check(diagnosis.Undecided, "published=1 class=0! untainted=0")
}

func nodes(names ...string) (list []*corev1.Node) {
	for _, name := range names {
		list = append(list, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	return list
}

type slices = []*resourceapi.ResourceSlice

// Short names, for the tables.
var (
	class     = devicetest.Class
	atLeast   = devicetest.AtLeast
	slice     = devicetest.Slice
	claim     = devicetest.Claim
	exactly   = devicetest.Exactly
	allocated = devicetest.Allocated
	spelled   = devicetest.FormatPrice
	catalogOf = devicetest.Catalog
)
