package program

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/kubernetes/pkg/probe"
	httpprobe "k8s.io/kubernetes/pkg/probe/http"
)

// probePeriod replaces a probe's own period and initial delay, so that nobody waits for those.
const probePeriod = 200 * time.Millisecond

var prober = httpprobe.New(false)

// watchReadiness keeps the container's Ready up to date. Without an httpGet probe it is ready at once.
func (c *container) watchReadiness(ctx context.Context) {
	setReady := func(ready bool) {
		if c.report().Ready != ready {
			c.update(func(s *corev1.ContainerStatus) { s.Ready = ready })
		}
	}
	spec := c.spec.ReadinessProbe
	if spec == nil || spec.HTTPGet == nil {
		setReady(true)
		return
	}
	var failures int32
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if c.passes(ctx, spec) {
			failures = 0
			setReady(true)
		} else if failures++; failures >= spec.FailureThreshold {
			setReady(false)
		}
	}, probePeriod)
}

func (c *container) passes(ctx context.Context, spec *corev1.Probe) bool {
	request, err := httpprobe.NewRequestForHTTPGetAction(spec.HTTPGet, c.spec, c.pod.object.Status.PodIP, "probe")
	if err != nil {
		return false
	}
	result, _, err := prober.Probe(request.WithContext(ctx), time.Duration(spec.TimeoutSeconds)*time.Second)
	return err == nil && result != probe.Failure
}
