package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
)

const viewResource = "applicationawareappliedclusterresourcequotas"

func (b *bench) views(ctx context.Context) error {
	in := spread{"all", b.Viewers}
	b.say("making %d namespaces, and waiting for their views", in.count)
	if err := b.withClusterQuota(ctx, in, b.Rounds); err != nil {
		return err
	}
	before, err := b.settledWrites(ctx)
	if err != nil {
		return err
	}
	var written []float64
	for round := range b.Rounds {
		_, createErr := b.createPod(ctx, in.namespace(round), fmt.Sprint("pod-", round))
		after, err := b.settledWrites(ctx)
		if err := errors.Join(createErr, err); err != nil {
			return err
		}
		written, before = append(written, after[viewResource]-before[viewResource]), after
	}

	var (
		quota aaq.ApplicationAwareClusterResourceQuota
		views aaq.ApplicationAwareAppliedClusterResourceQuotaList
	)
	if err := errors.Join(b.Client.Get(ctx, client.ObjectKey{Name: in.prefix}, &quota), b.Client.List(ctx, &views)); err != nil {
		return err
	}
	largest := 0.0
	for i := range views.Items {
		largest = max(largest, kibibytes(&views.Items[i]))
	}
	return b.print(fmt.Sprintf("One cluster quota over %d namespaces", in.count),
		fmt.Sprintf("views\t%d", len(views.Items)),
		fmt.Sprintf("size of the quota\t%.1f KiB", kibibytes(&quota)),
		fmt.Sprintf("size of the largest view\t%.1f KiB", largest),
		fmt.Sprintf("views written for one pod, median of %d\t%.0f", b.Rounds, median(written)))
}

// kibibytes returns the size of a custom resource in etcd.
func kibibytes(object client.Object) float64 {
	stored, _ := json.Marshal(object) // it was read from JSON
	return float64(len(stored)) / 1024
}
