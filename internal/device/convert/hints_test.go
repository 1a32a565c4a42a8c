package convert_test

import (
	"strings"
	"testing"
)

const pastedClaim = `apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaim
metadata:
  name: gpu
  namespace: "${NAMESPACE}"
spec:
  devices:
    requests:
    - name: gpu
      deviceClassName: gpu.example.com
      count: 2
`

// TestWhatPastingLeavesBehindIsNamed spoils each line of a claim in turn.
func TestWhatPastingLeavesBehindIsNamed(t *testing.T) {
	const noBreakSpace = "\u00a0"
	if _, _, err := convertText(pastedClaim); err != nil {
		t.Fatal(err)
	}
	hints := map[string]string{"```yaml\n" + pastedClaim + "```\n": "take out the lines with ```"}
	lines := strings.SplitAfter(pastedClaim, "\n")
	for i, line := range lines {
		content := strings.TrimLeft(line, " ")
		indentWith := func(blank string) string { return strings.Repeat(blank, len(line)-len(content)) + content }
		for spoiled, hint := range map[string]string{
			indentWith("\t"):                                  "indent with spaces, not tabs",
			indentWith(noBreakSpace):                          "no-break space",
			strings.Replace(line, ": ", ":"+noBreakSpace, 1):  "no-break space",
			strings.Replace(line, "\n", noBreakSpace+"\n", 1): "no-break space",
		} {
			if spoiled != line {
				hints[strings.Join(lines[:i], "")+spoiled+strings.Join(lines[i+1:], "")] = hint
			}
		}
	}
	for text, hint := range hints {
		if _, _, err := convertText(text); err == nil || !strings.Contains(err.Error(), hint) {
			t.Errorf("%q: got %v, want an error with %q", text, err, hint)
		}
	}
}
