package price

import (
	corev1 "k8s.io/api/core/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// Stored returns what the engine would charge some stored pods, leaving DRA devices aside. It needs no running engine:
// what the sidecar evaluators said comes from the pods' receipts. The pods are the virt-launcher pods of the given
// instance or, if that is nil, ordinary pods.
func Stored(stored []*corev1.Pod, instance *vm.Instance, rules vm.Rules) []ledger.Object {
	pods, members := make([]Pod, len(stored)), make([]vm.Member, len(stored))
	for i := range stored {
		p := NewPod(NewPodRecord(stored[i]))
		pods[i], members[i] = p, vm.Member{Launcher: p.Launcher, Object: p.Object, Overdue: p.Overdue}
		if p.Receipt != nil {
			members[i].Built = p.Receipt.Guest
		}
	}
	bills := make([]*vm.Bill, len(stored))
	if instance != nil {
		bills = rules.Bills(instance, members)
	}
	objects := make([]ledger.Object, len(stored))
	for i, p := range pods {
		sum := Part{Free: rules.Mode != aaq.IgnoreVmiCalculator && vm.IsKubeVirtHelper(stored[i])}
		if bills[i] != nil {
			sum.Instead = &bills[i].Cost
		}
		if p.Receipt != nil && p.Receipt.Sidecars != nil {
			sum = sum.Plus(p.Fixed(charge.AllSpellings(ledger.Price(*p.Receipt.Sidecars))))
		}
		objects[i] = p.Priced(sum)
	}
	return objects
}
