package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

const (
	// runTime is how long a pod of a replay runs, unless it has stayLabel.
	runTime     = 500 * time.Millisecond
	stayLabel   = "stays"
	replayLabel = "replay"
	// everyone is the cluster quota.
	everyone = "everyone"
)

// A size is thousandths of a CPU, mebibytes and GPUs.
type size [3]int64

func (s size) list(prefix corev1.ResourceName) corev1.ResourceList {
	return corev1.ResourceList{
		prefix + "cpu":            *resource.NewMilliQuantity(s[0], resource.DecimalSI),
		prefix + "memory":         *resource.NewQuantity(s[1]<<20, resource.BinarySI),
		prefix + "nvidia.com/gpu": *resource.NewQuantity(s[2], resource.DecimalSI),
	}
}

func sizeOf(list corev1.ResourceList, prefix corev1.ResourceName) size {
	return size{list.Name(prefix+"cpu", "").MilliValue(), list.Name(prefix+"memory", "").Value() >> 20, list.Name(prefix+"nvidia.com/gpu", "").Value()}
}

type job struct {
	team string
	size size
}

// A replay runs jobs as pods, and recounts them along the pod watch with no code of Berth's.
type replay struct {
	w       *world
	limits  map[string]size
	workers sync.WaitGroup
	named   int

	mu sync.Mutex
	// holding has the pods past the gate, and started the names of all that have been.
	holding map[types.UID]*corev1.Pod
	started sets.Set[string]
	// evicted has the pods past the gate that something else has deleted.
	evicted sets.Set[types.UID]
	// fullest has the largest share of a limit that each quota has reached.
	fullest map[string]float64
	lists   int
}

func (w *world) newReplay(ctx context.Context, jobs []job, teamLimit, sharedLimit size) *replay {
	r := &replay{w: w, limits: map[string]size{everyone: sharedLimit}, started: sets.New[string](), evicted: sets.New[types.UID](), fullest: map[string]float64{}}
	shared := &aaq.ApplicationAwareClusterResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: everyone}}
	shared.Spec.Quota.Hard, shared.Spec.Selector.LabelSelector = sharedLimit.list("requests."), &metav1.LabelSelector{MatchLabels: map[string]string{replayLabel: ""}}
	w.Must(w.Client.Create(ctx, shared))
	for _, j := range jobs {
		if _, known := r.limits[j.team]; !known {
			r.limits[j.team] = teamLimit
			quota := &aaq.ApplicationAwareResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: j.team, Name: "team"}}
			quota.Spec.Hard = teamLimit.list("requests.")
			w.Must(w.CreateNamespace(ctx, j.team, map[string]string{aaq.GatingLabel: "", replayLabel: ""}))
			w.Must(w.Client.Create(ctx, quota))
		}
	}
	r.workers.Go(func() { wait.UntilWithContext(ctx, r.follow, 100*time.Millisecond) })
	return r
}

// persist repeats a request, as a controller would, until it has worked.
func persist(ctx context.Context, request func() error) {
	_ = wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(context.Context) (bool, error) { return request() == nil, nil })
}

func (r *replay) newPod(j job) *corev1.Pod {
	r.named++
	pod := sandbox.NewPod(j.team, fmt.Sprintf("pod-%05d", r.named), j.size.list(""))
	pod.Labels, pod.Spec.SchedulerName, pod.Spec.Containers[0].Resources.Limits = map[string]string{replayLabel: ""}, "none", j.size.list("")
	return pod
}

// submit paces the jobs, so that some are still being created when a fault comes.
func (r *replay) submit(ctx context.Context, jobs []job) {
	for i, j := range jobs {
		pod := r.newPod(j)
		r.workers.Go(func() {
			time.Sleep(time.Duration(i) * runTime / 25)
			persist(ctx, func() error { return client.IgnoreAlreadyExists(r.w.Client.Create(ctx, pod.DeepCopy())) })
		})
	}
}

// follow lists the pods, and watches them for as long as the API server allows.
func (r *replay) follow(ctx context.Context) {
	pods := r.w.Kube.CoreV1().Pods(metav1.NamespaceAll)
	listed, err := pods.List(ctx, metav1.ListOptions{LabelSelector: replayLabel})
	if err != nil {
		return
	}
	r.mu.Lock()
	r.holding, r.lists = map[types.UID]*corev1.Pod{}, r.lists+1
	r.mu.Unlock()
	for i := range listed.Items {
		r.see(ctx, watch.Added, &listed.Items[i])
	}
	changes, err := pods.Watch(ctx, metav1.ListOptions{LabelSelector: replayLabel, ResourceVersion: listed.ResourceVersion})
	if err != nil {
		return
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if pod, ok := change.Object.(*corev1.Pod); ok {
			r.see(ctx, change.Type, pod)
		}
	}
}

