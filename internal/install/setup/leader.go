package setup

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/install"
)

// AwaitLeader waits until a replica leads, has counted everything and answers the API server.
func (c *Cluster) AwaitLeader(ctx context.Context) error {
	return c.await(ctx, func(ctx context.Context) error {
		if err := c.probeLeader(ctx); err != nil {
			return errors.Join(err, c.deleteUnreachableReplicas(ctx))
		}
		return nil
	})
}

// deleteUnreachableReplicas has the Deployment replace the replicas whose Node does not report, which
// Kubernetes would do only after five minutes. One that still runs does no harm, since only one can lead.
func (c *Cluster) deleteUnreachableReplicas(ctx context.Context) error {
	pods, err := c.running(ctx, install.Namespace, install.ControllerLabels)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil {
			continue
		}
		var node corev1.Node
		if err := c.client.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, &node); client.IgnoreNotFound(err) != nil {
			return err
		}
		if _, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady); ready == nil || ready.Status != corev1.ConditionUnknown {
			continue
		}
		if err := c.client.Delete(ctx, &pod); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete the pod %s: %w", pod.Name, err)
		}
		c.say("deleted the replica %s, since its Node %s does not report", pod.Name, node.Name)
	}
	return nil
}
