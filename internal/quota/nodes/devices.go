package nodes

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/worker"
)

const (
	// mostCounted is where counting stops, since a device that can be shared may serve any number of claims.
	mostCounted = 128
	// countingTime is how long one pod's requests may take on all the nodes. The nodes that are left then count as full.
	countingTime = 10 * time.Second
	// keptCountsTime is how long the counts for some requests are kept at least, on the nodes that do not change.
	keptCountsTime = 10 * time.Minute
)

// Devices knows the DRA devices and their claims.
type Devices interface {
	// Needs returns the devices that are yet to be allocated for a pod, and whether it has others that are.
	Needs(tx *engine.Tx, r *price.Record) (needs device.Needs, allocated bool)
	// Stock returns a function that makes the present stock of devices, and may be called without the lock.
	Stock(tx *engine.Tx) func() *device.Stock
	// OnStockChange has a function called with the name of a node whose free devices have changed, or with none for all.
	OnStockChange(func(tx *engine.Tx, node string))
}

// A deviceKey is the JSON form of the requests of some claims, or empty if there are none.
type deviceKey string

func deviceKeyOf(claims ...[]resourceapi.DeviceRequest) deviceKey {
	if len(slices.Concat(claims...)) == 0 {
		return ""
	}
	text, _ := json.Marshal(claims) // every request has a JSON form
	return deviceKey(text)
}

// freeDevices counts how often each node could serve the requests that pods wait with. That runs tenants' selectors, so it is
// done outside the lock.
type freeDevices struct {
	Devices
	engine *engine.Engine
	source *Source
	kinds  *kinds
	// queue has the requests for which some node is uncounted.
	queue *worker.Queue[deviceKey]
	// counted has the nodes that have any count or are being counted, each with the serial at which that began.
	counted map[string]uint64
	serial  uint64
	// asked has when each key was last counted or waited with, within keptCountsTime.
	asked map[deviceKey]time.Time
}

func newFreeDevices(m *manager.Manager, devices Devices, source *Source) *freeDevices {
	f := &freeDevices{Devices: devices, engine: m.Engine, source: source, kinds: source.kinds, counted: map[string]uint64{}, asked: map[deviceKey]time.Time{}}
	f.queue = manager.NewQueue(m, manager.Ready, worker.Options[deviceKey]{Name: "free_devices", Workers: 4, Process: f.count})
	devices.OnStockChange(func(tx *engine.Tx, node string) {
		if f.forget(tx, node); node == "" {
			source.wantDevices() // other devices may have been published
		}
	})
	return f
}

// want has the nodes counted for a shape.
func (f *freeDevices) want(s *shape) {
	for _, key := range []deviceKey{s.claims, s.extended} {
		if key != "" {
			f.queue.Add(key)
		}
	}
}

// forget drops the counts of a node or, given no name, those of all.
func (f *freeDevices) forget(tx *engine.Tx, node string) {
	names := []string{node}
	if node == "" {
		names = slices.Collect(maps.Keys(f.counted))
	}
	for _, name := range names {
		if f.counted[name] != 0 {
			delete(f.counted, name)
			f.kinds.change(name, func(n *nodeState) { n.devices = nil })
			tx.Ledger.NodesChanged()
		}
	}
}

func (f *freeDevices) count(ctx context.Context, key deviceKey) {
	type result struct {
		node    *Node
		counted uint64
		free    int
		hasAny  bool
	}
	var (
		results  []result
		newStock func() *device.Stock
		claims   [][]resourceapi.DeviceRequest
	)
	f.engine.View(func(tx *engine.Tx) {
		for name, n := range f.kinds.nodes {
			if _, known := n.devices[key]; known {
				continue
			}
			if f.counted[name] == 0 {
				f.serial++
				f.counted[name] = f.serial
			}
			results = append(results, result{node: n.Node, counted: f.counted[name]})
		}
		newStock = f.Stock(tx)
	})
	if len(results) == 0 {
		return
	}
	_ = json.Unmarshal([]byte(key), &claims) // deviceKeyOf has encoded it
	limited, cancel := context.WithTimeout(ctx, countingTime)
	defer cancel()
	stock := newStock()
	unused := stock.Unused()
	for i, r := range results {
		results[i].free = stock.Serves(limited, r.node.object, claims, mostCounted)
		results[i].hasAny = results[i].free > 0 || unused.Serves(limited, r.node.object, claims, 1) > 0
	}
	f.engine.Update(func(tx *engine.Tx) {
		f.asked[key] = time.Now()
		for _, waiting := range f.source.following {
			f.asked[waiting.shape.claims], f.asked[waiting.shape.extended] = time.Now(), time.Now()
		}
		maps.DeleteFunc(f.asked, func(_ deviceKey, at time.Time) bool { return time.Since(at) > keptCountsTime })
		for _, r := range results {
			name := r.node.object.Name
			if f.counted[name] != r.counted {
				f.queue.Add(key) // its devices have changed meanwhile
				continue
			}
			f.kinds.change(name, func(n *nodeState) {
				n.devices, n.hasDevices = withCount(n.devices, key, r.free, f.asked), withCount(n.hasDevices, key, r.hasAny, f.asked)
			})
		}
		reprice(tx, f.source.outdated(false))
		tx.Ledger.NodesChanged()
	})
}

// withCount returns a copy of a node's counts with one more, and without those that nobody has asked for lately.
func withCount[T int | bool](counts map[deviceKey]T, key deviceKey, count T, asked map[deviceKey]time.Time) map[deviceKey]T {
	now := map[deviceKey]T{}
	for other, kept := range counts {
		if !asked[other].IsZero() {
			now[other] = kept
		}
	}
	now[key] = count
	return now
}
