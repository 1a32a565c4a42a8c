package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// Holders asks the leader who holds the room of a quota that was seen from a namespace.
func (c *Cluster) Holders(ctx context.Context, namespace string, quota Quota) (*berth.WorkloadUsages, error) {
	question := berth.QueueReviewSpec{Holders: &berth.QuotaReference{Name: quota.Name, Cluster: quota.Cluster}}
	status, err := c.review(ctx, cmp.Or(quota.Namespace, namespace, allNamespacesHome), question)
	switch {
	case ctx.Err() != nil || apierrors.IsBadRequest(err):
		return nil, cmp.Or(context.Cause(ctx), err)
	case err != nil:
		return nil, fmt.Errorf("cannot list the holders of quota %s. %s", quota.Name, whyNoAnswer(err))
	case status.Holders == nil:
		return nil, errors.New("cannot list holders, because Berth's leader is older than this program")
	}
	return status.Holders, nil
}
