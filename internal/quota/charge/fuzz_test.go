package charge_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// FuzzQuantity checks that no quantity comes out smaller than it is, as one that overflowed would.
func FuzzQuantity(f *testing.F) {
	for _, text := range []string{"0", "1n", "1500m", "999999999999999.9999", "8Ei", "9223372036854775807", "9223372036854775808", "1e99", "-1e99", "1e-99", "18446744073709552k"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		written, err := charge.Text(text).Parse()
		if err != nil {
			return
		}
		amount := charge.Amount(written)
		back := charge.Quantity("memory", amount)
		if tooLarge := amount.Exceeds(ledger.Units(charge.MaxUnits)); back.Cmp(written) < 0 && !tooLarge || tooLarge && written.CmpInt64(charge.MaxUnits) <= 0 {
			t.Errorf("%s is taken for %s", text, amount)
		}
		if again := charge.Amount(back); again != amount {
			t.Errorf("%s is written as %s, which is read as %s", amount, &back, again)
		}
	})
}

// FuzzList checks that a sidecar's price reads the same from a receipt.
func FuzzList(f *testing.F) {
	for _, text := range []string{`{"cpu":"250m","memory":1e9}`, `{"a.example.com/b":"1e99"}`, `{"cpu":"-1"}`, `{"":0}`, `null`} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second charge.List
		if json.Unmarshal(data, &first) != nil {
			return
		}
		receipt, err := json.Marshal(first)
		if err == nil {
			err = json.Unmarshal(receipt, &second)
		}
		if err != nil || !slices.Equal(first, second) {
			t.Errorf("%v is written as %s, which is read as %v: %v", first, receipt, second, err)
		}
	})
}
