package report

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/replica"
)

func (r *Reporter) syncQueue(ctx context.Context, namespace string) error {
	waiters, gated := r.snapshots.Waiters(namespace)
	queues := r.aaq.AAQJobQueueConfigs(namespace)
	have, err := r.queueCache.AAQJobQueueConfigs(namespace).Get(aaq.JobQueueName)
	if err != nil {
		if !gated {
			return nil
		}
		blank := &aaq.AAQJobQueueConfig{ObjectMeta: metav1.ObjectMeta{Name: aaq.JobQueueName, Labels: map[string]string{aaq.ManagedLabel: "true"}}}
		if have, err = queues.Create(ctx, blank, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	if have, err = r.recordReplicas(ctx, have); err != nil {
		return err
	}
	want := have.DeepCopy()
	want.Status = aaq.AAQJobQueueConfigStatus{Waiting: new(int32(len(waiters)))}
	for _, waiter := range waiters[:min(len(waiters), aaq.MaxListedPods)] {
		want.Status.PodsInJobQueue = append(want.Status.PodsInJobQueue, waiter.Name)
	}
	if equality.Semantic.DeepEqual(want.Status, have.Status) {
		return nil
	}
	_, err = queues.UpdateStatus(ctx, want, metav1.UpdateOptions{})
	return err
}

// recordReplicas writes down, for the next leader, which room a namespace's services hold.
func (r *Reporter) recordReplicas(ctx context.Context, have *aaq.AAQJobQueueConfig) (*aaq.AAQJobQueueConfig, error) {
	record := r.snapshots.Replicas(have.Namespace)
	text := record.Text()
	if text == have.Annotations[replica.RecordAnnotation] {
		return have, nil
	}
	want := have.DeepCopy()
	metav1.SetMetaDataAnnotation(&want.ObjectMeta, replica.RecordAnnotation, text)
	if text == "" {
		delete(want.Annotations, replica.RecordAnnotation)
	}
	return r.aaq.AAQJobQueueConfigs(have.Namespace).Update(ctx, want, metav1.UpdateOptions{})
}
