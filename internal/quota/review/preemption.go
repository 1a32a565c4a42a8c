package review

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// preemptionOf says whether a pod may be evicted. It is nil where no guarantee makes that a question.
func (r *reviewer) preemptionOf(namespace, podName string) *berth.Preemption {
	state := r.snapshots.Preemption(namespace, podName)
	switch {
	case state == nil:
		return nil
	case state.Preemptible:
		return &berth.Preemption{Preemptible: true, Borrowing: borrowingOrNil(state.Borrowing)}
	}
	return &berth.Preemption{Message: cmp.Or(state.WhyNot, "it has not been judged yet")}
}

func borrowingOrNil(b ledger.Borrowing) *berth.Borrowing {
	if b.Quota.Name == "" {
		return nil
	}
	return &berth.Borrowing{ClusterQuota: b.Quota.Name, EvictableFrom: metav1.Unix(b.EvictableFrom, 0)}
}
