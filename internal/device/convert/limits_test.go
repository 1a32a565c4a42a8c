package convert_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth-dev/berth/internal/device/convert"
	"github.com/berth-dev/berth/internal/text/manifest"
)

// numbered repeats a text that has %[1]d in it.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// load does what "berth why -f" does before it turns to the cluster.
func load(text string) error {
	documents, err := manifest.Read([]string{manifest.Stdin}, strings.NewReader(text))
	if err == nil {
		_, _, err = convert.Objects(documents)
	}
	return err
}

func pod(spec string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: " + spec + "\n"
}

func TestCostlyInputIsRefused(t *testing.T) {
	const tiny = `"1e-999999999"`
	for name, c := range map[string]struct{ text, want string }{
		"a repeated key":  {strings.Repeat("key: v\n", 8000), `standard input: line 2: the key "key" is already on line 1`},
		"one in JSON":     {"{" + strings.Repeat(`"key": 1,`, 8000) + `"a": 1}`, `standard input: line 1: the key "key" is already on line 1`},
		"a long alias":    {oldClaim + "a: &a " + strings.Repeat("x", 200_000) + "\nb: [" + strings.Repeat("*a,", 20_000) + "]", "line 10: the aliases up to here stand for more than 4 MiB"},
		"deep nesting":    {"a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "nested more than 128 levels"},
		"a large object":  {pod("{containers: [" + strings.Repeat("{},", 250_000) + "]}"), "Pod p: with this object, more than 250000 keys and values"},
		"many mistakes":   {strings.Replace(oldClaim, "{name: c}", "{name: c, labels: {"+numbered("_%d: a,", 1000)+"}}", 1), "] and 980 more"},
		"many objects":    {strings.Repeat("---\n"+oldClaim+"      count: -1\n", 200), "these are the first 100 mistakes"},
		"a request":       {pod("{containers: [{resources: {requests: {cpu: " + tiny + "}}}]}"), "Pod p: spec.containers[0].resources.requests[cpu]: the exponent must have at most two digits"},
		"a volume's size": {pod("{volumes: [{emptyDir: {sizeLimit: 1e999999999}}]}"), "spec.volumes[0].emptyDir.sizeLimit: the exponent"},
		"a merged one":    {pod("{<<: {overhead: {cpu: " + tiny + "}}}"), "spec.overhead[cpu]: the exponent"},
		"an encoded one":  {pod("{overhead: {cpu: !!binary MWUtOTk5OTk5OTk5}}"), "spec.overhead[cpu]: must be written as text"},
		"a long one":      {pod("{overhead: {cpu: '0." + strings.Repeat("1", 1<<20) + "'}}"), "spec.overhead[cpu]: may not be more than 64 bytes"},
		"a capacity":      {oldClaim + "      capacity: {requests: {memory: " + tiny + "}}\n", "exactly.capacity.requests[memory]: the exponent"},
		"in a selector":   {oldClaim + "      selectors: [{cel: {expression: 'quantity(" + tiny + ").isInteger()'}}]\n", `cel.expression: the quantity "1e-999999999": the exponent`},
	} {
		err := load(c.text)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %.300v, want %s", name, err, c.want)
		}
	}
}

func TestValuesAreReadAsKubectlReadsThem(t *testing.T) {
	got := objectsOf(t, pod("{hostPID: yes, priority: 0x10, hostname: 'no', overhead: {cpu: 0.5}, nodeSelector: {commit: '1e999999999'}}"))
	want := objectsOf(t, pod(`{hostPID: true, priority: 16, hostname: "no", overhead: {cpu: 500m}, nodeSelector: {commit: "1e999999999"}}`))
	if !equality.Semantic.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	err := load(pod("{hostname: no}"))
	if err == nil || !strings.Contains(err.Error(), "cannot unmarshal bool") {
		t.Errorf("got %v for a boolean in a string's place", err)
	}
}

// BenchmarkGrowth converts and loads each shape of input at two sizes. Where the growth is linear, both take about
// the same time and memory for each entry.
func BenchmarkGrowth(b *testing.B) {
	const class = "apiVersion: resource.k8s.io/v1beta1\nkind: DeviceClass\nmetadata:\n  name: c\n  labels:\n"
	for _, shape := range []struct {
		name string
		text func(entries int) string
	}{
		{"wide mapping", func(n int) string { return class + numbered("    k%d: v\n", n) }},
		{"repeated key", func(n int) string { return class + strings.Repeat("    k: v\n", n) }},
		{"aliases", func(n int) string { return class + "    k: &v v\n" + numbered("    k%d: *v\n", n) }},
		{"merges", func(n int) string { return class + "    <<:\n" + numbered("    - {k%d: v}\n", n) }},
		{"comments", func(n int) string { return class + numbered("    k%[1]d: v # %[1]d\n", n) }},
		{"documents", func(n int) string { return strings.Repeat("---\n"+class, n/5) }},
		{"removed items", func(n int) string {
			return "kind: List\nitems:\n" + strings.Repeat("- {apiVersion: resource.k8s.io/v1alpha3, kind: PodSchedulingContext}\n", n)
		}},
	} {
		for _, entries := range []int{5000, 50_000} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, entries), func(b *testing.B) {
				text := shape.text(entries)
				b.ReportAllocs()
				for b.Loop() {
					_, _, convertErr := convertText(text)
					loadErr := load(text)
					if refused := convertErr != nil || loadErr != nil; refused != (shape.name == "repeated key") {
						b.Fatal(convertErr, loadErr)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*entries), "µs/entry")
			})
		}
	}
}
