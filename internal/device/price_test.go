package device_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/devicetest"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

type slices = []*resourceapi.ResourceSlice

func TestQuote(t *testing.T) {
	mixed := slices{slice("a", "80Gi", "40Gi"), slice("b", "40Gi", "40Gi", "40Gi", "40Gi")}
	stale := slice("a", "80Gi")
	stale.Name, stale.Spec.Pool.Generation = "stale", 0
	attached := slice("fabric", "10Gi")
	attached.Spec.NodeName, attached.Spec.AllNodes = nil, new(true)
	part := func(size string) string {
		return "{consumesCounters: [{counterSet: card, counters: {memory: {value: " + size + "}}}]}"
	}
	card := slices{slice("a", part("80Gi"), part("40Gi"), part("40Gi")), slice("a")}
	card[1].Name, card[1].Spec.SharedCounters = "counters", *devicetest.Parse[[]resourceapi.CounterSet]("[{name: card, counters: {memory: {value: 80Gi}}}]")
	pair := claim(`{requests: [{name: r, exactly: {deviceClassName: gpu}}, {name: s, exactly: {deviceClassName: gpu}}]}`)
	either := claim(`{requests: [{name: r, firstAvailable: [{name: one, deviceClassName: big}, {name: two, deviceClassName: gpu, count: 2}]}]}`)

	for name, c := range map[string]struct {
		published   slices
		claim       *resourceapi.ResourceClaim
		want, doubt string
	}{
		"the largest":            {mixed, exactly("deviceClassName: gpu"), "big/count=1 big/memory=80Gi gpu/devices=1 gpu/count=1 gpu/memory=80Gi", ""},
		"the largest of a node":  {mixed, exactly("deviceClassName: gpu, count: 2"), "big/count=1 big/memory=80Gi gpu/devices=2 gpu/count=2 gpu/memory=120Gi", ""},
		"only nodes with enough": {mixed, exactly("deviceClassName: gpu, count: 3"), "gpu/devices=3 gpu/count=3 gpu/memory=120Gi", ""},
		"no node with enough":    {mixed[1:], exactly("deviceClassName: gpu, count: 5"), "gpu/devices=5 gpu/count=5 gpu/memory=200Gi", ""},
		"through another class":  {mixed, exactly("deviceClassName: big"), "big/devices=1 big/count=1 big/memory=80Gi gpu/count=1 gpu/memory=80Gi", ""},
		"all":                    {mixed, exactly("deviceClassName: gpu, allocationMode: All"), "big/count=1 big/memory=80Gi gpu/devices=4 gpu/count=4 gpu/memory=160Gi", ""},
		"all within reach":       {slices{mixed[1], attached}, exactly("deviceClassName: gpu, allocationMode: All"), "gpu/devices=5 gpu/count=5 gpu/memory=170Gi", ""},
		"alternatives":           {mixed, either, "big/devices=1 big/count=1 big/memory=80Gi gpu/devices=2 gpu/count=2 gpu/memory=120Gi", ""},
		"possible alternatives":  {mixed[1:], either, "gpu/devices=2 gpu/count=2 gpu/memory=80Gi", ""},
		"admin access":           {nil, exactly("deviceClassName: gpu, adminAccess: true"), "", ""},
		"a stale generation":     {slices{stale, slice("a", "40Gi")}, exactly("deviceClassName: gpu"), "gpu/devices=1 gpu/count=1 gpu/memory=40Gi", ""},
		"a taint":                {slices{slice("a", devicetest.Tainted, "40Gi")}, exactly("deviceClassName: gpu"), "gpu/devices=1 gpu/count=1 gpu/memory=40Gi", ""},
		"a tolerated taint": {
			slices{slice("a", devicetest.Tainted, "40Gi")}, exactly("deviceClassName: gpu, tolerations: [{operator: Exists}]"),
			"big/count=1 big/memory=80Gi gpu/devices=1 gpu/count=1 gpu/memory=80Gi", "",
		},
		"a share, rounded up": {
			slices{slice("a", devicetest.Shareable)}, exactly("deviceClassName: gpu, capacity: {requests: {memory: 11Gi}}"),
			"big/count=1 big/memory=20Gi gpu/devices=1 gpu/count=1 gpu/memory=20Gi", "",
		},
		"the default share": {slices{slice("a", devicetest.Shareable)}, exactly("deviceClassName: gpu"), "big/count=1 big/memory=10Gi gpu/devices=1 gpu/count=1 gpu/memory=10Gi", ""},
		"a part of a whole": {mixed[1:], exactly("deviceClassName: gpu, capacity: {requests: {memory: 1Gi}}"), "gpu/devices=1 gpu/count=1 gpu/memory=40Gi", ""},
		"a partition": {
			slices{slice("a", `{consumesCounters: [{counterSet: card, counters: {memory: {value: 5Gi}}}], capacity: {y.io/cores: {value: 14}, _x: {value: 1}}}`)},
			exactly("deviceClassName: gpu"), "gpu/devices=1 gpu/cores=14 gpu/count=1 gpu/memory=5Gi", "",
		},
		"partitions that overlap":      {card, exactly("deviceClassName: gpu, count: 2"), "gpu/devices=2 gpu/count=2 gpu/memory=80Gi", ""},
		"two requests for them":        {card, pair, "gpu/devices=2 gpu/count=2 gpu/memory=80Gi", ""},
		"them beside a whole device":   {append(slices{slice("a", "10Gi")}, card...), pair, "gpu/devices=2 gpu/count=2 gpu/memory=100Gi", ""},
		"them without their counters":  {card[:1], pair, "gpu/devices=2 gpu/count=2 gpu/memory=160Gi", ""},
		"a selector that fails on one": {slices{slice("a", "{}", "40Gi")}, exactly("deviceClassName: gpu", atLeast("1Gi")), "gpu/devices=1 gpu/count=1 gpu/memory=40Gi", ""},
		"a selector that fails on all": {slices{slice("a", "{}")}, exactly("deviceClassName: gpu", atLeast("1Gi")), "gpu/devices=1", "fails on device x.io/a/d0: no such key: memory"},
		"only tainted":                 {slices{slice("a", devicetest.Tainted)}, exactly("deviceClassName: gpu"), "gpu/devices=1 gpu/count=1", ""},
		"none":                         {nil, exactly("deviceClassName: gpu, count: 2"), "gpu/devices=2 gpu/count=2", ""},
		"no class":                     {mixed, exactly("deviceClassName: tpu"), "", "DeviceClass tpu does not exist"},
	} {
		quote := catalogOf(c.published).Quote(t.Context(), device.ShapeOf(c.claim.Spec.Devices.Requests))
		if got := spelled(quote.Price); got != c.want || !strings.Contains(quote.Unknown.Why, c.doubt) || (c.doubt == "") != (quote.Unknown.Why == "") {
			t.Errorf("%s: got %q with doubt %q, want %q with %q", name, got, quote.Unknown.Why, c.want, c.doubt)
		}
	}
}

