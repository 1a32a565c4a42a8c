package evaluator

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"runtime/debug"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/price/sidecar/evaluate"
)

// service is a Func behind the protocol.
type service struct {
	evaluate.UnimplementedPodUsageServer
	price Func
}

func (service) HealthCheck(context.Context, *evaluate.HealthCheckRequest) (*evaluate.HealthCheckResponse, error) {
	return &evaluate.HealthCheckResponse{Healthy: true}, nil
}

func (s service) PodUsageFunc(ctx context.Context, request *evaluate.PodUsageRequest) (*evaluate.PodUsageResponse, error) {
	failure := &evaluate.Error{}
	price, err := s.call(ctx, request)
	if err != nil {
		price, failure.Error, failure.ErrorMessage = nil, true, strings.ToValidUTF8(err.Error(), "?")
	}
	list, err := json.Marshal(price)
	return &evaluate.PodUsageResponse{ResourceList: &evaluate.ResourceList{ResourceListJson: list}, Match: price != nil, Error: failure}, err
}

// call keeps a panic over one tenant's pod from stopping the prices of all.
func (s service) call(ctx context.Context, request *evaluate.PodUsageRequest) (_ corev1.ResourceList, err error) {
	pod, err := decode(request.GetPod())
	if err != nil {
		return nil, err
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			log.Printf("pod %s/%s: %v\n%s", pod.Namespace, pod.Name, err, debug.Stack())
		}
	}()
	return s.price(ctx, Request{pod, request.GetPodsState()})
}

func decode(message *evaluate.Pod) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := json.Unmarshal(message.GetPodJson(), pod); err != nil {
		return nil, fmt.Errorf("decode a pod of the request: %w", err)
	}
	return pod, nil
}
