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
	// Instance, if set, joins the objects of a namespace that stand for one thing, as the pods of a
	// migrating virtual machine do. Together they are charged, for each key, the most that any of them
	// costs, so one that waits asks only for what it adds to that.
	Instance string
	// Owner, if set, names what in the namespace replaces this pod when it goes. A new pod may use the room
	// that is kept for its owner: see Keep.
	Owner string
	// Claims are charged beside Price, and outside any Instance. Their names differ and are not empty.
	Claims   []Claim
	Lifetime Lifetime
	// Shape is set for a waiting pod that a quota on nodes charges.
	Shape *Shape
}

// Scope has the traits by which a quota may select objects. The ledger only compares them and hands
// them to Quota.Covers.
type Scope struct {
	Pod, Terminating, BestEffort, CrossNamespaceAffinity bool
	PriorityClass                                        string
	// Preemptible is set for a pod that can be evicted and will be made again. Only such a pod may borrow guaranteed room.
	Preemptible bool
	// Avoids has the labels that a pod's node does not have, or will not. A quota on nodes covers it unless its label is here.
	Avoids NodeLabels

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
		sum.Add(charge.Key, charge.Amount)
	}
	return NewPrice(sum)
}

// Minus returns what a price has over another.
func (p Price) Minus(other Price) Price {
	if len(other) == 0 {
		return p
	}
	var rest Price
	for _, charge := range p {
		charge.Amount = charge.Amount.Minus(other.Of(charge.Key))
		if !charge.Amount.IsZero() {
			rest = append(rest, charge)
		}
	}
	return rest
}

// Times returns the price of n objects.
func (p Price) Times(n int) Price {
	if n == 0 {
		return nil
	}
	product := make(Price, len(p))
	for i, charge := range p {
		product[i] = Charge{charge.Key, charge.Amount.Times(n)}
	}
	return product
}

// Max returns, for each key, the larger amount of two prices.
func (p Price) Max(other Price) Price {
	if len(p) == 0 {
		return other
	} else if len(other) == 0 {
		return p
	}
	most := Amounts{}
	for _, charge := range slices.Concat(p, other) {
		most.Raise(charge.Key, charge.Amount)
	}
	return NewPrice(most)
}

// Total returns what a cost adds if none of it is held yet.
func (c Cost) Total() Price {
	price := c.Price
	for _, claim := range c.Claims {
		price = price.Plus(claim.Price)
	}
	return price
}

// Exceeds reports whether some quota could charge more for c than for other, leaving claims aside.
func (c Cost) Exceeds(other Cost) bool {
	return slices.ContainsFunc(c.Price, func(charge Charge) bool {
		return c.Scope != other.Scope || charge.Amount.Exceeds(other.Price.Of(charge.Key))
	})
}

func (c Cost) equal(other Cost) bool {
	return c.Scope == other.Scope && c.Instance == other.Instance && c.Owner == other.Owner && c.Lifetime == other.Lifetime &&
		sameShape(c.Shape, other.Shape) && slices.Equal(c.Price, other.Price) && slices.Equal(c.Unstated, other.Unstated) &&
		slices.EqualFunc(c.Claims, other.Claims, Claim.equal)
}

// classKey is equal for two waiting pods exactly when every quota would judge them alike.
type classKey struct {
	scope       Scope
	amounts     string
	owner       string
	lifetime    Lifetime
	shape       Shape
	unknown     string
	unknownKeys KeyFilter
	// alone is the pod itself, if what it asks depends on others in its instance.
	alone *entry
	// promotedBy is the quota whose guarantee a promoted workload is within. Such a workload is alone too.
	promotedBy *quotaState

	// These are for the entry of a gang: its members' owners and its costs in other scopes than the first, why it waits
	// whatever room there is, whether it is split if it is too large, and whether it starts again with members to come.
	gangCosts string
	gangWait  GangWait
	maySplit  bool
	restarts  bool
}

func (c Cost) classKey() classKey {
	b := c.Price.appendTo(make([]byte, 0, 256))
	for _, key := range c.Unstated {
		b = append(append(b, key...), '?')
	}
	for _, claim := range c.Claims {
		b = claim.Price.appendTo(append(append(append(b, '('), claim.Name...), ')'))
	}
	key := classKey{scope: c.Scope, amounts: string(b), owner: c.Owner, lifetime: c.Lifetime}
	if c.Shape != nil {
		key.shape = *c.Shape
	}
	return key
}

func (p Price) appendTo(b []byte) []byte {
	for _, charge := range p {
		b = append(append(b, charge.Key...), '=')
		b = binary.BigEndian.AppendUint64(b, charge.Amount.hi)
		b = binary.BigEndian.AppendUint64(b, charge.Amount.lo)
	}
	return b
}
