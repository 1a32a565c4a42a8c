package convert_test

import (
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth-dev/berth/internal/text/printable"
)

// template has a placeholder, written as X, for a name, a key, a number, a boolean, a quantity, a choice and a whole list.
const template = `apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaim
metadata:
  name: gpu-X
  namespace: X
  labels:
    X: X
spec:
  devices:
    requests:
    - name: X
      deviceClassName: X
      allocationMode: X
      count: X
      adminAccess: X
      tolerations: X
      selectors:
      - cel:
          expression: X
      capacity:
        requests:
          memory: X
---
apiVersion: resource.k8s.io/v1alpha3
kind: ResourceSlice
metadata:
  name: s
spec:
  driver: X
  allNodes: X
  pool: X
  devices:
  - name: a
    basic:
      attributes:
        X:
          int: X
      capacity:
        memory: X
`

func TestPlaceholdersAreKept(t *testing.T) {
	for _, placeholder := range []string{"${NAME}", "$NAME", "$(NAME)", `"${NAME:-a}"`, `"{{ .Values.name }}"`, "<name>", "__NAME__", `"%NAME%"`, `"@NAME@"`} {
		text := strings.ReplaceAll(template, "X", placeholder)
		got, notes, err := convertText(text)
		if err != nil || len(notes) > 0 || strings.Count(got, placeholder) != strings.Count(template, "X") || !strings.Contains(got, "\n        count: "+placeholder+"\n") {
			t.Errorf("%s: got %q, %v and\n%s", placeholder, notes, err, got)
		}
	}
}

func TestAPlaceholderHidesNoOtherMistake(t *testing.T) {
	withPlaceholder := strings.Replace(oldClaim, "{name: c}", `{name: c, namespace: "${NAMESPACE}"}`, 1)
	for line, want := range map[string]string{"count: -1": "exactly.count", "cuont: ${COUNT}": "unknown field"} {
		_, _, err := convertText(withPlaceholder + "      " + line + "\n")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "namespace") {
			t.Errorf("%s: got %v, want %s alone", line, err, want)
		}
	}
}

func TestASliceCountThatIsAPlaceholderDrawsAWarning(t *testing.T) {
	_, notes, err := convertText(strings.Replace(awkward, "resourceSliceCount: 1", "resourceSliceCount: $SLICES", 1))
	if err != nil || !strings.Contains(strings.Join(notes, "\n"), "resourceSliceCount is a placeholder; raise its value by 1") {
		t.Errorf("got %q and %v", notes, err)
	}
}

func taintRule(version, selector string) string {
	return "apiVersion: resource.k8s.io/" + version + "\nkind: DeviceTaintRule\nmetadata: {name: repair}\nspec:\n" +
		"  deviceSelector: {driver: x.io" + selector + "}\n  taint: {key: x.io/repair, effect: NoExecute}\n"
}

func TestTaintRulesAreConverted(t *testing.T) {
	for _, old := range []string{taintRule("v1beta2", ""), taintRule("v1alpha3", ", selectors: []")} {
		got, notes, err := convertText(old)
		if got != taintRule("v1", "") || len(notes) > 0 || err != nil || len(objectsOf(t, old)) != 1 {
			t.Errorf("got %q, %v and\n%s", notes, err, got)
		}
	}
	for selector, want := range map[string]string{
		", deviceClassName: gpu":                     "deviceClassName has no successor, and without it the rule would taint more devices",
		", selectors: [{cel: {expression: 'true'}}]": "selectors has no successor",
		", device: Not_A_Name":                       "spec.deviceSelector.device: Invalid value",
	} {
		_, _, err := convertText(taintRule("v1alpha3", selector))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", selector, err, want)
		}
	}
}

func TestOutputIsEscapedAndKeepsItsData(t *testing.T) {
	const annotations = "\n  name: c # \u202e\n  annotations:\n    plain: a\u202eb\n    single: 'a\\\u200f'\n    block: |\n      a\n      \U000e0041\n    double: \"\\a\\u009b\""
	for _, text := range []string{
		strings.Replace(oldClaim, " {name: c}", annotations, 1),
		"apiVersion: v1\nkind: ConfigMap\nmetadata:" + annotations + "\n---\n# \u202e\n",
		`{"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "` + "\u009b\u202e\U000e0041" + `\b"}}`,
	} {
		got, _, err := convertText(text)
		if err != nil || !printable.Is(got) || !equality.Semantic.DeepEqual(objectsOf(t, got), objectsOf(t, text)) || json.Valid([]byte(got)) != json.Valid([]byte(text)) {
			t.Errorf("%q: got %v and %q", text, err, got)
		}
	}
}
