package charge_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

func TestSpellings(t *testing.T) {
	long := strings.Repeat("a.", 123) + "io/gpu"
	for key, want := range map[string]string{
		"requests.nvidia.com/gpu": "limits.nvidia.com/gpu nvidia.com/gpu requests.nvidia.com/gpu",
		"limits.nvidia.com/gpu":   "limits.nvidia.com/gpu nvidia.com/gpu requests.nvidia.com/gpu",
		"nvidia.com/gpu":          "limits.nvidia.com/gpu nvidia.com/gpu requests.nvidia.com/gpu",
		"requests.hugepages-2Mi":  "hugepages-2Mi limits.hugepages-2Mi requests.hugepages-2Mi",
		"requests.deviceclass.resource.kubernetes.io/a": "deviceclass.resource.kubernetes.io/a limits.deviceclass.resource.kubernetes.io/a " +
			"requests.deviceclass.resource.kubernetes.io/a",
		"requests.limits.io/gpu": "limits.limits.io/gpu requests.limits.io/gpu",
		// These have one spelling. A pod must not be able to use up a count of other objects.
		"requests.cpu": "", "limits.memory": "", "requests.storage": "", "count/pods": "", "requests.count/secrets": "", "requests.kubernetes.io/batch-cpu": "",
		"requests.a.storageclass.storage.k8s.io/persistentvolumeclaims": "", "a.devices.berth.dev/count": "", "a.deviceclass.resource.k8s.io/devices": "", long: "",
	} {
		price := charge.AllSpellings(ledger.NewPrice(ledger.Amounts{ledger.Key(key): ledger.Units(2)}))
		var keys []string
		for _, part := range price {
			keys = append(keys, string(part.Key))
			if part.Amount != ledger.Units(2) || want != "" && !charge.IsPodKey(corev1.ResourceName(part.Key)) {
				t.Errorf("%s charges %s to %s, or that key is not held at the gate", key, part.Amount, part.Key)
			}
		}
		if got := strings.Join(keys, " "); got != cmp.Or(want, key) {
			t.Errorf("%s is spelled %s", key, got)
		}
		if fewest := charge.FewestSpellings(price); len(fewest) != 1 || !slices.Equal(charge.AllSpellings(fewest), price) {
			t.Errorf("%s is stored as %v", key, fewest)
		}
	}
}

func TestSpellingsWithTheirOwnAmountsKeepThem(t *testing.T) {
	price := charge.AllSpellings(ledger.NewPrice(ledger.Amounts{"requests.a.io/b": ledger.Units(1), "limits.a.io/b": ledger.Units(3)}))
	want := ledger.NewPrice(ledger.Amounts{"requests.a.io/b": ledger.Units(1), "limits.a.io/b": ledger.Units(3), "a.io/b": ledger.Units(3)})
	if stored := charge.AllSpellings(charge.FewestSpellings(price)); !slices.Equal(price, want) || !slices.Equal(stored, want) {
		t.Errorf("the price is %v, and %v once it has been stored", price, stored)
	}
}
