package gate

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/sidecar"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// PriceStored returns what a gate would charge some stored pods, leaving DRA devices aside. It needs no
// running gate: what the sidecar evaluators said comes from the pods' receipts. The pods are the launchers
// of the given instance or, if that is nil, ordinary pods.
func PriceStored(stored []*corev1.Pod, instance *vm.Instance, rules vm.Rules) []ledger.Object {
	pods, members := make([]*pod, len(stored)), make([]vm.Member, len(stored))
	for i := range stored {
		p := &pod{record: newPodRecord(stored[i])}
		p.overdue = !p.deadline.IsZero() && time.Now().After(p.deadline)
		pods[i], members[i] = p, vm.Member{Launcher: p.launcher, Object: p.object, Overdue: p.overdue}
		if p.receipt != nil {
			members[i].Built = p.receipt.Guest
		}
	}
	bills := make([]*vm.Bill, len(stored))
	if instance != nil {
		bills = rules.Bills(instance, members)
	}
	objects := make([]ledger.Object, len(stored))
	for i, p := range pods {
		var quote sidecar.Quote
		if recorded := p.receipt.quote(); recorded != nil {
			quote = *recorded
		}
		objects[i] = p.object
		objects[i].Cost = p.cost(bills[i], quote)
	}
	return objects
}
