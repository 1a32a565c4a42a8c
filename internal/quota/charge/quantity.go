// Package charge says what a pod, or another object that quotas count, costs.
//
// Prices and scopes come from Kubernetes' own quota evaluators, so that Berth and native quota agree.
package charge

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// MaxUnits is the largest limit that a quota may have: 8Ei less one, where a binary quantity ends.
const MaxUnits = math.MaxInt64

// Amount converts a quantity, rounding up to a thousandth as the API server does. Anything over
// MaxUnits becomes one amount just over it, which fits in no quota and overflows no sum.
func Amount(q resource.Quantity) ledger.Amount {
	switch approximate := q.AsApproximateFloat64(); {
	case q.Sign() <= 0:
		return ledger.Amount{}
	case approximate < 1e15:
		return ledger.Milli(uint64(q.MilliValue()))
	case approximate > 1e19 || q.CmpInt64(MaxUnits) > 0:
		return ledger.Units(MaxUnits + 1)
	default:
		return ledger.Units(uint64(q.Value()))
	}
}

// Amounts converts a list of quantities.
func Amounts(list corev1.ResourceList) ledger.Amounts {
	amounts := make(ledger.Amounts, len(list))
	for name, quantity := range list {
		amounts[ledger.Key(name)] = Amount(quantity)
	}
	return amounts
}

// Quantity converts an amount of a key back. Bytes take the shorter of their two spellings.
func Quantity(key ledger.Key, amount ledger.Amount) resource.Quantity {
	parsed := resource.MustParse(amount.String())
	decimal := *resource.NewDecimalQuantity(*parsed.AsDec(), resource.DecimalSI)
	if IsBytes(corev1.ResourceName(key)) && !amount.Exceeds(ledger.Units(MaxUnits)) {
		binary := *resource.NewDecimalQuantity(*parsed.AsDec(), resource.BinarySI)
		if len(binary.String()) <= len(decimal.String()) {
			return binary
		}
	}
	return decimal
}

// Format spells an amount of a key as a quantity.
func Format(key ledger.Key, amount ledger.Amount) string {
	quantity := Quantity(key, amount)
	return quantity.String()
}

// IsBytes reports whether a key counts bytes.
func IsBytes(key corev1.ResourceName) bool {
	name := string(key)
	if IsDeviceKey(key) {
		_, name, _ = strings.Cut(name, DeviceDomain) // the name of a class says nothing about the unit
	}
	return strings.Contains(name, "memory") || strings.HasSuffix(name, "storage") || strings.Contains(name, corev1.ResourceHugePagesPrefix)
}
