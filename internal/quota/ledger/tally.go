package ledger

// A tally is the sum of some costs by scope. A claim that several of them have counts once.
type tally struct {
	prices map[Scope]Amounts
	claims map[claimKey]int
}

// A claimKey is a claim at one price and in one scope.
type claimKey struct {
	scope       Scope
	name, price string
}

// count adds a cost if delta is 1, and takes it out if it is -1. It returns by how much the sum has changed.
func (t *tally) count(cost Cost, delta int) Price {
	if t.prices == nil {
		t.prices, t.claims = map[Scope]Amounts{}, map[claimKey]int{}
	}
	price := cost.Price
	for _, claim := range cost.Claims {
		firstOrLast := count(t.claims, claimKey{cost.Scope, claim.Name, string(claim.Price.appendTo(nil))}, delta)
		if firstOrLast {
			price = price.Plus(claim.Price)
		}
	}
	if delta > 0 {
		addIn(t.prices, cost.Scope, price)
	} else {
		subtractIn(t.prices, cost.Scope, price)
	}
	return price
}

// count changes the count of a key by 1 or -1, and reports whether that has added or removed the key.
func count[K comparable](counts map[K]int, key K, delta int) bool {
	before := counts[key]
	if before+delta == 0 {
		delete(counts, key)
		return true
	}
	counts[key] = before + delta
	return before == 0
}
