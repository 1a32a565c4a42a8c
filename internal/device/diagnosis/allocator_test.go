package diagnosis_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"pgregory.net/rapid"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/devicetest"
	"github.com/berth-dev/berth/internal/device/diagnosis"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// TestAgainstAllocator gives Diagnose and the scheduler's allocator the same random cluster. The
// allocator gets every slice for every node, with the scheduler's default features. Diagnose must say
// "fits" exactly when it finds an allocation, and on the same nodes. No allocation may cost more than
// its quote.
func TestAgainstAllocator(t *testing.T) {
	verdicts := map[diagnosis.Verdict]int{}
	rapid.Check(t, func(t *rapid.T) {
		s := drawScheduler(t)
		var held []*resourceapi.ResourceClaim
		for range rapid.IntRange(0, 4).Draw(t, "earlier claims") {
			earlier := drawClaim(t)
			if results, _ := s.allocate(t.Context(), rapid.SampledFrom(s.nodes).Draw(t, "node"), earlier); results != nil {
				held = append(held, s.take(earlier, results[0]))
			}
		}
		claims := rapid.SliceOfN(rapid.Custom(drawClaim), 1, 2).Draw(t, "claims")
		catalog := device.NewCatalog(device.Published{Classes: s.classes, Slices: s.slices}, nil)

		var (
			suitable []string
			fatal    error
		)
		for _, node := range s.nodes {
			results, err := s.allocate(t.Context(), node, claims...)
			if err != nil && !errors.Is(err, structured.ErrFailedAllocationOnNode) {
				fatal = err
			}
			for i := range results {
				checkQuote(t, catalog, claims[i].DeepCopy(), results[i])
			}
			if results != nil {
				suitable = append(suitable, node.Name)
			}
		}
		q := question(claims...)
		q.Nodes, q.AllClaims = s.nodes, held
		d := diagnosis.Diagnose(t.Context(), catalog, q)
		if fatal != nil {
			suitable = nil
		}
		if fits := len(suitable) > 0; fits != (d.Verdict == diagnosis.Fits) || fmt.Sprint(suitable) != fmt.Sprint(d.SuitableNodes) {
			t.Fatalf("the allocator suits %v, with error %v; Diagnose suits %v, and says %s: %s", suitable, fatal, d.SuitableNodes, d.Verdict, d.Message)
		}
		verdicts[d.Verdict]++
	})
	t.Log(verdicts)
	if fits, not := verdicts[diagnosis.Fits], verdicts[diagnosis.DoesNotFit]; fits*5 < not || not*5 < fits || verdicts[diagnosis.Undecided] > 0 {
		t.Errorf("the cases are one-sided or undecided: %v", verdicts)
	}
}

func checkQuote(t *rapid.T, catalog *device.Catalog, c *resourceapi.ResourceClaim, result resourceapi.AllocationResult) {
	quote := catalog.Quote(t.Context(), device.ShapeOf(c.Spec.Devices.Requests))
	c.Status.Allocation = &result
	if price, whole := catalog.PriceAllocation(device.ReadClaim(c)); !whole || quote.Unknown.Why != "" || len(price.Minus(quote.Price)) > 0 {
		t.Fatalf("the quote is %s, with doubt %q, and the allocation costs %s", spelled(quote.Price), quote.Unknown.Why, spelled(price))
	}
}

type scheduler struct {
	classes []*resourceapi.DeviceClass
	slices  slices
	nodes   []*corev1.Node
	state   structured.AllocatedState
}

var (
	defaultFeatures = dynamicresources.AllocatorFeatures(feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate))
	programs        = cel.NewCache(100, cel.Features{EnableConsumableCapacity: true})
)

func (s *scheduler) List() ([]*resourceapi.DeviceClass, error) { return s.classes, nil }

