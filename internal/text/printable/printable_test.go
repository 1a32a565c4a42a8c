package printable_test

import (
	"encoding/json"
	"maps"
	"testing"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/text/printable"
)

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"a\a\b\x00\x7f":            `a\u0007\u0008\u0000\u007f`,
		"\x1b[2J\r":                `^[[2J\r`,
		"\u009b2J\u0085\x9b":       `\u009b2J\u0085\x9b`,
		"\u202e\u2066\u200f\u2028": `\u202e\u2066\u200f\u2028`,
		"\u200b\ufeff\U000e0041":   `\u200b\ufeff\U000e0041`,
		"two\tcells\n":             "two\tcells\n",
		"Größe 日本 █ \u0645\u06cc\u200c\u0631\u0648\u0645 \U0001f469\u200d\U0001f4bb": "Größe 日本 █ \u0645\u06cc\u200c\u0631\u0648\u0645 \U0001f469\u200d\U0001f4bb",
	} {
		if got := printable.Text(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestJSONAndYAMLKeepTheirData(t *testing.T) {
	data := map[string]string{"untouched": "yes", "number": "0302"}
	for r := range rune(unicode.MaxRune + 1) {
		if c := string(r); !printable.Is(c) {
			data["key"+c], data[c+`\`], data["'"+c] = c, "two\nlines "+c+"\n", `\`+c+`"`
		}
	}
	encoded, err := json.Marshal(data)
	if err != nil {
		t.Fatal(err)
	}
	asJSON := printable.JSON(string(encoded))
	asYAML, err := printable.JSONToYAML(string(encoded))
	if err != nil || !printable.Is(asJSON) || !printable.Is(asYAML) {
		t.Fatalf("got %v, %q and %q", err, asJSON, asYAML)
	}
	var fromJSON, fromYAML map[string]string
	err = json.Unmarshal([]byte(asJSON), &fromJSON)
	if err != nil || !maps.Equal(fromJSON, data) {
		t.Errorf("the JSON has other data: %v", err)
	}
	err = yaml.Unmarshal([]byte(asYAML), &fromYAML)
	if err != nil || !maps.Equal(fromYAML, data) {
		t.Errorf("the YAML has other data: %v", err)
	}
}
