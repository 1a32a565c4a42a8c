package inspect

import (
	"context"
	"fmt"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The limits of what WhyPlanned takes at once. It tries each pod, class and taint rule against each device, and prices
// each container of a pod against those before it, so its work grows with the product of these numbers.
const (
	maxPlans   = 1000
	maxSlices  = 1000
	maxDevices = 10_000
	// maxClassesAndRules bounds the DeviceClasses and DeviceTaintRules together.
	maxClassesAndRules = 100
	// maxPodParts bounds the containers and claims of one pod together.
	maxPodParts = 256

	// planTime leaves room for the search for devices, which has a shorter limit of its own and then gives a verdict.
	planTime = time.Minute
)

// CheckPlanned refuses more objects than WhyPlanned takes at once.
func CheckPlanned(objects []runtime.Object) error {
	var plans, slices, devices, classesAndRules int
	for _, object := range objects {
		switch o := object.(type) {
		case *resourceapi.ResourceSlice:
			slices, devices = slices+1, devices+len(o.Spec.Devices)
		case *resourceapi.DeviceClass, *resourceapi.DeviceTaintRule:
			classesAndRules++
		}
		spec, _ := podSpecOf(object)
		if spec == nil {
			continue
		}
		plans++
		if parts := len(spec.InitContainers) + len(spec.Containers) + len(spec.ResourceClaims); parts > maxPodParts {
			return fmt.Errorf("%s %.253s has %d containers and claims, and at most %d can be explained",
				object.GetObjectKind().GroupVersionKind().Kind, object.(metav1.Object).GetName(), parts, maxPodParts)
		}
	}
	for _, limit := range []struct {
		what        string
		found, most int
	}{
		{"pods, workloads, claims and templates", plans, maxPlans},
		{"ResourceSlices", slices, maxSlices},
		{"devices", devices, maxDevices},
		{"DeviceClasses and DeviceTaintRules", classesAndRules, maxClassesAndRules},
	} {
		if limit.found > limit.most {
			return fmt.Errorf("the input has %d %s, and at most %d can be explained at once", limit.found, limit.what, limit.most)
		}
	}
	return nil
}

func tooSlow(kind, name string) error {
	return fmt.Errorf("gave up on %s %.253s after %s; one of its device selectors may take that long", kind, name, planTime)
}

// within returns the result of some work, or else an error as soon as the context ends. The work then goes on until
// the program exits, since the scheduler's allocator cannot be stopped while a selector parses a huge quantity.
func within[T any](ctx context.Context, work func() (T, error)) (T, error) {
	type outcome struct {
		result T
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		result, err := work()
		done <- outcome{result, err}
	}()
	select {
	case o := <-done:
		return o.result, o.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}
