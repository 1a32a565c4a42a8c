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

// A supply is the devices that match an option, by node.
type supply struct {
	*option
	offers map[string]*offer
	// obstacle is what kept out a device that might have matched.
	obstacle string
}

// An offer has, for each key, the largest amounts among some devices, in falling order.
type offer struct {
	devices int
	largest map[ledger.Key][]ledger.Amount
	// counters has the size of each shared counter that the amounts are drawn from, and own the sum of
	// those that are drawn from none.
	counters map[draw]ledger.Amount
	own      ledger.Amounts
}

// A draw is a shared counter, and a key that counts it.
type draw struct {
	counterID
	key ledger.Key
}

func (o *offer) put(key ledger.Key, amounts ...ledger.Amount) {
	list := slices.Concat(o.largest[key], amounts)
	slices.SortFunc(list, func(a, b ledger.Amount) int { return b.Compare(a) })
	o.largest[key] = list[:min(len(list), resourceapi.AllocationResultsMaxSize)]
}

// supplyOf includes pools that are not complete, as they soon will be.
func (c *Catalog) supplyOf(ctx context.Context, o *option) supply {
	s, class := supply{option: o, offers: map[string]*offer{}}, c.byName[o.DeviceClassName]
	for _, p := range c.pools {
		for _, slice := range p.current {
			for i, v := range slice.sift(ctx, class, o.Selectors) {
				d := &slice.devices[i]
				if v.err != nil && s.obstacle == "" {
					s.obstacle = v.failure(class, o, d)
				}
				if v.passed < len(class.Spec.Selectors)+len(o.Selectors) {
					continue
				}
				consumed, enough, _ := o.consumption(ctx, d) // a request that the allocator cannot round is not met
				if taint := o.blockingTaint(d); enough && taint != nil {
					s.obstacle = fmt.Sprintf("device %s would, but has the taint %s", d, taint)
				} else if enough {
					s.add(p, d, c.unitPrice(class.Name, d.memberOf(), d.measures(consumed)))
				}
			}
		}
	}
	return s
}

func (s supply) add(p *pool, d *device, price ledger.Amounts) {
	o := s.offers[d.node()]
	if o == nil {
		o = &offer{largest: map[ledger.Key][]ledger.Amount{}, counters: map[draw]ledger.Amount{}, own: ledger.Amounts{}}
		s.offers[d.node()] = o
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
func (p *pool) countersBehind(d *device, key ledger.Key) map[draw]ledger.Amount {
	_, name, _ := strings.Cut(string(key), charge.DeviceDomain)
	if !d.drawsOn(name) || d.shareable() || name == charge.DeviceCount {
		return nil
	}
	counters := map[draw]ledger.Amount{}
	for _, set := range d.ConsumesCounters {
		if _, drawn := set.Counters[name]; drawn {
			size, found := p.counter(set.CounterSet, name)
			if !found {
				return nil
			}
			counters[draw{counterID{p.poolID, set.CounterSet, name}, key}] = charge.Amount(size.Value)
		}
	}
	return counters
}

// withinCounters lowers a price to what a node has: partitions that overlap cannot all be taken.
func withinCounters(price ledger.Price, supplies []supply, node string) ledger.Price {
	counters, there := map[draw]ledger.Amount{}, ledger.Amounts{}
	for _, s := range supplies {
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

// near returns the offers within reach of a node.
func (s supply) near(node string) (offers []*offer) {
	for _, site := range slices.Compact([]string{node, anyNode}) {
		if o := s.offers[site]; o != nil {
			offers = append(offers, o)
		}
	}
	return offers
}

// on returns the most that the option could cost on a node, or nil if the node has too few devices.
func (s supply) on(node string) ledger.Price {
	within := offer{largest: map[ledger.Key][]ledger.Amount{}}
	for _, o := range s.near(node) {
		within.devices += o.devices
		for key, amounts := range o.largest {
			within.put(key, amounts...)
		}
	}
	if within.devices < s.need() {
		return nil
	}
	total := ledger.Amounts{}
	for key, amounts := range within.largest {
		if !s.all() {
			amounts = amounts[:min(len(amounts), s.need())]
		}
		for _, amount := range amounts {
			total.Add(key, amount)
		}
	}
	return ledger.NewPrice(total)
}

// anywhere returns what the option would cost if a node had enough of the largest device.
func (s supply) anywhere() (price ledger.Price) {
	largest := ledger.Amounts{}
	for node, o := range s.offers {
		price = price.Max(s.on(node))
		for key, amounts := range o.largest {
			largest.Raise(key, amounts[0])
		}
	}
	if len(price) > 0 {
		return price
	}
	for range min(s.need(), resourceapi.AllocationResultsMaxSize) {
		price = price.Plus(ledger.NewPrice(largest))
	}
	return price
}
