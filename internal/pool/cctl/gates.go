package cctl

import (
	"maps"
	"slices"
	"sync"

	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	_ "k8s.io/kubernetes/pkg/features" // registers Kubernetes' gates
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
	gate, known := knownGates()[featuregate.Feature(name)]
	switch {
	case !known:
		im.drop(setting+" "+shown(name), gone)
	case gate.LockToDefault:
		im.drop(setting+" "+name, "it can no longer be set")
	}
	return known && !gate.LockToDefault
}

var knownGates = sync.OnceValue(utilfeature.DefaultMutableFeatureGate.GetAll)