func TestARequestThatNoDeviceMatchesCountsByNumber(t *testing.T) {
	const ofType = `device.driver == 'x.io' && device.attributes['x.io'].type == `
	catalog := device.NewCatalog(device.Published{Slices: slices{slice("a", "{attributes: {type: {string: vfio}}, capacity: {memory: {value: 1Gi}}}")},
		Classes: []*resourceapi.DeviceClass{
			class("all", `"x.io"==device.driver`), class("gpu", ofType+"'gpu'"), class("mig", ofType+"'mig'"),
			class("big", atLeast("80Gi")), class("nic", `device.driver == "y.io"`), class("macro", `["z.io"].exists(d, d == device.driver)`),
		}}, nil)
	var limited []ledger.Key
	for _, name := range []string{"all", "big", "gpu", "macro", "mig", "nic"} {
		limited = append(limited, ledger.Key(name+".devices.berth.dev/count"), ledger.Key(name+".devices.berth.dev/memory"))
	}
	for name, c := range map[string]struct {
		claim         *resourceapi.ResourceClaim
		want, unknown string
	}{
		"a narrow class": {
			exactly("deviceClassName: gpu, count: 2"), "all/count=2 gpu/devices=2 gpu/count=2",
			"all/memory big/count big/memory gpu/memory macro/count macro/memory",
		},
		"its own selector": {
			exactly("deviceClassName: mig", atLeast("80Gi")), "all/count=1 big/count=1 mig/devices=1 mig/count=1",
			"all/memory big/memory macro/count macro/memory mig/memory",
		},
		"all": {
			exactly("deviceClassName: nic, allocationMode: All"), "nic/devices=1 nic/count=1",
			"big/count big/memory macro/count macro/memory nic/count nic/memory",
		},
		"beside one that matches": {
			claim(`{requests: [{name: r, exactly: {deviceClassName: all}}, {name: s, exactly: {deviceClassName: gpu}}]}`),
			"all/devices=1 all/count=2 all/memory=1Gi gpu/devices=1 gpu/count=1", "all/memory big/count big/memory gpu/memory macro/count macro/memory",
		},
	} {
		quote := catalog.Quote(t.Context(), device.ShapeOf(c.claim.Spec.Devices.Requests))
		unknown := strings.TrimSpace(strings.ReplaceAll(string(quote.Unmatched.Unknown(limited).Keys), ".devices.berth.dev", ""))
		if got := spelled(quote.Price); got != c.want || unknown != c.unknown || quote.Unknown.Why != "" {
			t.Errorf("%s: got %q, with %q unknown (%s); want %q with %q", name, got, unknown, quote.Unknown.Why, c.want, c.unknown)
		}
	}
}

