package evaluator_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-dev/berth/evaluator"
	"github.com/berth-dev/berth/internal/quota/price/sidecar/evaluators"
)

// A pod with a certain label takes a seat, beside what it costs anyway.
func ExampleMain() {
	evaluator.Main(func(_ context.Context, request evaluator.Request) (corev1.ResourceList, error) {
		if request.Pod.Labels["app"] != "simulator" || request.Finished() {
			return nil, nil
		}
		usage, err := request.Usage()
		usage["requests.example.com/seats"] = resource.MustParse("1")
		return usage, err
	})
}

func TestServe(t *testing.T) {
	finder := &evaluators.Finder{Dir: t.TempDir()}
	defer finder.Close()
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() {
		served <- evaluator.Serve(ctx, finder.Dir, func(_ context.Context, request evaluator.Request) (corev1.ResourceList, error) {
			switch request.Pod.Name {
			case "free":
				return corev1.ResourceList{}, nil
			case "fails":
				return corev1.ResourceList{}, errors.New("bad \xff text")
			case "panics":
				panic("oops")
			case "counts":
				pods, err := request.Pods()
				return corev1.ResourceList{"pods": *resource.NewQuantity(int64(len(pods)), resource.DecimalSI)}, err
			default:
				return nil, nil
			}
		})
	}()
	panel, err := finder.Find(ctx, 1)
	for ; err != nil && len(served) == 0; panel, err = finder.Find(ctx, 1) {
		time.Sleep(10 * time.Millisecond)
	}
	if err != nil {
		t.Fatal(<-served)
	}

	// More than the 4 MiB that gRPC takes by default.
	namespace := slices.Repeat([][]byte{[]byte("{" + strings.Repeat(" ", 5000) + "}")}, 1000)
	for pod, want := range map[string]string{
		`{"metadata":{"name":"other"}}`:  "{false []} <nil>",
		`{"metadata":{"name":"free"}}`:   "{true []} <nil>",
		`{"metadata":{"name":"counts"}}`: "{true [{pods 1000}]} <nil>",
		`{"metadata":{"name":"fails"}}`:  `reports: "bad ? text"`,
		`{"metadata":{"name":"panics"}}`: `reports: "panic: oops"`,
		`{"metadata":`:                   "decode a pod of the request",
	} {
		if got := fmt.Sprintln(panel.Quote(ctx, []byte(pod), namespace)); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", pod, got, want)
		}
	}

	stop()
	if err := <-served; err != nil {
		t.Error(err)
	}
	if left, err := os.ReadDir(finder.Dir); err != nil || len(left) > 0 {
		t.Errorf("it left %v behind: %v", left, err)
	}
}

func TestServeWithoutTheVolume(t *testing.T) {
	if err := evaluator.Serve(t.Context(), "missing", nil); err == nil || !strings.Contains(err.Error(), "mount the volume sockets-dir") {
		t.Errorf("got %v", err)
	}
}
