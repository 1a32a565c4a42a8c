package framework_test

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/quota/gang/framework"
)

func TestFailsOnEviction(t *testing.T) {
	const disrupted = `onPodConditions: [{type: DisruptionTarget, status: "True"}]`
	for rules, want := range map[string]bool{
		``: false,
		`{action: FailJob, onExitCodes: {operator: In, values: [42]}}`:                                                                      false,
		`{action: FailJob, onExitCodes: {operator: NotIn, values: [137, 143]}}`:                                                             false,
		`{action: Ignore, onExitCodes: {operator: In, values: [137, 143]}}, {action: FailJob, onExitCodes: {operator: NotIn, values: [0]}}`: false,
		`{action: Ignore, ` + disrupted + `}`:                                                                                               false,
		`{action: FailJob, onExitCodes: {operator: In, values: [137]}}`:                                                                     true,
		`{action: FailJob, onExitCodes: {operator: NotIn, values: [0]}}`:                                                                    true,
		`{action: FailJob, ` + disrupted + `}`:                                                                                              true,
		`{action: Ignore, ` + disrupted + `}, {action: FailJob, onExitCodes: {operator: NotIn, values: [0]}}`:                               true,
	} {
		var job batchv1.Job
		if err := yaml.UnmarshalStrict([]byte(`spec: {podFailurePolicy: {rules: [`+rules+`]}}`), &job); err != nil {
			t.Fatal(err)
		}
		if got := framework.FailsOnEviction(&job); got != want {
			t.Errorf("the rules [%s] fail an evicted Job: %t, want %t", rules, got, want)
		}
	}
}
