package charge

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/text/quantity"
)

// Text is a quantity as it was written in JSON, whether as a number or as a string.
type Text string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	*t = Text(strings.Trim(string(data), `"`))
	return nil
}

// MaxTextLength is the most characters in which a quantity may be written.
const MaxTextLength = quantity.MaxLength

// Parse reads a quantity that comes from outside.
func (t Text) Parse() (resource.Quantity, error) { return quantity.Parse(string(t)) }

// A List is a price that has the JSON form of a ResourceList.
type List ledger.Price

// MarshalJSON implements json.Marshaler.
func (l List) MarshalJSON() ([]byte, error) {
	texts := make(map[ledger.Key]string, len(l))
	for _, charge := range l {
		texts[charge.Key] = Format(charge.Key, charge.Amount)
	}
	return json.Marshal(texts)
}

// UnmarshalJSON refuses keys that no quota can have, and negative amounts.
func (l *List) UnmarshalJSON(data []byte) error {
	var texts map[ledger.Key]Text
	if err := json.Unmarshal(data, &texts); err != nil {
		return errors.New("it must be an object of names and amounts")
	}
	amounts := ledger.Amounts{}
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		if len(content.IsLabelKey(string(key))) > 0 {
			return fmt.Errorf("%.64q is not a resource name", key)
		}
		parsed, err := texts[key].Parse()
		if err == nil && parsed.Sign() < 0 {
			err = errors.New("must not be negative")
		}
		if err != nil {
			return fmt.Errorf("%s is %.64q: %w", key, texts[key], err)
		}
		amounts[key] = Amount(parsed)
	}
	*l = List(ledger.NewPrice(amounts))
	return nil
}
