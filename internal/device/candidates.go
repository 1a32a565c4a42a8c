package device

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// anyNode has the devices that are not on one node. They are taken to be within reach of all.
const anyNode = ""

// candidates are the devices that match a subrequest, by node.
type candidates struct {
	*Subrequest
	byNode map[string]*nodeCandidates
	// failure describes a selector that could not be evaluated on a device, and tainted a device that only a taint kept out.
	failure, tainted string
}

// nodeCandidates has, for each key, the largest amounts among the candidates on one node, in falling order.
type nodeCandidates struct {
	devices int
	largest map[ledger.Key][]ledger.Amount
	// counters has the size of each shared counter that the amounts are drawn from, and own the sum of
	// those that are drawn from none.
	counters map[counterKey]ledger.Amount
	own      ledger.Amounts
}

// A counterKey is a shared counter, and a key that counts it.
type counterKey struct {
	CounterID
	key ledger.Key
}

func (o *nodeCandidates) put(key ledger.Key, amounts ...ledger.Amount) {
	list := slices.Concat(o.largest[key], amounts)
	slices.SortFunc(list, func(a, b ledger.Amount) int { return b.Compare(a) })
	o.largest[key] = list[:min(len(list), resourceapi.AllocationResultsMaxSize)]
}

func (c *Catalog) candidatesFor(ctx context.Context, o *Subrequest) candidates {
	s := candidates{Subrequest: o, byNode: map[string]*nodeCandidates{}}
	s.failure, s.tainted = c.eachCandidate(ctx, o, s.add)
	return s
}

// eachCandidate visits the devices that match a subrequest, with the price of each. It includes pools that are not
// complete, as they soon will be. Its results are those of candidates.
func (c *Catalog) eachCandidate(ctx context.Context, o *Subrequest, visit func(*Pool, *Device, ledger.Amounts)) (failure, tainted string) {
	class := c.byName[o.DeviceClassName]
	for _, p := range c.pools {
		for _, slice := range p.Current {
			for i, v := range slice.Evaluate(ctx, class, o.Selectors) {
				d := &slice.Devices[i]
				if v.Err != nil && failure == "" {
					failure = v.Failure(class, o, d)
				}
				if v.Passed < len(class.Spec.Selectors)+len(o.Selectors) {
					continue
				}
				consumed, enough, _ := o.Consumption(ctx, d) // a request that the allocator cannot round is not met
				if taint := o.BlockingTaint(d); enough && taint != nil {
					tainted = fmt.Sprintf("; device %s would, but has the taint %s", d, taint)
				} else if enough {
					visit(p, d, c.unitPrice(class.Name, d.Classes(), d.measures(consumed)))
				}
			}
		}
	}
	return failure, tainted
}

func (s candidates) add(p *Pool, d *Device, price ledger.Amounts) {
	o := s.byNode[d.Node()]
	if o == nil {
		o = &nodeCandidates{largest: map[ledger.Key][]ledger.Amount{}, counters: map[counterKey]ledger.Amount{}, own: ledger.Amounts{}}
		s.byNode[d.Node()] = o
	}
	o.devices++
	for key, amount := range price {
		o.put(key, amount)
		if counters := p.countersBehind(d, key); counters != nil {
			maps.Copy(o.counters, counters)
		} else {
			o.own.Add(key, amount)
		}
	}
}

// countersBehind returns the shared counters from which a device takes all that it costs of a key, or nil.
func (p *Pool) countersBehind(d *Device, key ledger.Key) map[counterKey]ledger.Amount {
	_, name, _ := strings.Cut(string(key), charge.DeviceDomain)
	if !d.consumesCounter(name) || d.Shareable() || name == charge.DeviceCount {
		return nil
	}
	counters := map[counterKey]ledger.Amount{}
	for _, set := range d.ConsumesCounters {
		if _, drawn := set.Counters[name]; drawn {
			size, found := p.counter(set.CounterSet, name)
			if !found {
				return nil
			}
			counters[counterKey{CounterID{p.PoolID, set.CounterSet, name}, key}] = charge.Amount(size.Value)
		}
	}
	return counters
}

// capToCounters lowers a price to what a node has: partitions that overlap cannot all be taken.
func capToCounters(price ledger.Price, alternatives []candidates, node string) ledger.Price {
	counters, there := map[counterKey]ledger.Amount{}, ledger.Amounts{}
	for _, s := range alternatives {
		for _, o := range s.near(node) {
			maps.Copy(counters, o.counters)
			for key, amount := range o.own {
				there.Add(key, amount)
			}
		}
	}
	if len(counters) == 0 {
		return price
	}
	for counter, size := range counters {
		there.Add(counter.key, size)
	}
	return price.Minus(price.Minus(ledger.NewPrice(there)))
}

// near returns the candidates within reach of a node.
func (s candidates) near(node string) (reachable []*nodeCandidates) {
	for _, site := range slices.Compact([]string{node, anyNode}) {
		if o := s.byNode[site]; o != nil {
			reachable = append(reachable, o)
		}
	}
	return reachable
}

// on returns the most that the subrequest could cost on a node, or nil if the node has too few devices.
func (s candidates) on(node string) ledger.Price {
	within := nodeCandidates{largest: map[ledger.Key][]ledger.Amount{}}
	for _, o := range s.near(node) {
		within.devices += o.devices
		for key, amounts := range o.largest {
			within.put(key, amounts...)
		}
	}
	if within.devices < s.MinDevices() {
		return nil
	}
	total := ledger.Amounts{}
	for key, amounts := range within.largest {
		if !s.WantsAll() {
			amounts = amounts[:min(len(amounts), s.MinDevices())]
		}
		for _, amount := range amounts {
			total.Add(key, amount)
		}
	}
	return ledger.NewPrice(total)
}

// anywhere returns what the subrequest would cost if a node had enough of the largest device.
func (s candidates) anywhere() (price ledger.Price) {
	largest := ledger.Amounts{}
	for node, o := range s.byNode {
		price = price.Max(s.on(node))
		for key, amounts := range o.largest {
			largest.Raise(key, amounts[0])
		}
	}
	if len(price) > 0 {
		return price
	}
	for range min(s.MinDevices(), resourceapi.AllocationResultsMaxSize) {
		price = price.Plus(ledger.NewPrice(largest))
	}
	return price
}
