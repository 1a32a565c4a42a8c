// Package quantity parses the quantities that users write, in bounded time.
//
// Kubernetes' own parser takes time and memory in proportion to a quantity's exponent, so that 1e-999999999 does not
// return. Text from a file or a request must pass through here before anything decodes it as a resource.Quantity.
package quantity

import (
	"errors"
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

// MaxLength is the most bytes in which a quantity may be written.
const MaxLength = 64

var longExponent = regexp.MustCompile(`[eE][-+]?[0-9]{3}`)

// CheckSize refuses text that is too long to be parsed, or whose exponent is.
func CheckSize(text string) error {
	if len(text) > MaxLength {
		return fmt.Errorf("may not be more than %d bytes", MaxLength)
	}
	if longExponent.MatchString(text) {
		return errors.New("the exponent must have at most two digits")
	}
	return nil
}

// Parse reads a quantity. Its errors do not quote the text.
func Parse(text string) (resource.Quantity, error) {
	err := CheckSize(text)
	if err != nil {
		return resource.Quantity{}, err
	}
	parsed, err := resource.ParseQuantity(text)
	if err != nil {
		return parsed, errors.New("must be a quantity, such as 4, 500m or 16Gi")
	}
	return parsed, nil
}
