package gate

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
)

func TestWhoWaitsForAnAnnouncedWrite(t *testing.T) {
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
	type write func(*Gate)
	labels := func(name, pool string) write {
		return func(g *Gate) { g.announce(namespaceResource, namespace(name, pool), checks{}) }
	}
	selects := func(name, pool string) write {
		return func(g *Gate) { g.announce(clusterQuotaResource, over(name, pool), checks{}) }
	}
	inherits := func(resource, name string) write {
		return func(g *Gate) {
			g.inherit([]Unsettled{{Terms: true, Entry: resource, Name: name, UID: name, Within: metav1.Duration{Duration: time.Hour}}})
		}
	}

	// Namespaces a, b and c are in the pools of their names. The quota A selects a, and B selects b.
	// Each result has the writes that a, b, c and a namespace that has not been seen wait for.
	for name, c := range map[string]struct {
		writes []write
		want   string
	}{
		"a namespace's quota": {[]write{func(g *Gate) {
			g.announce(quotaResource, &metav1.ObjectMeta{Namespace: "b", Name: "own"}, checks{})
		}}, "|own||"},
		"the settings": {[]write{func(g *Gate) {
			g.announce(installationResource, &metav1.ObjectMeta{Name: "aaq"}, checks{})
		}}, "aaq|aaq|aaq|aaq"},
		"a cluster quota's limits":                {[]write{selects("A", "a")}, "A|||A"},
		"a new cluster quota":                     {[]write{selects("C", "c")}, "||C|C"},
		"another selector":                        {[]write{selects("A", "c")}, "A||A|A"},
		"a selector that is changed twice":        {[]write{selects("A", "c"), selects("A", "none")}, "A A||A A|A A"},
		"a namespace that joins":                  {[]write{labels("c", "a")}, "c||c|c"},
		"a namespace that leaves":                 {[]write{labels("a", "none")}, "a|||"},
		"a namespace that joins a changing quota": {[]write{selects("A", "a"), labels("c", "a")}, "A c||A c|A c"},
		"a namespace that joins a new quota":      {[]write{selects("C", "c"), labels("a", "c")}, "C a||C a|C a"},
		"the last leader's cluster quota":         {[]write{inherits(clusterQuotaResource.Resource, "A")}, "A|A|A|A"},
		"the last leader's change of a namespace": {[]write{inherits(namespaceResource.Resource, "a")}, "a|a||a"},
	} {
		t.Run(name, func(t *testing.T) {
			g, err := newGate(Options{Namespace: "berth", Lapse: time.Hour}, nil)
			if err != nil {
				t.Fatal(err)
			}
			defer g.closeQueues()
			g.setClusterQuota(over("A", "a"))
			g.setClusterQuota(over("B", "b"))
			for _, name := range []string{"a", "b", "c"} {
				g.setNamespace(namespace(name, name))
			}
			for _, write := range c.writes {
				write(g)
			}
			var got []string
			for _, name := range []string{"a", "b", "c", "unseen"} {
				var names []string
				for _, a := range g.announcedFor(name) {
					names = append(names, a.id.Name)
				}
				got = append(got, strings.Join(names, " "))
			}
			if got := strings.Join(got, "|"); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
