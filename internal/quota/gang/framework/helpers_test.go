package framework

// Every pod and object in these tests is made by hand, after the source of the controller that makes the real ones.

import (
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// toJSON lets the YAML of a case be indented with tabs, like the code around it.
func toJSON(t *testing.T, text string) []byte {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "\t", "  ")))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	var value T
	if err := json.Unmarshal(toJSON(t, text), &value); err != nil {
		t.Fatal(err)
	}
	return &value
}

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	return &unstructured.Unstructured{Object: *parse[map[string]any](t, text)}
}

func read(t *testing.T, kind *Kind, text string) Spec {
	t.Helper()
	if kind == Job {
		return ReadJob(parse[batchv1.Job](t, text))
	}
	spec, err := kind.Read(object(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

type specCase struct{ name, object, want string }

// checkSpecs compares each Spec with a line such as "a=2 b=4,done=1,stage=1,later suspended".
func checkSpecs(t *testing.T, kind *Kind, cases []specCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if got := describe(read(t, kind, c.object)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func describe(spec Spec) string {
	when := func(set bool, text string) string {
		if set {
			return text
		}
		return ""
	}
	var line string
	for i, role := range append(spec.Roles, spec.ExtraRoles...) {
		line += " " + when(i >= len(spec.Roles), "+") + fmt.Sprint(role.Name, "=", role.Min) +
			when(role.Done != 0, fmt.Sprint(",done=", role.Done)) + when(role.Stage != 0, fmt.Sprint(",stage=", role.Stage)) +
			when(role.Later != nil, ",later")
	}
	line += when(spec.Indexes != 0, fmt.Sprint(" indexes=", spec.Indexes)) + when(spec.MayBeSweep, " sweep") +
		when(spec.Suspended, " suspended") + when(spec.Finished, " finished")
	return strings.TrimSpace(line)
}

// resourcesOf lists the requests and then the limits of each container.
func resourcesOf(template *corev1.PodTemplateSpec) string {
	var containers []string
	for _, container := range template.Spec.Containers {
		var lists [2][]string
		for i, list := range []corev1.ResourceList{container.Resources.Requests, container.Resources.Limits} {
			for _, name := range []corev1.ResourceName{"cpu", "memory", "nvidia.com/gpu"} {
				if quantity, set := list[name]; set {
					lists[i] = append(lists[i], string(name)+"="+quantity.String())
				}
			}
		}
		containers = append(containers, fmt.Sprint(lists[0], lists[1]))
	}
	return strings.Join(containers, "; ")
}
