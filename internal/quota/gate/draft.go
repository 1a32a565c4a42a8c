package gate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/sidecar"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// admittedFor is how long an answer that admission got is kept for the watch.
const admittedFor = 5 * time.Minute

// A draft is a pod in an admission request.
type draft struct {
	pod
	stored *corev1.Pod
}

// newDraft prices a pod as an ordinary one. One that has a gate holds nothing.
func newDraft(data []byte, resized bool) (*draft, error) {
	stored := &corev1.Pod{}
	if err := Decode(data, stored); err != nil {
		return nil, err
	}
	d := &draft{pod{record: newPodRecord(stored)}, stored}
	d.overdue = !d.deadline.IsZero() && time.Now().After(d.deadline)
	if len(stored.Spec.SchedulingGates) > 0 {
		d.object.Cost = ledger.Cost{}
	} else if resized {
		d.object.Cost = charge.ResizedPod(stored)
	}
	return d, nil
}

// draftCost returns what a pod would hold if it were stored.
func (g *Gate) draftCost(ctx context.Context, d *draft) (cost ledger.Cost, err error) {
	var asMachine, bySidecars bool
	if err := g.await(ctx, func() bool {
		priced := d.charged() && g.ledger.Limited(d.Namespace)
		asMachine, bySidecars = priced && d.launcher != nil && g.settings.VMMode != aaq.IgnoreVmiCalculator, priced && g.settings.Sidecars > 0
		var old *basket
		if p := g.pod(d.object.ID); p != nil && p.object.Version.UID == d.object.Version.UID {
			old = p.basket
		}
		d.basket = g.newBasket(&d.pod, old, true)
		return g.namespaces[d.Namespace] != nil
	}); err != nil {
		return cost, fmt.Errorf("namespace %s has not been seen yet; try again: %w", d.Namespace, err)
	}
	var (
		bill  *vm.Bill
		quote sidecar.Quote
	)
	if asMachine {
		bill, err = g.draftBill(ctx, d)
	}
	if bySidecars && err == nil {
		quote, err = g.draftQuote(ctx, d)
	}
	if err != nil {
		return cost, fmt.Errorf("the pod cannot be priced: %w", err)
	}
	return d.cost(bill, quote), nil
}

func (g *Gate) draftBill(ctx context.Context, d *draft) (bill *vm.Bill, err error) {
	d.launch = &launch{machine: d.machine()}
	if d.launch.stored, err = g.storedRevision(ctx, d.launch.machine); err != nil || d.launch.stored == 0 {
		return nil, err
	}
	if g.await(ctx, func() bool {
		instance := g.instance(d.launch.machine)
		if !d.launch.current(instance) {
			return false
		}
		if instance.Problem != "" {
			err = errors.New(instance.Problem)
		}
		others := maps.Clone(g.launchers[d.launch.machine])
		if old := others[d.Name]; old != nil {
			d.launch.built = old.launch.built
			delete(others, d.Name)
		}
		bill = g.bills(instance, slices.AppendSeq([]*pod{&d.pod}, maps.Values(others)))[0]
		return true
	}) != nil {
		return nil, errors.New(staleInstance)
	}
	return bill, err
}

func (g *Gate) draftQuote(ctx context.Context, d *draft) (sidecar.Quote, error) {
	d.whole = newWholePod(d.stored, d.object.Cost)
	var (
		asked    question
		state    [][]byte
		outage   string
		complete bool
	)
	if g.update(func() { _, complete = g.namespaceState(d.Namespace, d.Name) }); !complete {
		if err := g.fetchWhole(ctx, d.Namespace); err != nil {
			return sidecar.Quote{}, fmt.Errorf("list the pods for the sidecar evaluators: %w", err)
		}
	}
	if g.await(ctx, func() bool {
		asked, outage = g.questionOf(&d.pod), g.sidecars.outage
		state, complete = g.namespaceState(d.Namespace, d.Name)
		return outage != notFoundYet && (complete || outage != "")
	}) != nil {
		outage = "the sidecar evaluators are not ready yet"
	}
	if outage != "" {
		return sidecar.Quote{}, errors.New(outage)
	}
	quote, err := asked.panel.Quote(ctx, d.whole.json, append(state, d.whole.json))
	if err == nil {
		g.sidecars.admitted.Set(asked, quote, admittedFor)
	}
	return quote, err
}
