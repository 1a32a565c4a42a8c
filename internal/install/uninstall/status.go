package uninstall

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
)

// markUninstalled keeps a status from saying that a quota holds.
func (c uninstaller) markUninstalled(ctx context.Context) (err error) {
	const message = "Berth is not installed, so no pod waits, and the use shown is that of the time when it was removed."
	var (
		quotas        aaq.ApplicationAwareResourceQuotaList
		clusterQuotas aaq.ApplicationAwareClusterResourceQuotaList
		views         aaq.ApplicationAwareAppliedClusterResourceQuotaList
		queues        aaq.AAQJobQueueConfigList
		settings      aaq.AAQList
	)
	for _, list := range []client.ObjectList{&quotas, &clusterQuotas, &views, &queues, &settings} {
		if err := c.Client.List(ctx, list); err != nil && !install.Absent(err) {
			return err
		}
	}
	mark := func(overview *aaq.QuotaOverview) bool {
		overview.Waiting = new(int32(0))
		meta.RemoveStatusCondition(&overview.Conditions, aaq.ConditionGuaranteed)
		return meta.SetStatusCondition(&overview.Conditions, metav1.Condition{
			Type: aaq.ConditionEnforced, Status: metav1.ConditionFalse, Reason: aaq.ReasonUninstalled, Message: message,
		})
	}
	writeStatus := func(object client.Object) {
		err = errors.Join(err, client.IgnoreNotFound(c.Client.Status().Update(ctx, object)))
	}
	for _, quota := range quotas.Items {
		if mark(&quota.Status.QuotaOverview) {
			writeStatus(&quota)
		}
	}
	for _, quota := range clusterQuotas.Items {
		if mark(&quota.Status.QuotaOverview) {
			writeStatus(&quota)
		}
	}
	for _, view := range views.Items {
		if mark(&view.Status.QuotaOverview) {
			err = errors.Join(err, client.IgnoreNotFound(c.Client.Update(ctx, &view)))
		}
	}
	for _, queue := range queues.Items {
		if len(queue.Status.PodsInJobQueue) > 0 {
			queue.Status = aaq.AAQJobQueueConfigStatus{Waiting: new(int32(0))}
			writeStatus(&queue)
		}
	}
	for _, object := range settings.Items {
		object.Status = aaq.AAQStatus{Phase: aaq.PhaseDeleted}
		writeStatus(&object)
	}
	return err
}
