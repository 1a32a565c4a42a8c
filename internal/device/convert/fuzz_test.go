package convert_test

import (
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/device/convert"
	"github.com/berth-dev/berth/internal/text/manifest"
)

// FuzzConvert checks that no input crashes the reader, and that a conversion leaves nothing to convert.
func FuzzConvert(f *testing.F) {
	for _, text := range []string{
		oldClaim, awkward, claim("v1alpha3", "    - &first {name: a, deviceClassName: gpu} # remark\n    - {<<: *first, name: b, count: 2}\n"),
		`{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "resource.k8s.io/v1beta1", "kind": "DeviceClass", "metadata": {"name": "a"}}]}`,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if documents, err := manifest.Read([]string{manifest.Stdin}, strings.NewReader(text)); err == nil {
			_, _, _ = convert.Objects(documents) // any answer will do
		}
		once, _, err := convertText(text)
		if err != nil {
			return
		}
		if _, _, err := convertText(once); err != nil && once != "" {
			t.Errorf("it has become\n%s\nwhich gives: %v", once, err)
		}
	})
}
