package rollout

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/connection"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/install/readiness"
)

// AwaitLeader waits until a replica leads, has counted everything and answers the API server.
func AwaitLeader(ctx context.Context, c *connection.Conn) error {
	return c.Await(ctx, func(ctx context.Context) error {
		if err := readiness.Leader(ctx, c.Client); err != nil {
			return errors.Join(err, deleteUnreachableReplicas(ctx, c))
		}
		return nil
	})
}

// deleteUnreachableReplicas has the Deployment replace the replicas whose Node does not report, which
// Kubernetes would do only after five minutes. One that still runs does no harm, since only one can lead.
func deleteUnreachableReplicas(ctx context.Context, c *connection.Conn) error {
	pods, err := lookup.RunningPods(ctx, c.Client, install.Namespace, install.ControllerLabels)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil {
			continue
		}
		var node corev1.Node
		if err := c.Client.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, &node); client.IgnoreNotFound(err) != nil {
			return err
		}
		if _, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady); ready == nil || ready.Status != corev1.ConditionUnknown {
			continue
		}
		if err := c.Client.Delete(ctx, &pod); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete the pod %s: %w", pod.Name, err)
		}
		c.Say("deleted the replica %s, since its Node %s does not report", pod.Name, node.Name)
	}
	return nil
}
