package terms_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/terms"
)

func TestMistakesNameTheirField(t *testing.T) {
	for spec, want := range map[string]string{
		`{"hard":{"cpu":4,"requests.storage":"20Pi","cpu/vmi":"2"}}`: "",
		`{"hard":{"cpu":"-1"}}`:                                 "spec.hard[cpu]: Invalid value",
		`{"hard":{"CPU":"1"}}`:                                  "spec.hard[CPU]: Invalid value",
		`{"hard":{"cpu/vmi":"500m"}}`:                           "must be an integer",
		`{"hard":{"memory":"1e1.5"}}`:                           "spec.hard[memory]: Invalid value: \"1e1.5\": must be a quantity",
		`{"hard":{"memory":"1e-999999999"}}`:                    "spec.hard[memory]: Invalid value: \"1e-999999999\": the exponent",
		`{"hard":{"memory":"10E"}}`:                             "must be less than 8Ei",
		`{"hard":{"memory":"` + strings.Repeat("9", 99) + `"}}`: "spec.hard[memory]: Too long",
		`{"hard":{"cpu":"1"},"scopes":["BestEffort"]}`:          "spec.scopes",
		`{"scopeSelector":{"matchExpressions":[{"scopeName":"PriorityClass","operator":"In"}]}}`: "spec.scopeSelector.matchExpressions.values",
	} {
		_, own := terms.ParseNamespaceQuota(fmt.Appendf(nil, `{"spec":%s}`, spec))
		_, shared := terms.ParseClusterQuota(fmt.Appendf(nil, `{"spec":{"quota":%s}}`, spec))
		check := func(err error, want string) {
			if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", spec, err, want)
			}
		}
		check(own, want)
		check(shared, strings.Replace(want, "spec.", "spec.quota.", 1))
	}
}

func TestIdleKeysAreWarnedOf(t *testing.T) {
	quota, err := terms.ParseClusterQuota([]byte(`{"spec":{"quota":{"hard":{"pods":1,"secrets":1,"nvidia.com/gpu":1}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	if warnings := terms.IdleKeys(quota.Spec.Quota); len(warnings) != 1 || !strings.Contains(warnings[0], "nvidia.com/gpu") {
		t.Errorf("got %q", warnings)
	}
}
