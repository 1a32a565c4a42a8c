package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestTooMuchToExplainIsRefused(t *testing.T) {
	times := func(count int, object runtime.Object) []runtime.Object {
		return slices.Repeat([]runtime.Object{object}, count)
	}
	slice := &resourceapi.ResourceSlice{Spec: resourceapi.ResourceSliceSpec{Devices: make([]resourceapi.Device, 100)}}
	for want, objects := range map[string][]runtime.Object{
		"<nil>":                                  slices.Concat(times(1000, &corev1.Pod{}), times(100, slice), times(100, &resourceapi.DeviceClass{})),
		"1001 pods, workloads":                   times(1001, &resourceapi.ResourceClaim{}),
		"1001 ResourceSlices":                    times(1001, &resourceapi.ResourceSlice{}),
		"10100 devices":                          times(101, slice),
		"101 DeviceClasses and DeviceTaintRules": times(101, &resourceapi.DeviceTaintRule{}),
		"257 containers and claims":              times(1, &corev1.Pod{Spec: corev1.PodSpec{InitContainers: make([]corev1.Container, 257)}}),
	} {
		if got := fmt.Sprint(CheckPlanned(objects)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWorkThatCannotBeStoppedIsLeftBehind(t *testing.T) {
	tooSlow := errors.New("too slow")
	ctx, giveUp := context.WithCancelCause(t.Context())
	_, err := within(ctx, func() (Pod, error) {
		giveUp(tooSlow)
		<-t.Context().Done()
		return Pod{}, nil
	})
	if !errors.Is(err, tooSlow) {
		t.Errorf("got %v", err)
	}
}
