package replica_test

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/berth-dev/berth/internal/quota/replica"
)

func TestWhichPodsAStatefulSetOutdates(t *testing.T) {
	rolling := appsv1.StatefulSetUpdateStrategy{Type: appsv1.RollingUpdateStatefulSetStrategyType}
	partitioned := rolling
	partitioned.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(1))}
	// Each result has the outdated ones among the pods 0 to 2, at the revisions current, update and undone.
	for name, c := range map[string]struct {
		strategy   appsv1.StatefulSetUpdateStrategy
		generation int64
		want       string
	}{
		"on delete":        {appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}, 1, "[[0 1 2] [] [0 1 2]]"},
		"partitioned":      {partitioned, 1, "[[1 2] [0] [0 1 2]]"},
		"without fields":   {rolling, 1, "[[1 2] [] [0 1 2]]"},
		"status is behind": {partitioned, 2, "[[] [] []]"},
	} {
		s := &appsv1.StatefulSet{Status: appsv1.StatefulSetStatus{ObservedGeneration: 1, CurrentRevision: "current", UpdateRevision: "update", CurrentReplicas: 2}}
		s.Generation, s.Spec.UpdateStrategy = c.generation, c.strategy
		var got [3][]int
		for i, revision := range []string{"current", "update", "undone"} {
			for ordinal := range 3 {
				if replica.ReadSet(s).Outdates(fmt.Sprint(ordinal), revision) {
					got[i] = append(got[i], ordinal)
				}
			}
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}
