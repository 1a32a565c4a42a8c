package device_test

import (
	"strings"
	"testing"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/devicetest"
)

// Without a bound, the first three would not return.
func TestSelectorsParseQuantitiesInBoundedTime(t *testing.T) {
	catalog := devicetest.Catalog([]*resourceapi.ResourceSlice{devicetest.Slice("node", "40Gi")})
	for expression, want := range map[string]string{
		`quantity("1e-999999999").isInteger()`:                "the exponent must have at most two digits",
		`quantity("1e-" + string(999999999)).isInteger()`:     "the exponent must have at most two digits",
		`["1e-999999999"].all(text, isQuantity(text))`:        "",
		`quantity("many").isInteger()`:                        "must be a quantity",
		`quantity(string(4 * 10) + "Gi") == quantity("40Gi")`: "",
		`isQuantity("40Gi") && !isQuantity("GPU-5e123abc")`:   "",
	} {
		quote := catalog.Quote(t.Context(), device.ShapeOf(devicetest.Exactly("deviceClassName: gpu", expression).Spec.Devices.Requests))
		if why := quote.Unknown.Why; !strings.Contains(why, want) || want == "" && (why != "" || len(quote.Price) == 0) {
			t.Errorf("%s costs %v and is unknown because %q; want %q", expression, quote.Price, why, want)
		}
	}
}
