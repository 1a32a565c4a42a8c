package review

import (
	"context"
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/snapshot"
)

// maxNamed is how many holders an outlook names, and how many of the workloads ahead.
const maxNamed = 5

// outlookOf says what stands between a pod and its start. It is nil unless the pod waits for room or for its turn.
func (r *reviewer) outlookOf(ctx context.Context, asker caller, podName string) (*berth.Outlook, error) {
	pod := r.snapshots.Outlook(asker.namespace, podName)
	if pod == nil {
		return nil, nil
	}
	copied := map[ledger.QuotaID]*snapshot.Holders{}
	holdersOf := func(id ledger.QuotaID) *snapshot.Holders {
		if copied[id] == nil {
			copied[id] = r.snapshots.Holders(id)
		}
		if copied[id] == nil {
			copied[id] = &snapshot.Holders{} // the quota has just been deleted
		}
		return copied[id]
	}

	// The answer is about the limit in the pod's reason, unless another one will stay short when that one has room.
	outlook, blocking := &berth.Outlook{CannotBorrow: pod.CannotBorrow}, limitOfReason(pod.Outlook)
	guaranteed := pod.Reason.Guarantee.Name != ""
	var closedNodes ledger.NodeLabels
	for _, limit := range append([]ledger.LimitOutlook{blocking}, pod.Limits...) {
		if !limit.Ask.Exceeds(limit.Free()) {
			continue
		}
		outlook.BestEffort = outlook.BestEffort || limit.Order == ledger.BestEffort && !guaranteed
		if outlook.Obstacle != "" || guaranteed && !heldUpByHolders(pod.Reason.Blocked) {
			continue
		}
		holders := holdersOf(limit.Quota).Objects
		if guaranteed {
			holders = slices.DeleteFunc(slices.Clone(holders), func(h snapshot.Holder) bool { return h.Borrowing.Quota.Name != "" })
		}
		obstacle := obstacleIn(limit.LimitUsage, holders, asker.namespace, pod.Workload)
		if obstacle == "" {
			continue
		}
		if closedNodes = closedNodes.Union(limit.Nodes); limit.Nodes == "" || !pod.MayAvoid(closedNodes) {
			outlook.Obstacle, blocking = obstacle, limit
		}
	}
	visible, err := r.visibleUnder(ctx, asker, blocking.Quota)
	if err != nil {
		return nil, err
	}

	hard := ledger.Amounts{blocking.Key: blocking.Hard}
	holders, ahead := newUsages(hard, visible), newUsages(hard, visible)
	holders.addHolders(holdersOf(blocking.Quota))
	rivals := r.snapshots.Ahead(blocking.Quota, blocking.Key, pod.Place)
	ahead.addRivals(blocking.Key, rivals)
	outlook.Quota, outlook.Resource = referenceTo(blocking.Quota), string(blocking.Key)
	outlook.Holders, outlook.Ahead, outlook.Position = holders.largest(maxNamed), ahead.largest(maxNamed), 1
	for _, rival := range rivals {
		outlook.Position += int32(rival.Pods)
		outlook.OtherTeamsTurn = outlook.OtherTeamsTurn || rival.InTurn
	}
	if !guaranteed {
		outlook.Reserved, outlook.ReservedFrom = blocking.Reserved, timeOrNil(blocking.ReservedFrom)
	}
	// The work ahead takes the room first, and nobody knows when that will start.
	if outlook.Obstacle == "" && len(rivals) == 0 {
		outlook.LatestStart = timeOrNil(pod.LatestStart)
	}
	if w := pod.Workload; w != nil && !w.Deadline.IsZero() {
		outlook.Deadline = timeOrNil(w.Deadline.Unix())
	}
	return outlook, nil
}

// heldUpByHolders reports whether a workload within its guarantee must wait for work that Berth may not evict.
func heldUpByHolders(blocked ledger.Blocked) bool {
	return blocked == ledger.ByServices || blocked == ledger.ByHolders
}

// limitOfReason returns the limit that a reason names. The strict order names none, and then it is the fullest of its quota.
func limitOfReason(outlook *ledger.Outlook) (found ledger.LimitOutlook) {
	for _, limit := range outlook.Limits {
		switch {
		case limit.Quota != outlook.Reason.Quota:
		case limit.Key == outlook.Reason.Key:
			return limit
		case found.Key == "" || limit.Used.ShareOf(limit.Hard) > found.Used.ShareOf(found.Hard):
			found = limit
		}
	}
	return found
}

// obstacles is in the order in which they are blamed, which puts first what is easiest to mend.
var obstacles = []berth.Obstacle{
	berth.ObstacleFinishedPods, berth.ObstacleStuckPods, berth.ObstacleOldReplicas, berth.ObstacleParent, berth.ObstacleOtherObjects,
	berth.ObstacleServices,
}

// obstacleIn returns what would leave a limit too little room for a pod even if all work that ends by itself had ended.
// The pod's workload may be nil.
func obstacleIn(limit ledger.LimitUsage, holders []snapshot.Holder, namespace string, own *snapshot.Workload) berth.Obstacle {
	var (
		lasting    ledger.Amount
		held       = map[berth.Obstacle]ledger.Amount{}
		newReplica bool
	)
	for _, h := range holders {
		obstacle := obstacleOf(h, limit.Key)
		if h.ID.Namespace == namespace && sameDeployment(own, h.Workload) {
			if h.Workload.Controller == own.Controller {
				newReplica = true
			} else if obstacle == berth.ObstacleServices {
				obstacle = berth.ObstacleOldReplicas
			}
		}
		if own != nil && h.Pod != nil && !h.Pod.Ended() && h.Pod.Object.Version.UID == string(own.Controller.UID) {
			obstacle = berth.ObstacleParent
		}
		if obstacle != "" {
			amount := h.Price.Of(limit.Key)
			lasting, held[obstacle] = lasting.Plus(amount), held[obstacle].Plus(amount)
		}
	}
	missing := lasting.Plus(limit.Ask).Minus(limit.Hard)
	if missing.IsZero() {
		return ""
	}
	blamed := slices.MaxFunc(obstacles, func(a, b berth.Obstacle) int { return held[a].AtMost(missing).Compare(held[b].AtMost(missing)) })
	if blamed == berth.ObstacleOldReplicas && newReplica {
		return berth.ObstacleRollout
	}
	return blamed
}

func sameDeployment(a, b *snapshot.Workload) bool {
	return a != nil && b != nil && a.Owner.Kind == "Deployment" && a.Owner == b.Owner
}

// obstacleOf returns nothing for a holder that gives its room of a key back by itself.
func obstacleOf(h snapshot.Holder, key ledger.Key) berth.Obstacle {
	lifetime := h.Cost.Lifetime
	switch {
	case h.ID.Resource != charge.Pods:
		return berth.ObstacleOtherObjects
	case h.Pod == nil || !h.Pod.Deadline.IsZero() && lifetime.Ends != 0: // it is being created, or is within its grace period
		return ""
	case key == ledger.PodCount && !lifetime.Service: // it goes on counting when it has ended
		return berth.ObstacleFinishedPods
	case lifetime.Ends != 0 || h.Pod.Finished:
		return ""
	case h.Pod.Unschedulable || h.Pod.BackingOff:
		return berth.ObstacleStuckPods
	case lifetime.Service:
		return berth.ObstacleServices
	}
	return ""
}
