package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/text/yamlfile"
)

var limits = yamlfile.Limits{Bytes: 4 << 20, ExpandedBytes: 4 << 20, AliasBytes: 1 << 20, Nodes: 200_000, Depth: 16, KeyBytes: 64}

// outline lists each document's entries as line:key=value.
func outline(text string) string {
	documents, err := yamlfile.NewReader(limits).Parse([]byte(text))
	if err != nil {
		return err.Error()
	}
	var parts []string
	for _, root := range yamlfile.Roots(documents) {
		pairs, mistakes := yamlfile.Pairs(root, strings.ToLower)
		for _, p := range pairs {
			parts = append(parts, fmt.Sprintf("%d:%s=%s", p.Line, p.Key.Value, p.Value.Value))
		}
		for _, m := range mistakes {
			parts = append(parts, fmt.Sprintf("%d:(%s)", m.Line, m.Describe(true)))
		}
	}
	return strings.Join(parts, " ")
}

func TestDocumentsAndKeys(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\r\n---\r\n# only this\r\n--- {b: 2}\r\n...\r\n---c: 3": "1:a=1 4:b=2 6:---c=3",
		"\ufeff%YAML 1.2\n# why\n---\na: 1\n":                        "4:a=1",
		"{\"a\": \"\\ud83d\\ude00\\/\"}\n\n{\"b\":\n2, \"c\": null}": "1:a=\U0001f600/ 3:b=2 4:c=null",
		"{\"a\": 1, # a comment\n b: 2,}":                            "1:a=1 2:b=2",
		"a: &x {b: 1, c: 1}\n<<: [{c: 2, <<: {d: 2}}, *x]\nD: 3\n":   "1:a= 2:c=2 1:b=1 3:D=3",
		"a: 1\nA: 2\n[b]: 3\n<<: text\n":                             `1:a=1 2:(the key "A" is already on line 1) 3:(a key must be text; if this is a template, render it first) 4:(<< takes a mapping or a list of mappings)`,
		"a: 1\n---\nb: *secret\n":                                    "line 3: this alias has no anchor; put a value that begins with * in quotes",
		"a:\n\u00a0\u00a0b: 1\n":                                     "line 2: this line is indented with a no-break space; replace each with a plain one",
		"\"\u00a0a\": b\u00a0c\n":                                    "1:\u00a0a=b\u00a0c",
		"a:\n  b: 1\n\tc: 2\n":                                       "line 3: this is not valid YAML: found a tab character that violates indentation; indent with spaces, not tabs",
		"a\x00:\x00":                                                 "the file seems to be in UTF-16 with no byte order mark; save it as UTF-8",
		"\x00a\x00:":                                                 "the file seems to be in UTF-16 with no byte order mark; save it as UTF-8",
		"a: 1\nb: \x1b\n":                                            "line 2: this line has a control character",
		"{\"a\":\n\"caf\xe9\"}":                                      "line 2: this line is not in UTF-8; save the file as UTF-8",
	} {
		if got := outline(text); got != want {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	for want, text := range map[string]string{
		"the file is larger than 4 MiB":                  strings.Repeat(" ", 4<<20+1),
		"line 2: the aliases up to here stand for more":  "a: &a " + strings.Repeat("x", 1<<10) + "\nb: [" + strings.Repeat("*a,", 1<<10) + "]",
		"line 1: this is nested more than 16 levels":     "a: &a [*a]",
		"more than 200000 keys and values":               "[" + strings.Repeat("a,", 200_000) + "]",
		"or 4 MiB":                                       `{"a": [[[[[[[["` + strings.Repeat(`\n`, 1<<18) + `"]]]]]]]]}`,
		"line 1: this document has more than 1048576 of": "[" + strings.Repeat("a,", 1<<20) + "]",
		"line 1: this line is indented by more than 512": strings.Repeat("- ", 9000) + "a",
		"more than 100000 documents":                     strings.Repeat("#\n---\n", 100_001),
		"line 1: this key is longer than 64 bytes":       strings.Repeat("k", 65) + ": v",
		"line 2: %TAG directives are not supported":      "#\n%TAG ! long\n---\na: !b c",
	} {
		if got := outline(text); !strings.Contains(got, want) {
			t.Errorf("got %.200s, want %s", got, want)
		}
	}
}

func TestFilesShareAReadersLimits(t *testing.T) {
	reader, file := yamlfile.NewReader(limits), []byte("["+strings.Repeat("a,", 150_000)+"]")
	_, first := reader.Parse(file)
	_, second := reader.Parse(file)
	if first != nil || second == nil {
		t.Errorf("got %v and then %v", first, second)
	}
}
