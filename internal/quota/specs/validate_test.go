package specs_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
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
		_, own := specs.ParseNamespaceQuota(fmt.Appendf(nil, `{"spec":%s}`, spec), nil)
		_, shared := specs.ParseClusterQuota(fmt.Appendf(nil, `{"spec":{"quota":%s}}`, spec), nil)
		check := func(err error, want string) {
			if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", spec, err, want)
			}
		}
		check(own, want)
		check(shared, strings.Replace(want, "spec.", "spec.quota.", 1))
	}
}

func TestAQuotaMayNotGrowPastTheMostKeys(t *testing.T) {
	with := func(keys int) []byte {
		hard := make([]string, keys)
		for i := range hard {
			hard[i] = fmt.Sprintf(`"requests.example.com/kind-%d":1`, i)
		}
		return fmt.Appendf(nil, `{"spec":{"hard":{%s}}}`, strings.Join(hard, ","))
	}
	for _, c := range []struct {
		keys, before int
		refused      bool
	}{{specs.MaxKeys, 0, false}, {specs.MaxKeys + 1, 0, true}, {300, 300, false}, {301, 300, true}} {
		_, err := specs.ParseNamespaceQuota(with(c.keys), with(c.before))
		if refused := err != nil && strings.Contains(err.Error(), "spec.hard: Too many"); refused != c.refused || !refused && err != nil {
			t.Errorf("%d keys after %d: %v", c.keys, c.before, err)
		}
	}
}

// FuzzQuota checks that the ledger has the very limits of a quota that is accepted.
func FuzzQuota(f *testing.F) {
	f.Add(`{"hard":{"cpu":"1500m","requests.memory":"7Ei","pods":1e3},"scopes":["NotBestEffort"]}`)
	f.Add(`{"hard":{"pods":"1"},"scopeSelector":{"matchExpressions":[{"scopeName":"PriorityClass","operator":"In","values":["high"]}]}}`)
	f.Add(`{"hard":{"memory":"1e\u003999999999"}}`)
	f.Fuzz(func(t *testing.T, spec string) {
		quota, err := specs.ParseClusterQuota(fmt.Appendf(nil, `{"spec":{"quota":%s}}`, spec), nil)
		if err != nil {
			return
		}
		read := specs.ClusterQuota(quota, quota.Spec)
		for key, written := range quota.Spec.Quota.Hard {
			// An amount is rounded up, to a unit at most.
			over := charge.Quantity(ledger.Key(key), read.Hard[ledger.Key(key)])
			over.Sub(written)
			if over.Sign() < 0 || over.CmpInt64(1) >= 0 {
				t.Errorf("%s is %s, and the ledger has %s", key, &written, read.Hard[ledger.Key(key)])
			}
		}
		if read.Covers != nil {
			read.Covers(ledger.Scope{Pod: true, PriorityClass: "high"})
			read.Covers(ledger.Scope{VolumeClaim: true})
		}
	})
}
