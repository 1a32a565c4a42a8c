package device

import (
	"slices"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// A nodePrice is what a shape could cost on each of some nodes.
type nodePrice struct {
	price ledger.Price
	nodes []string
}

// withNode adds a node to the entry for its price.
func withNode(prices []nodePrice, node string, price ledger.Price) []nodePrice {
	i := slices.IndexFunc(prices, func(p nodePrice) bool { return slices.Equal(p.price, price) })
	if i < 0 {
		return append(prices, nodePrice{price, []string{node}})
	}
	prices[i].nodes = append(prices[i].nodes, node)
	return prices
}

// DiffersByNode reports whether ForNodes could lower the quote.
func (q Quote) DiffersByNode() bool { return len(q.byNode) > 1 }

// ForNodes returns the quote for a pod that may go only to some nodes. If none of those has enough devices, the quote stays as
// it is: a node that is added will probably have devices like those there are.
func (q Quote) ForNodes(allowed func(node string) bool) Quote {
	if !q.DiffersByNode() {
		return q
	}
	var most ledger.Price
	for _, p := range q.byNode {
		if slices.ContainsFunc(p.nodes, func(node string) bool { return node == anyNode || allowed(node) }) {
			most = most.Max(p.price)
		}
	}
	if most != nil {
		q.Price = most
	}
	return q
}
