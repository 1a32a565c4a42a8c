package gate

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
)

// podPage is how many pods are asked for at a time. Up to three pages are in memory.
const podPage = 1000

// pagedSource has an informer list its objects, where it would have them streamed one by one.
type pagedSource struct{ *cache.ListWatch }

func (pagedSource) IsWatchListSemanticsUnSupported() bool { return true }

func (g *Gate) watchPods() cache.Controller {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: pagedSource{&cache.ListWatch{ListWithContextFunc: g.listPods, WatchFuncWithContext: g.options.Kube.CoreV1().Pods(metav1.NamespaceAll).Watch}},
		ObjectType:    &corev1.Pod{},
		Handler:       follow(g, g.setPod, g.removePod),
		Transform:     keepOnly(g.keptOf),
	})
	return informer
}

// listPods returns the records of the present pods, whatever version is asked for. It prices each page
// while the next is on its way.
func (g *Gate) listPods(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	records := &internalversion.List{}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := g.options.Kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
		if err == nil {
			records.ResourceVersion = page.ResourceVersion
		}
		return page, err
	})
	pages.PageSize, pages.PageBufferSize = podPage, 1
	return records, pages.EachListItem(ctx, metav1.ListOptions{}, func(stored runtime.Object) error {
		records.Items = append(records.Items, g.keptOf(stored.(*corev1.Pod)))
		return nil
	})
}

func (g *Gate) keptOf(stored *corev1.Pod) *record {
	r := newPodRecord(stored)
	if g.sidecars.configured.Load() {
		r.whole = newWholePod(stored, r.object.Cost)
	}
	return r
}
