package review

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// maxHolders is how many workloads the list of a quota's holders names. Under a quota of many keys, pageSize lowers it.
const maxHolders = 1000

var errNoSuchQuota = errors.New("no such quota applies")

// listHolders says who holds the room of a quota.
func (r *reviewer) listHolders(ctx context.Context, asker caller, quota berth.QuotaReference) (*berth.WorkloadUsages, error) {
	id := ledger.QuotaID{Namespace: asker.namespace, Name: quota.Name}
	if quota.Cluster {
		id.Namespace = ""
	}
	visible, err := r.visibleUnder(ctx, asker, id)
	if err != nil {
		return nil, err
	}
	// A tenant gets the same answer for another team's cluster quota as for one that does not exist.
	missing := fmt.Errorf("%.300s: %w in namespace %s", explain.QuotaName(id), errNoSuchQuota, asker.namespace)
	if visible != metav1.NamespaceAll && !r.snapshots.Applies(id, asker.namespace) {
		return nil, missing
	}
	holders := r.snapshots.Holders(id)
	if holders == nil {
		return nil, missing
	}
	sums := newUsages(holders.Hard, visible)
	sums.addHolders(holders)
	return new(sums.largest(min(maxHolders, pageSize/max(len(holders.Hard), 1)))), nil
}
