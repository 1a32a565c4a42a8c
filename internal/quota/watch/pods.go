package watch

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/price"
)

// podPage is how many pods are asked for at a time. Up to three pages are in memory.
const podPage = 1000

// pagedSource has an informer list its objects, where it would have them streamed one by one.
type pagedSource struct{ *cache.ListWatch }

func (pagedSource) IsWatchListSemanticsUnSupported() bool { return true }

// Pods watches every pod, and keeps only its record.
func Pods(ctx context.Context, env Env, synced func()) {
	Informer[*price.Record]{
		Source: pagedSource{&cache.ListWatch{
			ListWithContextFunc:  func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) { return listPods(ctx, env) },
			WatchFuncWithContext: env.Kube.CoreV1().Pods(metav1.NamespaceAll).Watch,
		}},
		Blank:     &corev1.Pod{},
		Transform: Trim(env.Engine.NewRecord),
		Set:       func(tx *engine.Tx, r *price.Record) { tx.Pods.Set(r) },
		Delete:    func(tx *engine.Tx, r *price.Record) { tx.Pods.Delete(r) },
	}.Run(ctx, env.Engine, synced)
}

// listPods returns the records of the present pods. It prices each page while the next is on its way.
func listPods(ctx context.Context, env Env) (runtime.Object, error) {
	records := &internalversion.List{}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := env.Kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
		if err == nil {
			records.ResourceVersion = page.ResourceVersion
		}
		return page, err
	})
	pages.PageSize, pages.PageBufferSize = podPage, 1
	return records, pages.EachListItem(ctx, metav1.ListOptions{}, func(pod runtime.Object) error {
		records.Items = append(records.Items, env.Engine.NewRecord(pod.(*corev1.Pod)))
		return nil
	})
}
