package admit

import (
	"math/rand"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
)

func TestDecodeReadsPodsAsKubernetesDoes(t *testing.T) {
	texts := [][]byte{
		[]byte(`{"spec":{"NodeName":"another case","unknown":1,"priority":null}}`),
		[]byte(`{"metadata":{"name":"` + "\xff" + `","managedFields":[{"fieldsV1":{"twice":{},"twice":{}}}]}}`),
	}
	filler := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), scheme.Codecs)
	for range 200 {
		var pod corev1.Pod
		filler.Fill(&pod)
		text, err := json.Marshal(&pod)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, text)
	}
	for _, text := range texts {
		var got, want corev1.Pod
		if err := json.Unmarshal(text, &want); err != nil {
			t.Fatal(err)
		}
		if err := Decode(text, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: %v\n%s", text, err, cmp.Diff(want, got))
		}
	}
}
