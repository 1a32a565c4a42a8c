package contract

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// ReceiptAnnotation holds a Receipt. It is written by the patch that releases a pod, if the pod needs one, and again
// whenever the receipt changes. Admission must let nobody else change it.
const ReceiptAnnotation = "berth.dev/receipt"

// A Receipt has the parts of a pod's price that the next leader could not work out by itself.
//
// Running pods carry receipts through upgrades, so fields may be added but not changed. A price in a receipt has the
// fewest spellings of each key, and gets the others back when it is used.
type Receipt struct {
	// UID is the pod's. Nobody knows it before the pod exists, so a copied or planted receipt is ignored.
	UID types.UID `json:"uid"`
	// Guest is the size of the virtual machine that a virt-launcher pod was made for.
	Guest *vm.Build `json:"guest,omitempty"`
	// Sidecars is what the sidecar evaluators charged, and Unmatched is set if none of them matched the pod.
	// Either stands until they answer again.
	Sidecars  *charge.List `json:"sidecars,omitempty"`
	Unmatched bool         `json:"unmatched,omitempty"`
	// Devices has the price of each entry in the pod's resourceClaims, by its name.
	Devices map[string]ClaimPrice `json:"devices,omitempty"`
	// Preemption is set where guarantees apply, for a pod that could have been preemptible.
	Preemption *Preemption `json:"preemption,omitempty"`
	// Nodes is set for a pod that asks for something which a quota with a nodeSelector counts.
	Nodes *Nodes `json:"nodes,omitempty"`
}

// Nodes says for which nodes a pod was released.
type Nodes struct {
	// Avoids has the labels of the quotas in which it holds no room until it is bound.
	Avoids ledger.NodeLabels `json:"avoids,omitempty"`
	// Gang is set if its whole gang was narrowed, so that the later members follow.
	Gang *ledger.Narrowing `json:"gang,omitempty"`
}

// Preemption says whether a pod may be evicted to restore a guarantee. That does not change while it runs.
type Preemption struct {
	Preemptible bool `json:"preemptible"`
	// Since is when a preemptible pod was released, in seconds since 1970.
	Since int64 `json:"since,omitempty"`
}

// A ClaimPrice is what one of a pod's claims was charged at the release or, once it is allocated, what it costs.
type ClaimPrice struct {
	// Shape is the hash of the device requests that were priced.
	Shape string      `json:"shape"`
	Price charge.List `json:"price"`
	// Unmatched is set if no published device matched a request, so that the price has only the number of its devices.
	Unmatched bool `json:"unmatched,omitempty"`
}

// ReceiptOf returns nil unless a pod has been released, has not finished and has a receipt of its own.
func ReceiptOf(pod *corev1.Pod) *Receipt {
	text, present := pod.Annotations[ReceiptAnnotation]
	if !present || len(pod.Spec.SchedulingGates) > 0 || charge.Finished(pod) {
		return nil
	}
	var r Receipt
	if err := json.Unmarshal([]byte(text), &r); err != nil || r.UID != pod.UID {
		return nil
	}
	return &r
}

// IsEmpty reports whether a receipt records no price. It must look at every field but the UID.
func (r *Receipt) IsEmpty() bool {
	return r.Guest == nil && r.Sidecars == nil && !r.Unmatched && len(r.Devices) == 0 && r.Preemption == nil && r.Nodes == nil
}

// Text returns the annotation's value. It is empty for a nil receipt.
func (r *Receipt) Text() string {
	if r == nil {
		return ""
	}
	text, _ := json.Marshal(r) // every receipt has a JSON form
	return string(text)
}
