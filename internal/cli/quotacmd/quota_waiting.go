package quotacmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// waitingPods counts the queued pods by what they wait for. A quota's status has only their total.
type waitingPods struct {
	// unreadable is set if the caller may not read the queue, or the leader does not answer.
	unreadable bool
	byQuota    map[ledger.QuotaID]*waitingUnderQuota
}

type waitingUnderQuota struct {
	// asking counts the pods that ask anything of the quota, and short those of them that one of its limits has no room for.
	asking, short int
	// shortOfKey counts a pod under each limit that has no room for it.
	shortOfKey map[string]int
}

// readWaiting reads the queue only if a quota's status says that pods wait.
func readWaiting(ctx context.Context, cluster *inspect.Cluster, namespace string, quotas []inspect.Quota) (waitingPods, error) {
	if !slices.ContainsFunc(quotas, func(quota inspect.Quota) bool { return quota.Waiting > 0 }) {
		return waitingPods{}, nil
	}
	queue, err := cluster.Queue(ctx, namespace)
	if apierrors.IsForbidden(err) || err == nil && queue.Warning != "" {
		return waitingPods{unreadable: true}, nil
	}
	return countWaiting(queue.Items), err
}

func countWaiting(queue []inspect.Pod) waitingPods {
	waiting := waitingPods{byQuota: map[ledger.QuotaID]*waitingUnderQuota{}}
	for _, pod := range queue {
		isShort := map[ledger.QuotaID]bool{}
		for _, ask := range pod.Asks {
			id := ledger.QuotaID{Namespace: pod.Namespace, Name: ask.Quota}
			if ask.Cluster {
				id.Namespace = ""
			}
			if waiting.byQuota[id] == nil {
				waiting.byQuota[id] = &waitingUnderQuota{shortOfKey: map[string]int{}}
			}
			isShort[id] = isShort[id] || !ask.Fits
			if !ask.Fits {
				waiting.byQuota[id].shortOfKey[ask.Resource]++
			}
		}
		for id, short := range isShort {
			waiting.byQuota[id].asking++
			if short {
				waiting.byQuota[id].short++
			}
		}
	}
	return waiting
}

func (w waitingPods) under(quota inspect.Quota) *waitingUnderQuota {
	return cmp.Or(w.byQuota[ledger.QuotaID{Namespace: quota.Namespace, Name: quota.Name}], &waitingUnderQuota{})
}

// shortOf returns the cell that says how many pods a limit has no room for.
func (w waitingPods) shortOf(quota inspect.Quota, key string) string {
	pods := w.under(quota).shortOfKey[key]
	switch {
	case w.unreadable && quota.Waiting > 0:
		return "?"
	case pods == 0:
		return display.None
	}
	return fmt.Sprint(pods)
}

// otherPods wait under a quota, and are not known to be short of any of its limits.
type otherPods struct {
	label string
	pods  int
}

// others accounts for the rest of the pods that a quota's status counts as waiting.
func (w waitingPods) others(quota inspect.Quota, namespace string) []otherPods {
	total, seen := int(quota.Waiting), w.under(quota)
	others := []otherPods{{"(other reasons)", total - seen.short}}
	switch {
	case w.unreadable:
		others = []otherPods{{"(all reasons)", total}}
	case quota.Cluster && namespace != "":
		others = []otherPods{{"(other reasons)", seen.asking - seen.short}, {"(other namespaces)", total - seen.asking}}
	}
	// The status may be behind the queue, and count fewer.
	return slices.DeleteFunc(others, func(o otherPods) bool { return o.pods <= 0 })
}
