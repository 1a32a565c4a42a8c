package convert_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/api/resource/v1beta1"
	"k8s.io/api/resource/v1beta2"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/equality"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/kubernetes/pkg/apis/resource"
	resourcefuzzer "k8s.io/kubernetes/pkg/apis/resource/fuzzer"
	resourceinstall "k8s.io/kubernetes/pkg/apis/resource/install"
	"sigs.k8s.io/randfill"

	"github.com/berth-dev/berth/internal/device/convert"
	"github.com/berth-dev/berth/internal/text/manifest"
)

// convertText returns what it can, even with an error.
func convertText(text string) (output string, notes []string, err error) {
	documents, err := manifest.Read([]string{manifest.Stdin}, strings.NewReader(text))
	if err != nil {
		return "", nil, err
	}
	documents, notes, err = convert.ToV1(documents)
	data, formatErr := manifest.Format(documents)
	if formatErr != nil {
		panic(formatErr)
	}
	return data, notes, err
}

// TestAgainstKubernetes fills every field of each kind at random, and expects what Kubernetes' own
// conversion gives.
func TestAgainstKubernetes(t *testing.T) {
	scheme := runtime.NewScheme()
	resourceinstall.Install(scheme)
	codecs := serializer.NewCodecFactory(scheme)
	filler := fuzzer.FuzzerFor(fuzzer.MergeFuzzerFuncs(metafuzzer.Funcs, resourcefuzzer.Funcs), rand.NewSource(1), codecs).NilChance(0.2).NumElements(1, 2)
	filler.Funcs(func(r *resource.DeviceRequest, c randfill.Continue) {
		c.FillNoCustom(r)
		if r.Exactly != nil {
			r.FirstAvailable = nil // no request has both
		}
	})
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for i := range 100 {
		slice := &resource.ResourceSlice{}
		for _, object := range []runtime.Object{&resource.DeviceClass{}, &resource.ResourceClaim{}, &resource.ResourceClaimTemplate{}, slice} {
			// A slice with both would be split in two.
			filler.Fill(object)
			if len(slice.Spec.Devices) > 0 {
				slice.Spec.SharedCounters = nil
			}
			object.(metav1.Object).SetManagedFields(nil)
			old, err := scheme.ConvertToVersion(object, []schema.GroupVersion{v1beta1.SchemeGroupVersion, v1beta2.SchemeGroupVersion}[i%2])
			check(err)
			input, err := json.Marshal(old)
			check(err)
			output, _, _ := convertText(string(input)) // random objects are not valid
			var compact bytes.Buffer
			check(json.Compact(&compact, []byte(output)))
			want, err := runtime.Decode(codecs.UniversalDecoder(), input)
			check(err)
			got, kind, err := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDecoder().Decode(compact.Bytes(), nil, nil)
			check(err)
			if kind.GroupVersion() != resourceapi.SchemeGroupVersion || !equality.Semantic.DeepEqual(got, want) {
				t.Fatalf("round %d: %s differs: %s", i, kind, cmp.Diff(want, got))
			}
		}
	}
}

func claim(version, requests string) string {
	return fmt.Sprintf("apiVersion: resource.k8s.io/%s\nkind: ResourceClaim\nmetadata: {name: c}\nspec:\n  devices:\n    requests:\n%s", version, requests)
}

var (
	oldClaim = claim("v1beta1", "    - name: r # the one\n      deviceClassName: gpu\n")
	newClaim = claim("v1", "    - name: r # the one\n      exactly:\n        deviceClassName: gpu\n")
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(oldClaim)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean": oldClaim, "CRLF": strings.ReplaceAll(oldClaim, "\n", "\r\n"), "CR": strings.ReplaceAll("---\n"+oldClaim, "\n", "\r"),
		"BOM": "\ufeff" + oldClaim, "UTF-16": wide,
		"empty documents": "---\n---\n" + oldClaim + "---\n\n---", "no last newline": strings.TrimSpace(oldClaim), "end marker": oldClaim + "...\n",
		"directive": "%YAML 1.2\n---\n" + oldClaim,
	} {
		if got, notes, err := convertText(text); got != newClaim || len(notes) > 0 || err != nil {
			t.Errorf("%s: got %q, %v and\n%s", name, notes, err, got)
		}
	}
}