// see takes in one stored state. Only pods that it has seen are ever deleted, so a pod too many is still
// there when a broken watch is followed by a list.
func (r *replay) see(ctx context.Context, change watch.EventType, pod *corev1.Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, stays := pod.Labels[stayLabel]
	if stays && pod.DeletionTimestamp != nil && r.holding[pod.UID] != nil {
		r.evicted.Insert(pod.UID)
	}
	// A deletion is two writes, and a fault may come between them. The first sets a deadline that has
	// passed, from which on no quota counts the pod.
	if change == watch.Deleted || ptr.Deref(pod.DeletionGracePeriodSeconds, 1) == 0 || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		delete(r.holding, pod.UID)
		return
	}
	if len(pod.Spec.SchedulingGates) > 0 || r.holding[pod.UID] != nil {
		return
	}
	r.holding[pod.UID] = pod
	r.started.Insert(pod.Name)
	for _, quota := range []string{pod.Namespace, everyone} {
		for i, used := range r.used(quota) {
			r.fullest[quota] = max(r.fullest[quota], float64(used)/float64(r.limits[quota][i]))
		}
	}
	if !stays {
		r.workers.Go(func() {
			time.Sleep(runTime)
			persist(ctx, func() error { return client.IgnoreNotFound(r.w.Client.Delete(ctx, pod.DeepCopy())) })
		})
	}
}

func (r *replay) used(quota string) (sum size) {
	for _, pod := range r.holding {
		for i, amount := range sizeOf(pod.Spec.Containers[0].Resources.Requests, "") {
			if quota == everyone || quota == pod.Namespace {
				sum[i] += amount
			}
		}
	}
	return sum
}

func (r *replay) withinLimits() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for quota, share := range r.fullest {
		if share > 1 {
			return fmt.Errorf("%s has reached %.3f of a limit", quota, share)
		}
	}
	return nil
}

func (r *replay) awaitStarted(n int) {
	r.w.Helper()
	r.w.Eventually(func() error {
		r.w.Must(r.withinLimits())
		r.mu.Lock()
		defer r.mu.Unlock()
		return verify.Equal("pods that have started", min(r.started.Len(), n), n)
	})
}

// checkEnd fills each team's quota with pods that stay, which any room that has leaked would keep from
// starting. Then every status must agree with the recount.
func (r *replay) checkEnd(ctx context.Context) {
	w := r.w
	r.mu.Lock()
	for _, quota := range sets.List(sets.KeySet(r.fullest)) {
		w.Logf("at its fullest, %s reached %.4f of a limit", quota, r.fullest[quota])
	}
	w.Logf("the recount listed %d times", r.lists)
	w.Must(verify.Equal("the load has come near the cluster quota", r.fullest[everyone] > 0.9, true))
	started := r.started.Len()
	r.mu.Unlock()

	left := r.limits[everyone]
	for _, team := range slices.DeleteFunc(sets.List(sets.KeySet(r.limits)), func(name string) bool { return name == everyone }) {
		j := job{team: team}
		for i := range left {
			j.size[i] = min(left[i], r.limits[team][i])
			left[i] -= j.size[i]
		}
		pod := r.newPod(j)
		pod.Labels[stayLabel] = ""
		persist(ctx, func() error { return client.IgnoreAlreadyExists(w.Client.Create(ctx, pod)) })
		started++
	}
	r.awaitStarted(started)

	exact := func(name string, status corev1.ResourceQuotaStatus, overview aaq.QuotaOverview) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		return errors.Join(verify.Equal("use of "+name, sizeOf(status.Used, "requests."), r.used(name)), verify.Equal("waiting for "+name, ptr.Deref(overview.Waiting, -1), 0))
	}
	w.Eventually(func() error {
		var (
			own    aaq.ApplicationAwareResourceQuotaList
			views  aaq.ApplicationAwareAppliedClusterResourceQuotaList
			shared aaq.ApplicationAwareClusterResourceQuota
		)
		errs := []error{w.Client.List(ctx, &own), w.Client.List(ctx, &views), w.Client.Get(ctx, client.ObjectKey{Name: everyone}, &shared)}
		errs = append(errs, verify.Equal("views", len(views.Items), len(r.limits)-1), exact(everyone, shared.Status.Total, shared.Status.QuotaOverview),
			verify.Equal("use of the cluster quota", sizeOf(shared.Status.Total.Used, "requests."), r.limits[everyone]))
		for _, quota := range own.Items {
			errs = append(errs, exact(quota.Namespace, quota.Status.ResourceQuotaStatus, quota.Status.QuotaOverview))
		}
		for _, view := range views.Items {
			errs = append(errs, exact(everyone, view.Status.Total, view.Status.QuotaOverview))
		}
		return errors.Join(errs...)
	})
}
