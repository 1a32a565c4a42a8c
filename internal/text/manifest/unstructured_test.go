package manifest_test

import (
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/text/manifest"
)

func TestTagsAreCheckedWithoutQuotingAValue(t *testing.T) {
	for value, want := range map[string]string{
		"!!int HUNTER2": "does not fit its YAML tag", "!!bool HUNTER2": "does not fit its YAML tag", "!!null HUNTER2": "does not fit its YAML tag",
		"!HUNTER2": "has a YAML tag", "!!HUNTER2": "has a YAML tag", "!a HUNTER2": "has a YAML tag", "!HUNTER2 {}": "has a YAML tag",
		".inf": "JSON has no such value", `"!HUNTER2"`: "", "!!str 5": "", "!!binary YQ==": "",
	} {
		_, err := manifest.NewReader().Unstructured([]byte("apiVersion: v1\nkind: Secret\nstringData:\n  password: " + value + "\n"))
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "HUNTER2")) {
			t.Errorf("%s: got %v, want %q", value, err, want)
		}
	}
}
