package dra

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
)

// An unmatchedUse is an entry of a pod's resourceClaims that was priced while no published device matched it.
type unmatchedUse struct {
	name     string
	estimate dependency
	// unknown has the limited keys under which it may cost more, for as long as no device matches.
	unknown device.Unknown
}

// unmatchedPods follows the pods that have such entries.
//
// An autoscaler adds a node only for a pod that is released, so they cannot all wait for a device. Nor can they all go
// where a limit, such as one on memory, cannot be judged yet: nodes would be added for pods whose allocations are then
// refused. So for each set of requests in a namespace, one pod or one gang goes, and the price of the others stays unknown.
//
// A release cannot be undone, and the watch of slices may be behind that of pods. So before that one goes, the slices are
// listed, and the watch gets some seconds to show them.
type unmatchedPods struct {
	source      *Source
	byNamespace map[string]map[*price.Pod]*unmatchedPod
	// awaitingCheck has the namespaces in which a pod waits for that list alone.
	awaitingCheck sets.Set[string]
	// trying is set while a price is on trial.
	trying bool
}

type unmatchedPod struct {
	pod *price.Pod
	// object is the pod as the ledger has it.
	object ledger.Object
	// shapes has the IDs of the requests whose cost under some limit is not known. It does not change.
	shapes []string
	// checked is set once their estimates have been made again after such a list.
	checked, mayGo bool
}

// workload names the pod's gang, or else the pod.
func (u *unmatchedPod) workload() string {
	if u.object.Member != nil {
		return u.object.Member.Gang
	}
	return u.object.Version.UID
}

func newUnmatchedPods(source *Source) *unmatchedPods {
	u := &unmatchedPods{source: source, byNamespace: map[string]map[*price.Pod]*unmatchedPod{}, awaitingCheck: sets.New[string]()}
	source.engine.AddHandlers(engine.Handlers{
		PodPriced:  u.podPriced,
		PodDeleted: func(_ *engine.Tx, p *price.Pod) { u.remove(p) },
		Started: func(tx *engine.Tx) {
			for _, namespace := range slices.Sorted(maps.Keys(u.byNamespace)) {
				u.update(tx, namespace)
			}
		},
	})
	return u
}

// mayGo reports whether a waiting pod is judged by the part of its price that is known.
func (u *unmatchedPods) mayGo(p *price.Pod) bool {
	known := u.byNamespace[p.Namespace][p]
	return known != nil && known.mayGo
}

func (u *unmatchedPods) podPriced(_ *engine.Tx, p *price.Pod, priced ledger.Object, _ price.Part) {
	if u.trying {
		return
	}
	pp := u.source.prices[p]
	if pp == nil || len(pp.unmatched) == 0 {
		u.remove(p)
		return
	}
	now := &unmatchedPod{pod: p, object: priced}
	for _, use := range pp.unmatched {
		if use.unknown.Why != "" {
			now.shapes = append(now.shapes, use.estimate.Name)
		}
	}
	// A pod that waits for something else, or for nothing, must not keep others waiting.
	if priced.Waiting && (len(now.shapes) == 0 || !pp.otherwiseKnown) {
		u.remove(p)
		return
	}
	old := u.byNamespace[p.Namespace][p]
	if old != nil && old.object.Waiting == priced.Waiting && old.workload() == now.workload() && slices.Equal(old.shapes, now.shapes) {
		old.object = priced
		return
	}
	if u.byNamespace[p.Namespace] == nil {
		u.byNamespace[p.Namespace] = map[*price.Pod]*unmatchedPod{}
	}
	if old != nil {
		now.checked, now.mayGo = old.checked, old.mayGo
	}
	u.byNamespace[p.Namespace][p] = now
	u.source.Estimates.Namespaces.Add(p.Namespace)
}

func (u *unmatchedPods) remove(p *price.Pod) {
	pods := u.byNamespace[p.Namespace]
	if pods[p] == nil {
		return
	}
	delete(pods, p)
	if len(pods) == 0 {
		delete(u.byNamespace, p.Namespace)
		return
	}
	u.source.Estimates.Namespaces.Add(p.Namespace)
}

