package cctl

import (
	"maps"
	"slices"

	"github.com/berth-dev/berth/internal/pool/poolfile/kubenames"
)

// pruneGates takes out the feature gates that the newest Kubernetes that Berth knows does not let one set.
func (im *importer) pruneGates(setting string, gates map[string]bool) {
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		if !im.keepGate(setting, name) {
			delete(gates, name)
		}
	}
}

func (im *importer) keepGate(setting, name string) bool {
	gate := inNewest(kubenames.FeatureGates, name)
	switch gate {
	case kubenames.Absent:
		im.drop(setting+" "+shown(name), gone)
	case kubenames.AlwaysTrue, kubenames.AlwaysFalse:
		im.drop(setting+" "+name, "it can no longer be set")
	}
	return gate == kubenames.Present
}

// inNewest returns what the newest Kubernetes that Berth knows has under a name.
func inNewest(set kubenames.Set, name string) string {
	table := kubenames.Supported()
	return table.Get(set, name, table.Minors[len(table.Minors)-1])
}
