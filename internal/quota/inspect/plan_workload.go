package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// Planned says what would become of the pods of a workload that does not exist.
type Planned struct {
	// Pods is how many it makes at once, and Starting how many of those would not wait for quota.
	Pods     int `json:"pods"`
	Starting int `json:"starting"`
	// Guaranteed is how many would be within a guarantee, whether or not they would wait.
	Guaranteed int `json:"guaranteed,omitempty"`
	// Gang is set if they are judged as a gang. GangName is set if that has a name, which several objects may share.
	Gang     bool   `json:"gang,omitempty"`
	GangName string `json:"gangName,omitempty"`
	// Split is set for a sweep that is too large to be a gang, and would run pod by pod.
	Split bool `json:"split,omitempty"`
}

// workloadsOf groups the plans whose pods are in one gang. Any other plan is a workload of its own.
func workloadsOf(plans []*pricedPlan) (workloads [][]*pricedPlan) {
	type gangKey struct{ namespace, name string }
	indexes := map[gangKey]int{}
	for _, p := range plans {
		key := gangKey{p.pod.Namespace, p.gangName}
		if i, known := indexes[key]; known && p.gangName != "" {
			workloads[i] = append(workloads[i], p)
			continue
		}
		indexes[key] = len(workloads)
		workloads = append(workloads, []*pricedPlan{p})
	}
	return workloads
}

// judgeWorkload asks the leader whether a workload that does not exist would wait. The answer has only a verdict, and no name.
func (c *Cluster) judgeWorkload(ctx context.Context, members []*pricedPlan) (Pod, error) {
	first := members[0]
	planned := Planned{GangName: first.gangName}
	gangSize := 0
	for _, p := range members {
		planned.Pods, gangSize = planned.Pods+p.pods, max(gangSize, p.gangSize)
	}
	planned.Gang = gangSize > 0
	verdict := func(reason ledger.Kind, message string) Pod {
		if reason == NotWaiting {
			planned.Starting = planned.Pods
		}
		return Pod{Reason: reason, Message: message, Planned: &planned}
	}
	switch {
	case first.unenforced != "":
		return verdict(NotWaiting, first.unenforced), nil
	case first.mistake != "":
		return verdict(ledger.Paused, first.mistake), nil
	case planned.Pods < gangSize:
		return verdict(ledger.Incomplete, fmt.Sprintf("the input has only %d of the %d pods that the gang needs", planned.Pods, gangSize)), nil
	}

	answer, err := c.askAboutWorkload(ctx, members, gangSize, func(p *pricedPlan) berth.NewPod { return p.question(p.unknown) })
	hidden := slices.IndexFunc(members, func(p *pricedPlan) bool { return p.withheld.Why != "" })
	if err == nil && answer.Planned.Starting > 0 && hidden >= 0 {
		// It fits as far as its price is known. Whether the rest matters depends on the keys of its quotas.
		var worst Pod
		worst, err = c.askAboutWorkload(ctx, members, gangSize, func(p *pricedPlan) berth.NewPod { return p.question(p.withheld) })
		if worst.Reason == ledger.Unpriced {
			answer.Reason, answer.Message, answer.Planned.Starting = Undecided, members[hidden].withheld.Why, 0
		}
	}
	switch {
	case ctx.Err() != nil || apierrors.IsBadRequest(err):
		return Pod{}, cmp.Or(context.Cause(ctx), err)
	case err != nil:
		return verdict(Undecided, whyNoAnswer(err)), nil
	case answer.Reason == ledger.Unjudged && answer.Planned.Pods > 1 && !answer.Planned.Gang:
		answer.Reason, answer.Message = NotWaiting, "they fit their quotas"
	case answer.Reason == ledger.Unjudged:
		answer.Reason, answer.Message = NotWaiting, "it fits its quotas"
	}
	return answer, nil
}

// askAboutWorkload returns the reason Unjudged if nothing would hold back any of its pods. The size is zero unless it is a gang.
func (c *Cluster) askAboutWorkload(ctx context.Context, members []*pricedPlan, gangSize int, question func(*pricedPlan) berth.NewPod) (Pod, error) {
	first := members[0]
	all := sortsOfPods(members, math.MaxInt32, question)
	if gangSize == 0 {
		return c.askAboutNewPods(ctx, first.pod.Namespace, all, nil)
	}
	needed := sortsOfPods(members, gangSize, question)
	answer, err := c.askAboutNewPods(ctx, first.pod.Namespace, needed, &berth.NewGang{MaySplit: first.maySplit})
	if err == nil && answer.Reason == ledger.Unjudged && len(all) == 1 && int(all[0].Count) > gangSize {
		// The gang starts, and the pods that it does not need follow one by one.
		answer, err = c.askAboutNewPods(ctx, first.pod.Namespace, all, nil)
	}
	if err == nil {
		answer.Planned.GangName = first.gangName
	}
	return answer, err
}

// sortsOfPods returns a question for each sort among the first so many pods of some plans, with their number.
func sortsOfPods(members []*pricedPlan, most int, question func(*pricedPlan) berth.NewPod) (sorts []berth.NewPod) {
	var counts []int32
	for _, p := range members {
		pods := min(p.pods, most)
		if pods == 0 {
			break
		}
		most -= pods
		asked := question(p)
		i := slices.IndexFunc(sorts, func(other berth.NewPod) bool { return reflect.DeepEqual(other, asked) })
		if i < 0 {
			i, sorts, counts = len(sorts), append(sorts, asked), append(counts, 0)
		}
		counts[i] += int32(pods)
	}
	for i := range sorts {
		sorts[i].Count = counts[i]
	}
	return sorts
}

var errOlderLeader = errors.New("it is older than this program, and judges only single pods")

// askAboutNewPods takes several sorts of pods only with a gang, which may otherwise be nil.
func (c *Cluster) askAboutNewPods(ctx context.Context, namespace string, sorts []berth.NewPod, gang *berth.NewGang) (answer Pod, _ error) {
	answer.Planned = &Planned{}
	for _, sort := range sorts {
		answer.Planned.Pods += int(sort.Count)
	}
	if gang != nil {
		gang.Others = sorts[1:]
	}
	status, err := c.review(ctx, namespace, berth.QueueReviewSpec{NewPod: &sorts[0], NewGang: gang})
	switch {
	case err != nil:
		return answer, err
	case len(status.Reasons) == 0 || status.NewPods == nil && answer.Planned.Pods > 1:
		return answer, errOlderLeader
	}
	answer.setReason(status.Reasons[0])
	if verdict := status.NewPods; verdict != nil {
		answer.Planned.Starting, answer.Planned.Guaranteed, answer.Planned.Split = int(verdict.Starting), int(verdict.Guaranteed), verdict.Split
	} else if answer.Reason == ledger.Unjudged {
		answer.Planned.Starting = 1
	}
	answer.Planned.Gang = gang != nil && !answer.Planned.Split
	return answer, nil
}