func TestTaintRulesCount(t *testing.T) {
	rule := devicetest.Parse[resourceapi.DeviceTaintRule](`{spec: {deviceSelector: {pool: a, device: d0}, taint: {key: drain, effect: NoExecute}}}`)
	published := slices{slice("a", "60Gi", "40Gi")}
	shape := device.ShapeOf(exactly("deviceClassName: gpu").Spec.Devices.Requests)
	if got := spelled(catalogOf(published, rule).Quote(t.Context(), shape).Price); !strings.HasSuffix(got, "=40Gi") || len(published[0].Spec.Devices[0].Taints) > 0 {
		t.Errorf("got %q, and the published slice has the taints %v", got, published[0].Spec.Devices[0].Taints)
	}
}

func TestAQuoteOutlastsChangesThatDoNotConcernIt(t *testing.T) {
	type classes = []*resourceapi.DeviceClass
	const whole = "gpu/devices=1 gpu/count=1 gpu/memory=40Gi"
	gpu, idle, added := class("gpu"), class("idle", "false"), class("added")
	shape := device.ShapeOf(exactly("deviceClassName: gpu").Spec.Devices.Requests)
	for name, c := range map[string]struct {
		// steps has the classes of each catalog in turn. The shape is quoted by the first alone.
		steps       []classes
		want, about string
		doubted     bool
	}{
		"a taint rule alone":  {[]classes{{gpu}, {gpu}}, whole, "", false},
		"another class goes":  {[]classes{{gpu, idle}, {gpu}}, whole, "", false},
		"another class comes": {[]classes{{gpu}, {gpu, added}}, whole, "added.devices.berth.dev/", true},
		"two changes":         {[]classes{{gpu, idle}, {gpu, idle, added}, {gpu, class("idle"), added}}, whole, "added.devices.berth.dev/ idle.devices.berth.dev/", true},
		"its class changes":   {[]classes{{gpu}, {class("gpu", "false")}}, "gpu/devices=1", ".devices.berth.dev/", true},
		"its class goes":      {[]classes{{gpu}, {}}, "", "", true},
		"its class is absent": {[]classes{{}, {added}}, "", "", true},
	} {
		catalog := device.NewCatalog(device.Published{Classes: c.steps[0], Slices: slices{slice("a", "40Gi")}}, nil)
		quote := catalog.Quote(t.Context(), shape)
		for _, step := range c.steps[1:] {
			next := device.NewCatalog(device.Published{Classes: step, Rules: []*resourceapi.DeviceTaintRule{{}}}, catalog)
			quote, catalog = next.Carry(catalog, shape, quote), next
		}
		if spelled(quote.Price) != c.want || strings.TrimSpace(string(quote.Unknown.Keys)) != c.about || (quote.Unknown.Why != "") != c.doubted {
			t.Errorf("%s: got %q with doubt %+v, want %q with doubt (%t) about %q", name, spelled(quote.Price), quote.Unknown, c.want, c.doubted, c.about)
		}
	}
}

