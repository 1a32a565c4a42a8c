package review

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/text/quantity"
)

// These limit what the ledger has to work through under its lock. No real pod comes near them.
const (
	maxKeys   = 4096
	maxClaims = 256
	maxText   = 1024
	// maxConstraints is in bytes.
	maxConstraints = 64 << 10
	// maxOthers is how many sorts of pods a gang may have beside the first. They share maxKeys and maxClaims.
	maxOthers = 64
)

// judgeNewPods says how many of some pods would start, and why the rest would wait or be refused. The gang may be nil.
func (r *reviewer) judgeNewPods(namespace string, pod *berth.NewPod, gang *berth.NewGang) (status berth.QueueReviewStatus, err error) {
	sorts := []berth.NewPod{*pod}
	if gang != nil {
		sorts = append(sorts, gang.Others...)
	}
	if err := checkSize(sorts); err != nil {
		return status, err
	}
	objects, pods := make([]ledger.Object, len(sorts)), 0
	for i := range sorts {
		objects[i], err = objectOf(namespace, &sorts[i])
		if err != nil {
			return status, err
		}
		r.place(&objects[i], &sorts[i])
		pods += countOf(&sorts[i])
	}

	var (
		reason  *ledger.Reason
		verdict berth.NewPodsVerdict
		refusal string
	)
	if gang != nil {
		first, others := asOne(objects, sorts)
		r.env.Engine.View(func(tx *engine.Tx) {
			reason = tx.Ledger.Preview(first, others...)
			verdict.Split = gang.MaySplit && len(others) == 0 && tx.Ledger.WouldSplit(reason.Limits)
		})
		reason.Pods = pods
		if reason.Kind == ledger.Unjudged {
			verdict.Starting = int32(pods)
		}
		if reason.Guarantee.Name != "" {
			verdict.Guaranteed = int32(pods)
		}
	}
	if gang == nil || verdict.Split {
		var starting int
		starting, reason = r.judgeOneByOne(objects[0], pods)
		verdict.Starting = int32(starting)
		verdict.Guaranteed = int32(sort.Search(pods, func(n int) bool { return r.preview(objects[0], n+1).Guarantee.Name == "" }))
	}
	answer := previewReason(reason, namespace)
	r.env.Engine.View(func(tx *engine.Tx) { refusal = r.maxWaiting.Refusal(tx, namespace) })
	if reason.Kind != ledger.Unjudged && refusal != "" {
		answer.Reason, answer.Message = string(explain.TooManyWaiting), refusal
	}
	status.Reasons, status.NewPods = []berth.WaitReason{answer}, &verdict
	return status, nil
}

// place adds to a pod's cost where it could run.
func (r *reviewer) place(object *ledger.Object, pod *berth.NewPod) {
	spec := corev1.PodSpec{NodeSelector: pod.NodeSelector, Tolerations: pod.Tolerations}
	if pod.NodeAffinity != nil {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: pod.NodeAffinity}}
	}
	record := price.NewRecord(*object)
	r.nodes.Read(&corev1.Pod{Spec: spec}, record)
	r.env.Engine.View(func(tx *engine.Tx) { object.Cost = r.nodes.PlaceFuturePod(tx, record, object.Cost) })
}

// previewReason leaves out of the message what is being done for a guarantee, since nothing is for pods that do not exist.
func previewReason(reason *ledger.Reason, namespace string) berth.WaitReason {
	answer, plain := waitReason(reason, namespace), *reason
	plain.Guarantee = ledger.QuotaID{}
	answer.Message = waitReason(&plain, namespace).Message
	return answer
}

// preview returns the reason of n equal pods that are released together.
func (r *reviewer) preview(pod ledger.Object, n int) (reason *ledger.Reason) {
	pod.Cost = times(pod.Cost, n)
	r.env.Engine.View(func(tx *engine.Tx) { reason = tx.Ledger.Preview(pod) })
	return reason
}

// judgeOneByOne returns how many of some equal pods would be released, and the reason of the first that would not.
func (r *reviewer) judgeOneByOne(pod ledger.Object, pods int) (starting int, reason *ledger.Reason) {
	preview := func(n int) *ledger.Reason { return r.preview(pod, n) }
	starting = sort.Search(pods, func(n int) bool { return preview(n+1).Kind != ledger.Unjudged })
	if starting == 0 || starting == pods {
		return starting, preview(1)
	}

	// The next pod finds the room of the earlier ones taken. Both previews ask of the same limits, unless a quota has just changed.
	earlier, reason := preview(starting), preview(starting+1)
	if len(earlier.Limits) == len(reason.Limits) {
		for i, taken := range earlier.Limits {
			limit := &reason.Limits[i]
			limit.Ask, limit.Used = limit.Ask.Minus(taken.Ask), limit.Used.Plus(taken.Ask)
		}
	}
	if u := &reason.Unlent; reason.Kind == ledger.NotPreemptible && len(earlier.Limits) == len(reason.Limits) {
		i := slices.IndexFunc(earlier.Limits, func(f ledger.LimitUsage) bool { return f.Quota == reason.Quota && f.Key == reason.Key })
		if i >= 0 {
			u.Ask, u.Free = u.Ask.Minus(earlier.Limits[i].Ask), u.Free.Minus(earlier.Limits[i].Ask)
		}
	}
	if reason.Kind == ledger.NeverFits {
		reason.Kind = ledger.NoRoom // each pod fits on its own
	}
	return starting, reason
}