func (s *scheduler) Get(name string) (*resourceapi.DeviceClass, error) {
	for _, c := range s.classes {
		if c.Name == name {
			return c, nil
		}
	}
	return nil, errors.New("no such class")
}

func (s *scheduler) allocate(ctx context.Context, node *corev1.Node, claims ...*resourceapi.ResourceClaim) ([]resourceapi.AllocationResult, error) {
	allocator, err := structured.NewAllocator(ctx, defaultFeatures, s.state, s, s.slices, programs)
	if err != nil {
		panic(err)
	}
	return allocator.Allocate(ctx, node, claims)
}

func (s *scheduler) take(c *resourceapi.ResourceClaim, allocation resourceapi.AllocationResult) *resourceapi.ResourceClaim {
	for _, r := range allocation.Devices.Results {
		if id := structured.MakeDeviceID(r.Driver, r.Pool, r.Device); r.AdminAccess == nil && r.ShareID == nil {
			s.state.AllocatedDevices.Insert(id)
		} else if r.AdminAccess == nil {
			s.state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, r.ShareID))
			s.state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, r.ConsumedCapacity))
		}
	}
	c.Status.Allocation = &allocation
	return c
}

// oneIn is true about once in n draws. Rapid favours the ends of a range, so it looks at the middle.
func oneIn(t *rapid.T, n int, label string) bool {
	return rapid.Uint64().Draw(t, label)%997%uint64(n) == uint64(n-1)
}

func drawScheduler(t *rapid.T) *scheduler {
	s := &scheduler{
		classes: []*resourceapi.DeviceClass{class("gpu", `device.driver == "x.io"`), class("big", `device.driver == "x.io"`, atLeast("80Gi"))},
		nodes:   nodes("a", "b", "c"),
		state: structured.AllocatedState{
			AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
			AggregatedCapacity: structured.NewConsumedCapacityCollection(),
		},
	}
	s.nodes[0].Labels, s.nodes[1].Labels = map[string]string{"rack": "1"}, map[string]string{"rack": "1"}
	for i := range rapid.IntRange(2, 4).Draw(t, "pools") {
		s.slices = append(s.slices, drawPool(t, fmt.Sprint("p", i), rapid.SampledFrom(s.nodes).Draw(t, "node").Name)...)
	}
	return s
}

func drawPool(t *rapid.T, name, node string) slices {
	partitioned := oneIn(t, 4, "partitioned")
	first := slice(node, rapid.SliceOfN(rapid.Custom(drawDevice), 1, 4).Draw(t, "devices")...)
	first.Name, first.Spec.Pool.Name = name, name
	rack := devicetest.Parse[corev1.NodeSelector](`{nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: In, values: ["1"]}]}]}`)
	switch spec := &first.Spec; {
	case oneIn(t, 10, "everywhere"):
		spec.NodeName, spec.AllNodes = nil, new(true)
	case oneIn(t, 10, "on a rack"):
		spec.NodeName, spec.NodeSelector = nil, rack
	case oneIn(t, 10, "device by device"):
		spec.NodeName, spec.PerDeviceNodeSelection = nil, new(true)
		for i := range spec.Devices {
			spec.Devices[i].NodeName = &node
			if i%2 == 1 {
				spec.Devices[i].NodeName, spec.Devices[i].NodeSelector = nil, rack
			}
		}
	case oneIn(t, 10, "another driver"):
		spec.Driver = "y.io"
	}
	pool := slices{first}
	sibling := func(suffix string) *resourceapi.ResourceSlice {
		s := first.DeepCopy()
		s.Name, pool = name+suffix, append(pool, s)
		return s
	}
	if partitioned {
		for i, d := range first.Spec.Devices {
			first.Spec.Devices[i].ConsumesCounters = []resourceapi.DeviceCounterConsumption{
				{CounterSet: "card", Counters: map[string]resourceapi.Counter{"memory": {Value: d.Capacity["memory"].Value}}},
			}
		}
		counters := sibling("-counters")
		counters.Spec.Devices = nil
		counters.Spec.SharedCounters = []resourceapi.CounterSet{{Name: "card", Counters: map[string]resourceapi.Counter{"memory": {Value: resource.MustParse("120Gi")}}}}
	}
	if oneIn(t, 25, "invalid") {
		sibling("-twin")
	}
	count := int64(len(pool))
	if oneIn(t, 15, "incomplete") {
		count++
	}
	for _, s := range pool {
		s.Spec.Pool.ResourceSliceCount = count
	}
	if oneIn(t, 8, "stale") {
		stale := sibling("-stale")
		stale.Spec.Pool.Generation = 0
		stale.Spec.Devices[0].Name = "gone"
	}
	return pool
}

