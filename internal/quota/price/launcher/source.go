package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// Read implements engine.PriceSource. Every record has what this source needs of a launcher.
func (*Source) Read(pod *corev1.Pod, r *price.Record) { readHelper(pod, r) }

// MayRaisePrice implements engine.PriceSource.
func (*Source) MayRaisePrice(r *price.Record) bool { return r.Launcher != nil }

// Applies implements engine.PriceSource.
func (*Source) Applies(_ *engine.Tx, r *price.Record) bool {
	return r.Launcher != nil || isKubeVirtHelper(r) || refsOf(r) != nil
}

// Refresh implements engine.PriceSource. The pods of one instance are priced together.
func (s *Source) Refresh(tx *engine.Tx, pods []*price.Pod) []*price.Pod {
	if !slices.ContainsFunc(pods, func(p *price.Pod) bool { return s.launchers[p] != nil }) {
		return pods
	}
	var all []*price.Pod
	for _, p := range pods {
		switch l := s.launchers[p]; {
		case l == nil:
			all = append(all, p)
		case !slices.Contains(all, p):
			all = append(all, s.refreshInstance(tx, l.instance)...)
		}
	}
	return all
}

func (s *Source) refreshInstance(tx *engine.Tx, id instanceID) []*price.Pod {
	// If several pods end at once, the room of the last is kept for a restart. The order makes that the same one each time.
	pods := slices.SortedFunc(maps.Values(s.byInstance[id]), func(a, b *price.Pod) int {
		return cmp.Or(cmp.Compare(a.Object.Created, b.Object.Created), cmp.Compare(a.Name, b.Name))
	})
	for i, bill := range s.bills(tx, s.objects.instance(id), s.members(pods)) {
		p, l := pods[i], s.launchers[pods[i]]
		l.bill = bill
		if bill != nil && !p.Object.Waiting {
			l.built = bill.Built
		}
		var needsLookup bool
		l.unknown, needsLookup = s.whyUnknown(tx, p, l)
		if needsLookup && !l.queued {
			l.queued = true
			s.Lookups.Add(p)
		}
	}
	return pods
}

func (s *Source) member(p *price.Pod, built *vm.Build) vm.Member {
	return vm.Member{
		Launcher: p.Launcher, Object: p.Object, Overdue: p.Overdue, Built: built,
		MigrationFailed: s.objects.failedMigrations.Has(p.Launcher.Migration),
	}
}

func (s *Source) members(pods []*price.Pod) []vm.Member {
	members := make([]vm.Member, len(pods))
	for i, p := range pods {
		members[i] = s.member(p, s.launchers[p].built)
	}
	return members
}

// bills prices the pods of an instance, which may be nil. Those that count as ordinary pods get nil.
func (s *Source) bills(tx *engine.Tx, instance *vm.Instance, members []vm.Member) []*vm.Bill {
	mode := tx.Settings().VMMode
	if mode == aaq.IgnoreVmiCalculator {
		return make([]*vm.Bill, len(members))
	}
	return vm.Rules{Mode: mode, Platform: s.objects.platform}.Bills(instance, members)
}

// whyUnknown says why a pod cannot be priced yet, and whether asking the API server about its instance would help.
func (s *Source) whyUnknown(tx *engine.Tx, p *price.Pod, l *launcher) (why string, needsLookup bool) {
	instance := s.objects.instance(l.instance)
	switch {
	case tx.Settings().VMMode == aaq.IgnoreVmiCalculator || !p.Charged() || p.Finished || instance == nil && l.orphaned:
		return "", false
	case instance == nil:
		return "its VirtualMachineInstance has not been seen", true
	case instance.Problem != "":
		return instance.Problem, false
	case p.Object.Waiting && p.IsMigrationTarget() && !l.isCurrent(instance):
		return staleInstance, true
	case p.Object.Waiting && hasHotPlugInFlight(tx, l.instance):
		return staleInstance, false
	default:
		return "", false
	}
}

func partOf(bill *vm.Bill) price.Part {
	if bill == nil {
		return price.Part{}
	}
	return price.Part{Instead: &bill.Cost, Urgent: bill.Target}
}

// Part implements engine.PriceSource.
func (s *Source) Part(tx *engine.Tx, p *price.Pod) price.Part {
	l := s.launchers[p]
	if l == nil {
		return price.Part{Free: s.IsFree(tx, p.Record)}
	}
	part := partOf(l.bill)
	part.Unknown, part.Ended = l.unknown, l.orphaned
	return part
}

// AddToReceipt implements engine.PriceSource.
func (s *Source) AddToReceipt(_ *engine.Tx, p *price.Pod, receipt *contract.Receipt) {
	switch l := s.launchers[p]; {
	case l == nil:
	case l.bill != nil:
		receipt.Guest = l.bill.Built
	default:
		receipt.Guest = l.built
	}
}

// PriceDraft implements engine.PriceSource. It waits until the watch has caught up with the pod's instance.
func (s *Source) PriceDraft(ctx context.Context, d *price.Draft) (part price.Part, err error) {
	if d.Launcher == nil {
		s.engine.View(func(tx *engine.Tx) { part.Free = s.IsFree(tx, d.Record) })
		return part, nil
	}
	if !d.Limited || s.engine.Settings().VMMode == aaq.IgnoreVmiCalculator {
		return part, nil
	}
	l := &launcher{instance: instanceOf(d.Record)}
	l.minRevision, err = s.storedRevision(ctx, l.instance)
	if err != nil || l.minRevision == 0 {
		return part, err
	}
	timedOut := s.engine.Await(ctx, func(tx *engine.Tx) bool {
		instance := s.objects.instance(l.instance)
		if !l.isCurrent(instance) {
			return false
		}
		if instance.Problem != "" {
			err = errors.New(instance.Problem)
		}
		draft := s.member(&d.Pod, nil)
		if stored := s.byInstance[l.instance][d.Name]; stored != nil {
			draft.Built = s.launchers[stored].built
		} else {
			draft.Object.Created = math.MaxInt64 // a new pod is the newest, whatever its API server's clock says
		}
		others := slices.DeleteFunc(s.byInstance.List(l.instance), func(p *price.Pod) bool { return p.Name == d.Name })
		members := append([]vm.Member{draft}, s.members(others)...)
		part = partOf(s.bills(tx, instance, members)[0])
		return true
	})
	if timedOut != nil {
		return part, fmt.Errorf("%s; %w", staleInstance, engine.ErrTryAgain)
	}
	return part, err
}
