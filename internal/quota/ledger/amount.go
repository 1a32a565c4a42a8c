package ledger

import (
	"cmp"
	"math/big"
	"math/bits"
)

// An Amount is a number of thousandths, never negative. It has 128 bits because 64 bits of
// thousandths end at 8Pi, which a storage quota can pass.
type Amount struct{ hi, lo uint64 }

// Milli returns n thousandths.
func Milli(n uint64) Amount { return Amount{lo: n} }

// Units returns n whole units.
func Units(n uint64) Amount {
	hi, lo := bits.Mul64(n, 1000)
	return Amount{hi, lo}
}

// Plus returns a + b.
func (a Amount) Plus(b Amount) Amount {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return Amount{a.hi + b.hi + carry, lo}
}

// Minus returns a - b, or zero if b is larger.
func (a Amount) Minus(b Amount) Amount {
	if b.Exceeds(a) {
		return Amount{}
	}
	lo, borrow := bits.Sub64(a.lo, b.lo, 0)
	return Amount{a.hi - b.hi - borrow, lo}
}

// Times returns n times a.
func (a Amount) Times(n int) Amount {
	hi, lo := bits.Mul64(a.lo, uint64(n))
	return Amount{a.hi*uint64(n) + hi, lo}
}

// Compare orders amounts as cmp.Compare does numbers.
func (a Amount) Compare(b Amount) int {
	return cmp.Or(cmp.Compare(a.hi, b.hi), cmp.Compare(a.lo, b.lo))
}

// Exceeds reports whether a > b.
func (a Amount) Exceeds(b Amount) bool { return a.hi > b.hi || a.hi == b.hi && a.lo > b.lo }

// AtMost returns the smaller of a and b.
func (a Amount) AtMost(b Amount) Amount {
	if a.Exceeds(b) {
		return b
	}
	return a
}

// AtLeast returns the larger of a and b.
func (a Amount) AtLeast(b Amount) Amount {
	if b.Exceeds(a) {
		return b
	}
	return a
}

// IsZero reports whether a is nothing.
func (a Amount) IsZero() bool { return a == Amount{} }

// Float returns the amount in units, roughly.
func (a Amount) Float() float64 { return (float64(a.hi)*(1<<64) + float64(a.lo)) / 1000 }

// ShareOf returns roughly which fraction of a limit an amount is. Any amount of a limit of zero is more than all of it.
func (a Amount) ShareOf(limit Amount) float64 { return a.Float() / max(limit.Float(), 0.0005) }

// String returns the amount in whole units as a decimal, such as 4 or 1.500.
func (a Amount) String() string {
	milli := new(big.Int).SetUint64(a.hi)
	milli.Lsh(milli, 64).Add(milli, new(big.Int).SetUint64(a.lo))
	units := new(big.Rat).SetFrac(milli, big.NewInt(1000))
	if units.IsInt() {
		return units.RatString()
	}
	return units.FloatString(3)
}

// A Key is the name of something that a quota limits, such as requests.cpu.
type Key string

// Amounts has an amount for each key. A missing key is zero.
type Amounts map[Key]Amount

// Add adds to a key's amount.
func (m Amounts) Add(key Key, amount Amount) { m[key] = m[key].Plus(amount) }

// Raise makes a key's amount at least the given one.
func (m Amounts) Raise(key Key, amount Amount) {
	if amount.Exceeds(m[key]) {
		m[key] = amount
	}
}

func (m Amounts) subtract(key Key, amount Amount) {
	if rest := m[key].Minus(amount); rest.IsZero() {
		delete(m, key)
	} else {
		m[key] = rest
	}
}
