package gang

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/replica"
)

// A Workload is what a pod belongs to, as its user thinks of it.
type Workload struct {
	// Owner is the highest of the pod's controllers that Berth knows, such as the Deployment above a ReplicaSet or the JobSet
	// above a Job. It is zero for a pod that has none.
	Owner price.Controller
	// Gang is set if the pod is a member of a gang. It is the same for all the members, and has no meaning beyond that.
	Gang string
	// GangName is set if that gang has a name of its own, from a label or a PodGroup, or an index within its owner.
	GangName string
	// Deadline, if not zero, is when the pod's Job fails, whether or not its pods have run.
	Deadline time.Time
}

// WorkloadOf returns what a pod belongs to.
func (t *Tracker) WorkloadOf(tx *engine.Tx, p *price.Pod) Workload {
	w := Workload{Owner: p.Controller()}
	object := t.Objects.get(keyOf(p.Namespace, w.Owner), w.Owner.UID)
	if object != nil && object.job.deadline != 0 {
		w.Deadline = time.Unix(object.job.deadline, 0)
	}
	if m := t.pods[p]; m != nil && m.gang != nil {
		ref := m.member.Object
		if ref.Kind == nil || ref.Kind.MayFollowPods {
			w.GangName = ref.Name
		} else {
			w.GangName, object = m.member.Index, cmp.Or(t.Objects.get(m.object, ref.UID), object)
		}
		w.Gang = m.gang.name
		if tx.Ledger.Gang(p.Namespace, w.Gang).Split {
			w.Gang = ""
		}
	}
	if owners := t.Objects.owners(object); len(owners) > 0 {
		top := owners[len(owners)-1]
		w.Owner = price.Controller{
			APIVersion: top.key.kind.Resource.GroupVersion().String(), Kind: top.key.kind.Name, Name: top.key.name, UID: types.UID(top.version.UID),
		}
	} else if service := p.Object.Cost.Owner; replica.KindOf(service) == replica.Deployment {
		_, name, _ := strings.Cut(service, "/")
		w.Owner = price.Controller{APIVersion: "apps/v1", Kind: "Deployment", Name: name, UID: t.services.Desired(tx, p.Namespace, service).UID}
	}
	return w
}
