package uninstall

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
)

func (c uninstaller) releaseAfter(pause time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
			return c.releaseAll(ctx)
		}
	}
}

// releaseAll ends with a pass that finds no pod to release.
func (c uninstaller) releaseAll(ctx context.Context) error {
	var released atomic.Int64
	ungate := client.RawPatch(types.StrategicMergePatchType,
		fmt.Appendf(nil, `{"spec":{"schedulingGates":[{"name":%q,"$patch":"delete"}]}}`, aaq.SchedulingGate))
	pods := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.Kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	})
	err := c.Await(ctx, func(ctx context.Context) (again error) {
		var patches errgroup.Group
		patches.SetLimit(16)
		listErr := pods.EachListItem(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName="}, func(object runtime.Object) error {
			if pod := object.(*corev1.Pod); charge.HasGate(pod.Spec.SchedulingGates) {
				again = errors.New("pods are still being gated")
				patches.Go(func() error {
					if err := c.Client.Patch(ctx, pod, ungate); err != nil {
						return client.IgnoreNotFound(fmt.Errorf("release pod %s/%s: %w", pod.Namespace, pod.Name, err))
					}
					released.Add(1)
					return nil
				})
			}
			return nil
		})
		if err := errors.Join(listErr, patches.Wait()); err != nil {
			return err
		}
		return again
	})
	c.Say("      released: %d", released.Load())
	return err
}