func drawDevice(t *rapid.T) string {
	capacity := fmt.Sprintf("capacity: {memory: {value: %s}}", rapid.SampledFrom([]string{"40Gi", "80Gi"}).Draw(t, "memory"))
	if oneIn(t, 5, "shareable") {
		capacity = devicetest.Shareable[1 : len(devicetest.Shareable)-1]
	}
	attributes := fmt.Sprintf("{numa: {int: %d}}", rapid.IntRange(0, 1).Draw(t, "numa"))
	if oneIn(t, 15, "bare") {
		attributes = "{}"
	}
	var taints string
	if oneIn(t, 6, "tainted") {
		taints = fmt.Sprintf("{key: broken, effect: %s}", rapid.SampledFrom([]string{"NoSchedule", "NoExecute", "None"}).Draw(t, "effect"))
	}
	return fmt.Sprintf("{%s, attributes: %s, taints: [%s]}", capacity, attributes, taints)
}

func drawClaim(t *rapid.T) *resourceapi.ResourceClaim {
	requests := "{name: r, " + drawRequest(t) + "}"
	if oneIn(t, 4, "two requests") {
		requests += ", {name: s, " + drawRequest(t) + "}"
	}
	var constraints string
	if oneIn(t, 4, "constrained") {
		constraints = rapid.SampledFrom([]string{"{matchAttribute: x.io/numa}", "{distinctAttribute: x.io/numa}", "{requests: [r], matchAttribute: x.io/numa}"}).Draw(t, "constraint")
	}
	return claim("{requests: [%s], constraints: [%s]}", requests, constraints)
}

func drawRequest(t *rapid.T) string {
	switch {
	case oneIn(t, 4, "alternatives"):
		return fmt.Sprintf("firstAvailable: [{name: a, %s}, {name: b, %s}]", drawOption(t), drawOption(t))
	case oneIn(t, 10, "admin"):
		return fmt.Sprintf("exactly: {adminAccess: true, %s}", drawOption(t))
	default:
		return fmt.Sprintf("exactly: {%s}", drawOption(t))
	}
}

func drawOption(t *rapid.T) string {
	fields := "deviceClassName: " + rapid.SampledFrom([]string{"gpu", "gpu", "big"}).Draw(t, "class")
	if oneIn(t, 60, "missing class") {
		fields = "deviceClassName: missing"
	}
	fields += ", " + rapid.SampledFrom([]string{"count: 1", "count: 1", "count: 1", "count: 2", "count: 3", "allocationMode: All"}).Draw(t, "count")
	if oneIn(t, 3, "selective") {
		fields += fmt.Sprintf(", selectors: [{cel: {expression: '%s'}}]", rapid.SampledFrom([]string{atLeast("50Gi"), `device.attributes["x.io"].numa == 0`}).Draw(t, "selector"))
	}
	if oneIn(t, 4, "sized") {
		fields += fmt.Sprintf(", capacity: {requests: {memory: %dGi}}", rapid.IntRange(1, 90).Draw(t, "memory"))
	}
	if oneIn(t, 4, "tolerant") {
		fields += ", tolerations: [{key: broken, operator: Exists}]"
	}
	return fields
}
