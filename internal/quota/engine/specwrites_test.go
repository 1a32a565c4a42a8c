package engine_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/inflight"
)

func TestWhoWaitsForAWriteToAQuota(t *testing.T) {
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name, UID: types.UID(name)} }
	namespace := func(name, pool string) *metav1.PartialObjectMetadata {
		object := &metav1.PartialObjectMetadata{ObjectMeta: named(name)}
		object.Labels = map[string]string{"pool": pool}
		return object
	}
	over := func(name, pool string) *aaq.ApplicationAwareClusterResourceQuota {
		object := &aaq.ApplicationAwareClusterResourceQuota{ObjectMeta: named(name)}
		object.Spec.Selector.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"pool": pool}}
		return object
	}
	type write func(*engine.Tx)
	labels := func(name, pool string) write {
		return func(tx *engine.Tx) {
			tx.SpecWrites.Expect(contract.Namespaces, namespace(name, pool), inflight.Needs{})
		}
	}
	selects := func(name, pool string) write {
		return func(tx *engine.Tx) { tx.SpecWrites.Expect(contract.ClusterQuotas, over(name, pool), inflight.Needs{}) }
	}
	inherits := func(resource, name string) write {
		return func(tx *engine.Tx) {
			tx.HandOver.Inherit([]contract.InFlightWrite{{Spec: true, Entry: resource, Name: name, UID: name, Within: metav1.Duration{Duration: time.Hour}}})
		}
	}

	// Namespaces a, b and c are in the pools of their names. The quota A selects a, and B selects b.
	// Each result has the writes that a, b, c and a namespace that has not been seen wait for.
	for name, c := range map[string]struct {
		writes []write
		want   string
	}{
		"a namespace's quota": {[]write{func(tx *engine.Tx) {
			tx.SpecWrites.Expect(contract.Quotas, &metav1.ObjectMeta{Namespace: "b", Name: "own"}, inflight.Needs{})
		}}, "|own||"},
		"the settings": {[]write{func(tx *engine.Tx) {
			tx.SpecWrites.Expect(contract.AAQs, &metav1.ObjectMeta{Name: "aaq"}, inflight.Needs{})
		}}, "aaq|aaq|aaq|aaq"},
		"a cluster quota's limits":                {[]write{selects("A", "a")}, "A|||A"},
		"a new cluster quota":                     {[]write{selects("C", "c")}, "||C|C"},
		"another selector":                        {[]write{selects("A", "c")}, "A||A|A"},
		"a selector that is changed twice":        {[]write{selects("A", "c"), selects("A", "none")}, "A A||A A|A A"},
		"a namespace that joins":                  {[]write{labels("c", "a")}, "c||c|c"},
		"a namespace that leaves":                 {[]write{labels("a", "none")}, "a|||"},
		"a namespace that joins a changing quota": {[]write{selects("A", "a"), labels("c", "a")}, "A c||A c|A c"},
		"a namespace that joins a new quota":      {[]write{selects("C", "c"), labels("a", "c")}, "C a||C a|C a"},
		"the last leader's cluster quota":         {[]write{inherits(contract.ClusterQuotas.Resource, "A")}, "A|A|A|A"},
		"the last leader's change of a namespace": {[]write{inherits(contract.Namespaces.Resource, "a")}, "a|a||a"},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			newEngine(t).Update(func(tx *engine.Tx) {
				tx.Quotas.SetClusterQuota(over("A", "a"))
				tx.Quotas.SetClusterQuota(over("B", "b"))
				for _, name := range []string{"a", "b", "c"} {
					tx.Quotas.SetNamespace(namespace(name, name))
				}
				for _, write := range c.writes {
					write(tx)
				}
				for _, name := range []string{"a", "b", "c", "unseen"} {
					var names []string
					for _, w := range tx.SpecWrites.Affecting(name) {
						names = append(names, w.ID.Name)
					}
					got = append(got, strings.Join(names, " "))
				}
			})
			if got := strings.Join(got, "|"); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
