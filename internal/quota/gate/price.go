package gate

import (
	"cmp"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/sidecar"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// price tells the ledger what a pod costs now. The launchers of one machine are priced together.
func (g *Gate) price(p *pod) {
	if p.launch != nil {
		g.priceMachine(p.launch.machine)
	} else {
		g.observe(p, nil, "")
	}
}

// observe reports a pod, given its bill as a launcher or the reason why it has none yet.
func (g *Gate) observe(p *pod, bill *vm.Bill, doubt string) {
	g.fillBasket(p)
	object := p.object
	quote, unquoted := g.quoteOf(p)
	object.Cost, object.Doubt = p.cost(bill, quote), cmp.Or(doubt, unquoted)
	// A released pod gets no device that admission has not priced, so it is never in doubt for them.
	if b := p.basket; b != nil && object.Waiting && object.Doubt == "" {
		object.Doubt, object.About = b.doubt.Why, b.doubt.About
	}
	object.Urgent = object.Waiting && bill != nil && bill.Target
	g.followReplica(p, object)
	g.ledger.Observe(object)
	if _, due := g.renewal(p); due {
		g.renewals.Add(p)
	}
}

// cost sums what the machine and the sidecars charge. If neither does, the price is the ordinary one.
// Devices come on top.
func (p *pod) cost(bill *vm.Bill, quote sidecar.Quote) ledger.Cost {
	cost := p.object.Cost
	switch {
	case bill != nil:
		cost = bill.Cost
		cost.Price = cost.Price.Plus(quote.Price)
	case quote.Matched:
		cost = ledger.Cost{Scope: cost.Scope, Price: quote.Price}
	case p.overdue:
		cost = charge.Overdue(cost)
	}
	cost.Owner = p.object.Cost.Owner
	return p.basket.addTo(cost)
}

// charged reports whether a pod waits or is past its gates. Any other costs nothing.
func (r *record) charged() bool { return len(r.object.Cost.Price) > 0 }
