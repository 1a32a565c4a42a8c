package charge

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/berth-dev/berth/internal/ledger"
)

// Text is a quantity as it was written in JSON, whether as a number or as a string.
type Text string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	*t = Text(strings.Trim(string(data), `"`))
	return nil
}

// MaxTextLength is the most characters in which a quantity may be written.
const MaxTextLength = 64

// Parsing takes time in proportion to the exponent, so a long one is refused unread.
var longExponent = regexp.MustCompile(`[eE][-+]?[0-9]{3}`)

// Parse reads a quantity that comes from outside.
func (t Text) Parse() (resource.Quantity, error) {
	if len(t) > MaxTextLength {
		return resource.Quantity{}, fmt.Errorf("may not be more than %d bytes", MaxTextLength)
	}
	if longExponent.MatchString(string(t)) {
		return resource.Quantity{}, errors.New("the exponent must have at most two digits")
	}
	quantity, err := resource.ParseQuantity(string(t))
	if err != nil {
		return quantity, errors.New("must be a quantity, such as 4, 500m or 16Gi")
	}
	return quantity, nil
}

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
		quantity, err := texts[key].Parse()
		if err == nil && quantity.Sign() < 0 {
			err = errors.New("must not be negative")
		}
		if err != nil {
			return fmt.Errorf("%s is %.64q: %w", key, texts[key], err)
		}
		amounts[key] = Amount(quantity)
	}
	*l = List(ledger.NewPrice(amounts))
	return nil
}