func TestAliasesAreConvertedInEachPlace(t *testing.T) {
	got, _, err := convertText(claim("v1beta1", "    - &first {name: a, deviceClassName: gpu}\n    - {<<: *first, name: b, count: 2}\n"))
	want := claim("v1", "    - {name: a, exactly: {deviceClassName: gpu}}\n    - {exactly: {deviceClassName: gpu, count: 2}, name: b}\n")
	if got != want || err != nil {
		t.Errorf("got %v and\n%s", err, got)
	}
}

func TestNothingIsDroppedSilently(t *testing.T) {
	got, notes, err := convertText(claim("v1alpha3", "    - {name: r, deviceClassName: gpu}\n") +
		"  controller: a.io\nstatus: {deallocationRequested: true, allocation: {controller: b.io}}\n")
	if err != nil || len(notes) != 3 {
		t.Fatalf("got %q and %v", notes, err)
	}
	for i, field := range []string{"spec.controller", "status.deallocationRequested", "status.allocation.controller"} {
		if !strings.HasPrefix(notes[i], "standard input:1: ResourceClaim c: "+field+" left out") {
			t.Errorf("the note for %s is %q", field, notes[i])
		}
	}
	for _, comment := range []string{"# controller: a.io\n", "# deallocationRequested: true\n", "# controller: b.io\n"} {
		if !strings.Contains(got, comment) {
			t.Errorf("%q is not in\n%s", comment, got)
		}
	}
}

func TestOtherKindsOfAnOldVersionAreReported(t *testing.T) {
	const rule = "apiVersion:   resource.k8s.io/v1alpha3\nkind: ResourcePoolStatusRequest\n"
	if got, notes, err := convertText(rule); got != rule || len(notes) != 1 || !strings.Contains(notes[0], "left in resource.k8s.io/v1alpha3") || err != nil {
		t.Errorf("got %q, %v and\n%s", notes, err, got)
	}
}

func TestNestedObjectsAreReported(t *testing.T) {
	const old = `{"apiVersion": "resource.k8s.io/v1beta1", "kind": "DeviceClass", "spec": {}}`
	for _, text := range []string{"[" + old + "]\n", "kind: Template\nobjects: [" + old + "]\n"} {
		if got, notes, err := convertText(text); got != text || len(notes) != 1 || !strings.Contains(notes[0], "left in resource.k8s.io/v1beta1") || err != nil {
			t.Errorf("got %q, %v and\n%s", notes, err, got)
		}
	}
}

const awkward = `apiVersion: resource.k8s.io/v1alpha3
kind: DeviceClass
metadata:
  name: &name card
  managedFields:
  - manager: kubectl
  labels:
    name: *name
spec:
  suitableNodes:
    nodeSelectorTerms:
      []
...
---
apiVersion: resource.k8s.io/v1alpha3
kind: PodSchedulingContext
spec:
  selectedNode: n1
---
apiVersion: resource.k8s.io/v1beta1
kind: ResourceSlice
metadata:
  name: s
spec:
  driver: x.io
  nodeName: n1
  allNodes: false
  pool:
    {name: p, resourceSliceCount: 1}
  sharedCounters:
  - name: card
    counters:
      memory: &size
        value: 1Gi
  devices:
  - name: a
    basic:
      capacity:
        memory: *size
        other:
          <<: *size
  - name: b
    basic: {}
---
apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaim
metadata: {name: c}
spec:
  devices:
    requests:
    - deviceClassName: card
      name: r
      selectors:
        [{cel: {expression: "true"}}]
      firstAvailable: []`

func objectsOf(t *testing.T, text string) []runtime.Object {
	t.Helper()
	documents, err := manifest.Read([]string{manifest.Stdin}, strings.NewReader(text))
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	objects, _, err := convert.Objects(documents)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return objects
}