// update has the released pods of a namespace reserve the devices that have appeared, and chooses which waiting ones may go.
func (u *unmatchedPods) update(tx *engine.Tx, namespace string) {
	if tx.Phase() != engine.Running || len(u.byNamespace[namespace]) == 0 {
		return
	}
	taken := sets.New[string]()
	for _, members := range u.workloads(tx, namespace) {
		var shapes []string
		for _, member := range members {
			shapes = append(shapes, member.shapes...)
		}
		released := isReleased(tx, members[0])
		mayGo := released || !taken.HasAny(shapes...)
		isNext := !released && mayGo && couldFit(tx, members)
		if released || isNext {
			taken.Insert(shapes...)
		}
		for _, member := range members {
			switch {
			case !member.object.Waiting:
				u.reserveMatched(tx, member.pod)
			case isNext && !member.mayGo && !member.checked:
				u.awaitingCheck.Insert(namespace)
				u.source.Estimates.Namespaces.Add(namespace)
			case member.mayGo != mayGo:
				member.mayGo = mayGo
				tx.Pods.Reprice(member.pod)
			}
		}
	}
}

// toCheck returns all the waiting pods of a namespace that are not checked, if one of them needs that now.
func (u *unmatchedPods) toCheck(namespace string) (pods []*unmatchedPod) {
	if !u.awaitingCheck.Has(namespace) {
		return nil
	}
	u.awaitingCheck.Delete(namespace)
	for _, p := range u.byNamespace[namespace] {
		if p.object.Waiting && !p.checked {
			pods = append(pods, p)
		}
	}
	return pods
}

func isReleased(tx *engine.Tx, u *unmatchedPod) bool {
	return !u.object.Waiting || tx.Ledger.Releasing(u.object.ID)
}

// workloads returns a namespace's pods by workload. Released ones come first, and the others by priority and age.
func (u *unmatchedPods) workloads(tx *engine.Tx, namespace string) (workloads [][]*unmatchedPod) {
	var released, waiting []*unmatchedPod
	for _, p := range u.byNamespace[namespace] {
		if isReleased(tx, p) {
			released = append(released, p)
		} else {
			waiting = append(waiting, p)
		}
	}
	inOrder := func(a, b *unmatchedPod) int {
		return cmp.Or(cmp.Compare(b.object.Priority, a.object.Priority), cmp.Compare(a.object.Created, b.object.Created), cmp.Compare(a.pod.Name, b.pod.Name))
	}
	slices.SortFunc(released, inOrder)
	slices.SortFunc(waiting, inOrder)
	places := map[string]int{}
	for _, p := range slices.Concat(released, waiting) {
		place, found := places[p.workload()]
		if !found {
			place, workloads = len(workloads), append(workloads, nil)
			places[p.workload()] = place
		}
		workloads[place] = append(workloads[place], p)
	}
	return workloads
}

// couldFit reports whether a waiting workload would be released if its quotas were empty.
func couldFit(tx *engine.Tx, members []*unmatchedPod) bool {
	first := members[0].object
	first.Unknown, first.UnknownKeys = "", ""
	var others []ledger.Cost
	for _, member := range members[1:] {
		others = append(others, member.object.Cost)
	}
	kind := tx.Ledger.Preview(first, others...).Kind
	return kind != ledger.NeverFits && kind != ledger.Unstated
}

// reserveMatched raises a released pod's price to the estimate for the devices that have appeared, if that fits. Otherwise the
// pods that have waited behind it would take the room before the scheduler has allocated its claim.
func (u *unmatchedPods) reserveMatched(tx *engine.Tx, p *price.Pod) {
	s := u.source
	before, raised := s.prices[p].uses, map[string]contract.ClaimPrice{}
	for _, use := range s.prices[p].unmatched {
		if quote := s.Estimates.all[use.estimate.NamespacedName].byConstraints[use.estimate.constraints]; quote.Unknown.Why == "" && quote.Unmatched.Why == "" {
			raised[use.name] = contract.ClaimPrice{Shape: use.estimate.Name, Price: charge.List(quote.Price)}
		}
	}
	if len(raised) == 0 {
		return
	}
	after := maps.Clone(before)
	maps.Copy(after, raised)
	set := func(uses map[string]contract.ClaimPrice) {
		s.prices[p].uses = uses
		tx.Pods.Reprice(p)
	}
	// A trial that is undone must not count as a change to these pods, or it would be repeated for ever.
	u.trying = true
	_, denial := tx.Ledger.Try(p.Namespace, func() { set(after) })
	if denial != nil {
		set(before)
	}
	u.trying = false
	if denial == nil {
		tx.Pods.Reprice(p)
	}
}
