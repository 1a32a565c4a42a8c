package snapshot

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/gang"
	"github.com/berth-dev/berth/internal/quota/price"
)

// A Workload is what a pod belongs to. The pods of one controller and one gang share theirs.
type Workload struct {
	gang.Workload
	// Controller is the pod's own, which may be below the Owner.
	Controller price.Controller
}

// workloads asks the tracker once for each controller and gang, and not for each pod. It serves one hold of the lock.
type workloads struct {
	tracker *gang.Tracker
	tx      *engine.Tx
	known   map[workloadKey]*Workload
}

type workloadKey struct {
	namespace, gang string
	controller      types.UID
}

func (s *Source) workloads(tx *engine.Tx) workloads {
	return workloads{s.gangs, tx, map[workloadKey]*Workload{}}
}

// of returns the workload of a pod, given the gang in which the ledger has it. That of a nil pod, or of one with neither a
// controller nor a gang, is nil.
func (w workloads) of(p *price.Pod, gangName string) *Workload {
	if p == nil {
		return nil
	}
	controller := p.Controller()
	if controller.UID == "" && gangName == "" {
		return nil
	}
	key := workloadKey{p.Namespace, gangName, controller.UID}
	workload := w.known[key]
	if workload == nil {
		workload = &Workload{w.tracker.WorkloadOf(w.tx, p), controller}
		if gangName == "" || workload.Gang == "" {
			workload.Gang, workload.GangName = "", "" // it goes on its own, though it may be a member
		}
		w.known[key] = workload
	}
	return workload
}