func TestSettle(t *testing.T) {
	catalog := catalogOf(slices{slice("a", "80Gi", "40Gi", "40Gi", devicetest.Shareable)})
	for name, c := range map[string]struct {
		claim *resourceapi.ResourceClaim
		want  string
		whole bool
	}{
		"the alternative chosen": {allocated(
			claim(`{requests: [{name: r, firstAvailable: [{name: one, deviceClassName: big}, {name: two, deviceClassName: gpu, count: 2}]}]}`),
			"request: r/two, pool: a, device: d1", "request: r/two, pool: a, device: d2"), "gpu/devices=2 gpu/count=2 gpu/memory=80Gi", true},
		"a share": {
			allocated(exactly("deviceClassName: gpu"), "request: r, pool: a, device: d3, shareID: s, consumedCapacity: {memory: 30Gi}"),
			"big/count=1 big/memory=30Gi gpu/devices=1 gpu/count=1 gpu/memory=30Gi", true,
		},
		"admin access":       {allocated(exactly("deviceClassName: gpu, adminAccess: true"), "request: r, pool: a, device: d0, adminAccess: true"), "", true},
		"a device that left": {allocated(exactly("deviceClassName: gpu"), "request: r, pool: gone, device: d0"), "gpu/devices=1 gpu/count=1", false},
	} {
		if price, whole := catalog.PriceAllocation(device.ReadClaim(c.claim)); spelled(price) != c.want || whole != c.whole {
			t.Errorf("%s: got %q, whole: %t; want %q", name, spelled(price), whole, c.want)
		}
	}
}

func TestTheNewerClassBacksAnExtendedResource(t *testing.T) {
	var classes []*resourceapi.DeviceClass
	for name, second := range map[string]int64{"a": 1, "b": 2, "c": 2} {
		c := class(name)
		c.CreationTimestamp, c.Spec.ExtendedResourceName = metav1.NewTime(time.Unix(second, 0)), new("x.io/gpu")
		classes = append(classes, c)
	}
	pod := devicetest.Parse[corev1.Pod](`{spec: {containers: [{resources: {requests: {cpu: 1, x.io/gpu: 2, x.io/nic: 1, deviceclass.resource.kubernetes.io/a: 1}}}]}}`)
	catalog := device.NewCatalog(device.Published{Classes: classes}, nil)
	quote := catalog.Quote(t.Context(), device.ShapeOf(catalog.Backed(device.WantsOf(pod))))
	if got, want := spelled(quote.Price), "a/devices=1 a/count=3 b/devices=2 b/count=3 c/count=3 requests.x.io/gpu=3"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if empty := device.NewCatalog(device.Published{}, nil); empty.Quote(t.Context(), device.ShapeOf(empty.Backed(device.WantsOf(pod)))).Unknown.Why != "DeviceClass a does not exist" {
		t.Error("a pod that names a missing class has a price")
	}
}

func TestWarningsOfKeys(t *testing.T) {
	catalog := catalogOf(slices{slice("a", "40Gi")})
	for key, want := range map[corev1.ResourceName]string{
		"gpu.devices.berth.dev/memory": "", "gpu.devices.berth.dev/count": "", "gpu.deviceclass.resource.k8s.io/devices": "",
		"big.devices.berth.dev/anything": "", "requests.simulated.berth.dev/gpu": "", "pods": "",
		"gpu.devices.berth.dev/Count":             `has "Count"; they have count, memory`,
		"gpu.device.berth.dev/count":              "write <class>.devices.berth.dev/count",
		"tpu.devices.berth.dev/count":             "DeviceClass tpu does not exist, and pods",
		"tpu.deviceclass.resource.k8s.io/devices": "DeviceClass tpu does not exist",
	} {
		if got := catalog.Warning(key); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", key, got, want)
		}
	}
}

func TestAPluginsDeviceIsNotCoveredByAClaim(t *testing.T) {
	gpu := class("gpu")
	gpu.Spec.ExtendedResourceName = new("x.io/gpu")
	catalog := device.NewCatalog(device.Published{Classes: []*resourceapi.DeviceClass{gpu}}, nil)
	wants := device.WantsOf(devicetest.Parse[corev1.Pod](`{spec: {containers: [{resources: {requests: {x.io/gpu: 2, deviceclass.resource.kubernetes.io/gpu: 1}}}]}}`))
	for count, want := range map[int]uint64{3: 2, 1: 0} {
		price := catalog.Quote(t.Context(), device.ShapeOf(exactly(fmt.Sprint("deviceClassName: gpu, count: ", count)).Spec.Devices.Requests)).Price
		if covered := catalog.Covered(wants, price); covered.Of("requests.x.io/gpu") != ledger.Units(want) {
			t.Errorf("a claim for %d covers %s, want %d", count, spelled(covered), want)
		}
	}
}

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