func TestACommentAnywhereIsKeptAndChangesNothing(t *testing.T) {
	lines, want := strings.Split(awkward, "\n"), objectsOf(t, awkward)
	for i, line := range lines {
		indent := line[:len(line)-len(strings.TrimLeft(line, " "))]
		for _, commented := range []string{line + " # remark", line + "\n" + indent + "# remark", indent + "# remark\n" + line, line + "\n\n# remark\n"} {
			got, _, err := convertText(strings.Join(slices.Concat(lines[:i], []string{commented}, lines[i+1:]), "\n"))
			if err != nil || strings.Count(got, "# remark") != 1 || !equality.Semantic.DeepEqual(objectsOf(t, got), want) {
				t.Errorf("with %q: %v and\n%s", commented, err, got)
			}
		}
	}
}

func TestTextStaysTheSame(t *testing.T) {
	for _, note := range []string{`"\ta\nb"`, `" a\nb"`, ">+\n      a\n\n", ">\n      a\n\n      b\n", "|2\n        a\n      b\n", "|\n      a \n      b\n"} {
		text := strings.Replace(oldClaim, "{name: c}", "\n  annotations:\n    note: "+note+"\n  name: c", 1)
		if got, _, err := convertText(text); err != nil || !equality.Semantic.DeepEqual(objectsOf(t, got), objectsOf(t, text)) {
			t.Errorf("%s: %v and\n%s", note, err, got)
		}
	}
	const class = `{"apiVersion": "resource.k8s.io/v1beta1", "kind": "DeviceClass", "metadata": {"name": "a", "annotations": {"note": "\ta\nb"}}}`
	if got, _, err := convertText(class + "\n---\n" + class); err != nil || !equality.Semantic.DeepEqual(objectsOf(t, got), objectsOf(t, class+class)) {
		t.Errorf("JSON parted by ---: %v and\n%s", err, got)
	}
}

func TestAMisspelledWorkloadIsNotPassedOver(t *testing.T) {
	for text, want := range map[string]string{
		"{apiVersion: v1, kind: pod}": `write kind "Pod" in "v1"`, "{apiVersion: batch/v1beta1, kind: CronJob}": `write kind "CronJob" in "batch/v1"`,
		"{kind: Job}": `write kind "Job" in "batch/v1"`, "{apiVersion: batch.volcano.sh/v1alpha1, kind: Job}": "<nil>", "{apiVersion: v1, kind: List}": "<nil>",
	} {
		documents, _ := manifest.Read([]string{manifest.Stdin}, strings.NewReader(text))
		if _, _, err := convert.Objects(documents); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ text, want string }{
		{oldClaim + "---\na: [\n", "line 10"},
		{oldClaim + "      cuont: 2\n", `unknown field "spec.devices.requests[0].cuont"`},
		{oldClaim + "      count: -1\n", "standard input:1: ResourceClaim c: spec.devices.requests[0].exactly.count"},
		{oldClaim + "      deviceClassName: tpu\n", `line 9: the key "deviceClassName" is already on line 8`},
		{oldClaim + "      selectors: [{cel: {expression: 'device.'}}]\n", "compilation failed"},
		{strings.Replace(oldClaim, "v1beta1", "v1alpha2", 1), "resource.k8s.io/v1alpha2 cannot be converted"},
		{strings.Replace(oldClaim, "v1beta1", "V1beta1", 1), `as "apiVersion: resource.k8s.io/v1beta1"`},
		{strings.Replace(oldClaim, "apiVersion", "apiversion", 1), `as "apiVersion: resource.k8s.io/v1beta1"`},
		{strings.Replace(oldClaim, "ResourceClaim", "resourceclaim", 1), `as "ResourceClaim"`},
		{strings.Replace(oldClaim, "kind", "Kind", 1), `has no "kind"`},
		{"{\"kind\":\n\"List\",,}", "line 2: invalid character"},
		{`{"kind": "List"`, "the JSON is not complete"},
		{`{"a": ` + strings.Repeat("[", 20_000), "exceeded max depth"},
		{"a: " + strings.Repeat("[", 20_000), "exceeded max depth"},
		{"# only a comment\n---\n", "has no objects"},
		{oldClaim + "      count: {{ .Values.count }}\n", "line 9: a key must be text; if this is a template, render it first"},
		{bomb, "the aliases up to here stand for more than 4 MiB"},
		{strings.Repeat(" ", 64<<20+1), "larger than 64 MiB"},
	} {
		if _, _, err := convertText(c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.300q: got %v, want %q", c.text, err, c.want)
		}
	}
}
