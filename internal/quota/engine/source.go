package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
)

// ErrTryAgain marks an error that passes by itself within moments, as when a watch is behind.
var ErrTryAgain = errors.New("try again")

// A PriceSource prices pods by something else than their ordinary resources. Its constructor calls AddSource. It keeps
// its own state, which it changes in its watches and Handlers, and forgets a pod in Handlers.PodDeleted. When that state
// changes the price of a pod, it calls Pods.Reprice.
type PriceSource interface {
	// Read keeps in a new record, with price.AddDetail, what the source will need of a pod. It runs without the lock.
	Read(pod *corev1.Pod, r *price.Record)
	// MayRaisePrice reports whether a change to a pod can raise its price while its ordinary price stays the same. It runs
	// without the lock.
	MayRaisePrice(r *price.Record) bool
	// Applies reports whether the source may have a part in a pod's price. Such a pod is always created with the gate.
	Applies(tx *Tx, r *price.Record) bool

	// Refresh works out the source's part for each of some pods. It returns the pods whose price must now go to the
	// ledger: the given ones, and any others whose part has changed with theirs.
	Refresh(tx *Tx, pods []*price.Pod) []*price.Pod
	// Part returns what Refresh has worked out for a pod.
	Part(tx *Tx, p *price.Pod) price.Part
	// AddToReceipt records what the next leader could not work out by itself.
	AddToReceipt(tx *Tx, p *price.Pod, receipt *contract.Receipt)

	// PriceDraft returns the source's part for a pod in an admission request.
	PriceDraft(ctx context.Context, d *price.Draft) (price.Part, error)
}

// NewRecord returns all that the engine and its sources keep of a pod. It needs no lock.
func (e *Engine) NewRecord(pod *corev1.Pod) *price.Record {
	return e.addDetails(pod, price.NewPodRecord(pod))
}

// NewDraft is NewRecord for a pod in an admission request.
func (e *Engine) NewDraft(pod *corev1.Pod) *price.Draft {
	r := price.NewPodRecord(pod)
	r.InAdmission = true
	return &price.Draft{Pod: price.NewPod(e.addDetails(pod, r)), Full: pod}
}

func (e *Engine) addDetails(pod *corev1.Pod, r *price.Record) *price.Record {
	for _, read := range e.readers {
		read(pod, r)
	}
	return r
}

// MayRaisePrice reports whether any source's MayRaisePrice does.
func (e *Engine) MayRaisePrice(r *price.Record) bool {
	return slices.ContainsFunc(e.sources, func(source PriceSource) bool { return source.MayRaisePrice(r) })
}

// PriceDraft returns what a pod in an admission request would hold if it were stored.
func (e *Engine) PriceDraft(ctx context.Context, d *price.Draft) (ledger.Cost, error) {
	err := e.Await(ctx, func(tx *Tx) bool {
		d.Limited = d.Charged() && tx.Ledger.Limited(d.Namespace)
		return tx.Quotas.Namespace(d.Namespace) != nil
	})
	if err != nil {
		return ledger.Cost{}, fmt.Errorf("namespace %s has not been seen yet; %w: %w", d.Namespace, ErrTryAgain, err)
	}
	var sum price.Part
	for _, source := range e.sources {
		part, err := source.PriceDraft(ctx, d)
		if err != nil {
			return ledger.Cost{}, fmt.Errorf("the pod cannot be priced: %w", err)
		}
		if sum = sum.Plus(part); sum.Free {
			break
		}
	}
	return d.Priced(sum).Cost, nil
}
