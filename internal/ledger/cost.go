package ledger

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// A Cost is all that a quota needs to know about an object.
type Cost struct {
	Scope Scope
	Price Price
	// Unstated has the keys for which a container gives no amount.
	Unstated []Key
	// Group, if set, joins the objects of a namespace that stand for one thing, as the pods of a
	// migrating virtual machine do. Together they are charged, for each key, the most that any of them
	// costs, so one that waits asks only for what it adds to that.
	Group string
}

// Scope has the traits by which a quota may select objects. The ledger only compares them and hands
// them to Quota.Covers.
type Scope struct {
	Pod, Terminating, BestEffort, CrossNamespaceAffinity bool
	PriorityClass                                        string

	VolumeClaim bool
	// VolumeAttributesClasses has the classes that a claim refers to, joined by commas.
	VolumeAttributesClasses string
}

// A Price has what an object adds to each key, sorted by key and without zeros.
type Price []Charge

// A Charge is one part of a Price.
type Charge struct {
	Key    Key
	Amount Amount
}

// NewPrice makes a Price.
func NewPrice(amounts Amounts) Price {
	price := make(Price, 0, len(amounts))
	for key, amount := range amounts {
		if !amount.IsZero() {
			price = append(price, Charge{key, amount})
		}
	}
	slices.SortFunc(price, func(a, b Charge) int { return cmp.Compare(a.Key, b.Key) })
	return price
}

// Of returns what the price adds to a key.
func (p Price) Of(key Key) Amount {
	i, found := slices.BinarySearchFunc(p, key, func(c Charge, key Key) int { return cmp.Compare(c.Key, key) })
	if !found {
		return Amount{}
	}
	return p[i].Amount
}

// Plus returns the sum of two prices.
func (p Price) Plus(other Price) Price {
	sum := Amounts{}
	for _, charge := range slices.Concat(p, other) {
		sum.add(charge.Key, charge.Amount)
	}
	return NewPrice(sum)
}

// Exceeds reports whether some quota could charge more for c than for other.
func (c Cost) Exceeds(other Cost) bool {
	return slices.ContainsFunc(c.Price, func(charge Charge) bool {
		return c.Scope != other.Scope || charge.Amount.Exceeds(other.Price.Of(charge.Key))
	})
}

func (c Cost) equal(other Cost) bool {
	return c.Scope == other.Scope && c.Group == other.Group && slices.Equal(c.Price, other.Price) && slices.Equal(c.Unstated, other.Unstated)
}

// classKey is equal for two waiting pods exactly when every quota would judge them alike.
type classKey struct {
	scope   Scope
	amounts string
	doubt   string
	// alone is the pod itself, if what it asks depends on others in its group.
	alone *entry
}

func (c Cost) classKey() classKey {
	b := make([]byte, 0, 256)
	for _, charge := range c.Price {
		b = append(append(b, charge.Key...), '=')
		b = binary.BigEndian.AppendUint64(b, charge.Amount.hi)
		b = binary.BigEndian.AppendUint64(b, charge.Amount.lo)
	}
	for _, key := range c.Unstated {
		b = append(append(b, key...), '?')
	}
	return classKey{scope: c.Scope, amounts: string(b)}
}