// asOne returns what stands in the queue for a gang with some sorts of pods: see ledger.Ledger.Preview.
func asOne(objects []ledger.Object, sorts []berth.NewPod) (first ledger.Object, others []ledger.Cost) {
	first = objects[0]
	first.Cost = times(first.Cost, countOf(&sorts[0]))
	for i, other := range objects[1:] {
		others = append(others, times(other.Cost, countOf(&sorts[i+1])))
		first.Priority = min(first.Priority, other.Priority)
		if first.Unknown == "" {
			first.Unknown, first.UnknownKeys = other.Unknown, other.UnknownKeys
		}
		all, own := &first.Cost.Lifetime, other.Cost.Lifetime
		all.Service = all.Service && own.Service
		if all.Lasts != 0 && (own.Lasts == 0 || own.Lasts > all.Lasts) {
			all.Lasts = own.Lasts
		}
	}
	return first, others
}

// times returns the cost of n equal pods. They share each claim that has a name, and each gets its own of any other.
func times(cost ledger.Cost, n int) ledger.Cost {
	claims := cost.Claims
	cost.Claims = nil
	for _, claim := range claims {
		if claim.Name == "" {
			cost.Price = cost.Price.Plus(claim.Price)
		} else {
			cost.Claims = append(cost.Claims, claim)
		}
	}
	slices.SortFunc(cost.Claims, func(a, b ledger.Claim) int { return cmp.Compare(a.Name, b.Name) })
	if cost.Shape != nil {
		cost.Shape = &ledger.Shape{ID: cost.Shape.ID, Kinds: cost.Shape.Kinds, Pods: n}
	}
	cost.Price = cost.Price.Times(n)
	return cost
}

func countOf(pod *berth.NewPod) int { return max(int(pod.Count), 1) }

func checkSize(sorts []berth.NewPod) error {
	var keys, claims, pods int
	for i, pod := range sorts {
		keys, claims, pods = keys+len(pod.Requests)+len(pod.Unstated), claims+len(pod.Claims), pods+countOf(&sorts[i])
		for _, claim := range pod.Claims {
			keys += len(claim.Requests)
		}
		if constraints := (corev1.PodSpec{NodeSelector: pod.NodeSelector, Tolerations: pod.Tolerations}); constraints.Size()+pod.NodeAffinity.Size() > maxConstraints {
			return fmt.Errorf("its nodeSelector, nodeAffinity and tolerations may take at most %d bytes", maxConstraints)
		}
	}
	switch {
	case keys > maxKeys || claims > maxClaims:
		return fmt.Errorf("it may have at most %d keys and %d claims", maxKeys, maxClaims)
	case len(sorts) > 1+maxOthers || pods > math.MaxInt32:
		return fmt.Errorf("its gang may have at most %d other sorts of pods, and %d pods in all", maxOthers, math.MaxInt32)
	}
	return nil
}

func objectOf(namespace string, pod *berth.NewPod) (object ledger.Object, err error) {
	filter := strings.Join(pod.UnpricedKeys, " ")
	if len(pod.PriorityClassName) > maxText || len(filter) > maxClaims*maxText || len(strings.Fields(filter)) > maxClaims {
		return object, errors.New("its priorityClassName or its unpricedKeys are too long")
	}

	object = ledger.Object{
		ID: ledger.ID{Resource: charge.Pods, Namespace: namespace}, Waiting: true, Priority: pod.Priority,
		Unknown: pod.Unpriced, UnknownKeys: ledger.KeyFilter(filter),
	}
	object.Cost.Lifetime = ledger.Lifetime{Service: pod.Service, Lasts: min(max(pod.LastsSeconds, 0), math.MaxInt32)}
	object.Cost.Scope = ledger.Scope{
		Pod: true, PriorityClass: pod.PriorityClassName, Preemptible: pod.Preemptible,
		Terminating:            slices.Contains(pod.Scopes, corev1.ResourceQuotaScopeTerminating),
		BestEffort:             slices.Contains(pod.Scopes, corev1.ResourceQuotaScopeBestEffort),
		CrossNamespaceAffinity: slices.Contains(pod.Scopes, corev1.ResourceQuotaScopeCrossNamespacePodAffinity),
	}
	for _, key := range pod.Unstated {
		object.Cost.Unstated = append(object.Cost.Unstated, ledger.Key(key))
	}
	if object.Cost.Price, err = priceOf(pod.Requests); err != nil {
		return object, err
	}
	for _, claim := range pod.Claims {
		cost, err := priceOf(claim.Requests)
		if err != nil {
			return object, err
		}
		object.Cost.Claims = append(object.Cost.Claims, ledger.Claim{Name: claim.Name, Price: cost})
	}
	return object, nil
}

func priceOf(requests map[string]string) (ledger.Price, error) {
	amounts := ledger.Amounts{}
	for key, text := range requests {
		parsed, err := quantity.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("the request for %.253q: %w", key, err)
		}
		amounts[ledger.Key(key)] = charge.Amount(parsed)
	}
	return charge.AllAliases(amounts), nil
}
