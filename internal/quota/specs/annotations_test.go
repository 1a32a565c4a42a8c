package specs_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/specs"
)

func TestMaxWaitingIsAWholeNumber(t *testing.T) {
	const refused = -1
	for value, want := range map[string]int{
		"0": 0, "25000": 25000, "010": 10, strings.Repeat("9", 30): math.MaxInt,
		"": refused, "-1": refused, "+1": refused, "1.5": refused, "1k": refused, "1e3": refused, " 1": refused, "1 1": refused, "many": refused,
	} {
		data := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, aaq.MaxWaitingAnnotation, value)
		own, ownErr := specs.ParseNamespaceQuota(data, nil)
		_, sharedErr := specs.ParseClusterQuota(data, nil)
		for _, err := range []error{ownErr, sharedErr} {
			named := err != nil && strings.Contains(err.Error(), "metadata.annotations[berth.dev/max-waiting]")
			if want == refused && !named || want != refused && err != nil {
				t.Errorf("%q: got the error %v", value, err)
			}
		}
		if limit, set := specs.MaxWaiting(own); set != (want != refused) || set && limit != want {
			t.Errorf("%q is read as %d, %t", value, limit, set)
		}
		if _, kept := specs.Annotations(own)[aaq.MaxWaitingAnnotation]; !kept {
			t.Errorf("%q is not among the annotations that change a quota", value)
		}
	}
}
