package review

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/text/quantity"
)

// These limit what the ledger has to work through under its lock. No real pod comes near them.
const (
	maxKeys   = 4096
	maxClaims = 256
	maxText   = 1024
)

// judgeNewPod says why a pod would wait or be refused, if it would.
func (r *reviewer) judgeNewPod(namespace string, pod *berth.NewPod) (status berth.QueueReviewStatus, err error) {
	object, err := objectOf(namespace, pod)
	if err != nil {
		return status, err
	}
	var (
		reason  *ledger.Reason
		refusal string
	)
	r.env.Engine.View(func(tx *engine.Tx) { reason, refusal = tx.Ledger.Preview(object), r.maxWaiting.Refusal(tx, namespace) })
	answer := waitReason(reason, namespace)
	if reason.Kind != ledger.Unjudged && refusal != "" {
		answer.Reason, answer.Message = string(explain.TooManyWaiting), refusal
	}
	status.Reasons = []berth.WaitReason{answer}
	return status, nil
}

func objectOf(namespace string, pod *berth.NewPod) (object ledger.Object, err error) {
	keys := len(pod.Requests) + len(pod.Unstated)
	for _, claim := range pod.Claims {
		keys += len(claim.Requests)
	}
	filter := strings.Join(pod.UnpricedKeys, " ")
	switch {
	case keys > maxKeys || len(pod.Claims) > maxClaims:
		return object, fmt.Errorf("it may have at most %d keys and %d claims", maxKeys, maxClaims)
	case len(pod.PriorityClassName) > maxText || len(filter) > maxClaims*maxText || len(strings.Fields(filter)) > maxClaims:
		return object, errors.New("its priorityClassName or its unpricedKeys are too long")
	}

	object = ledger.Object{
		ID: ledger.ID{Resource: charge.Pods, Namespace: namespace}, Waiting: true, Priority: pod.Priority,
		Unknown: pod.Unpriced, UnknownKeys: ledger.KeyFilter(filter),
	}
	object.Cost.Scope = ledger.Scope{
		Pod: true, PriorityClass: pod.PriorityClassName,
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
		price, err := priceOf(claim.Requests)
		if err != nil {
			return object, err
		}
		object.Cost.Claims = append(object.Cost.Claims, ledger.Claim{Name: claim.Name, Price: price})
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
	// A quota may limit any of the keys that mean the same.
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		bare, request := ledger.Key(name), ledger.Key(corev1.DefaultResourceRequestsPrefix+name)
		amounts.Raise(bare, amounts[request])
		amounts.Raise(request, amounts[bare])
	}
	return charge.AllSpellings(ledger.NewPrice(amounts)), nil
}
