package gate

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/sidecar"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// ReceiptAnnotation is written by the patch that releases a pod, if the pod has anything to put in it,
// and again when that changes. Admission must let nobody else change it.
const ReceiptAnnotation = "berth.dev/receipt"

const renewalWorkers = 4

// A receipt has the parts of a pod's price that the next controller could not work out by itself.
// Running pods carry receipts through upgrades, so fields may be added but not changed. A price in it
// has the fewest spellings of each key, and gets the others back when it is used.
type receipt struct {
	// UID is the pod's. Nobody knows it before the pod exists, so a copied or planted receipt is void.
	UID types.UID `json:"uid"`
	// Guest is vm.Bill.Built.
	Guest *vm.Build `json:"guest,omitempty"`
	// Sidecars is what they asked, and Unmatched that none matched. That stands until they answer again.
	Sidecars  *charge.List `json:"sidecars,omitempty"`
	Unmatched bool         `json:"unmatched,omitempty"`
	// Devices has what each of the pod's claims has reserved or, once it is allocated, costs.
	Devices map[string]lot `json:"devices,omitempty"`
}

func (r *receipt) devices() map[string]lot {
	if r == nil {
		return nil
	}
	return r.Devices
}

// receiptOf returns nil unless the pod has been released, has not finished and has a receipt of its own.
func receiptOf(stored *corev1.Pod) *receipt {
	text, present := stored.Annotations[ReceiptAnnotation]
	var r receipt
	if !present || len(stored.Spec.SchedulingGates) > 0 || charge.Finished(stored) || json.Unmarshal([]byte(text), &r) != nil || r.UID != stored.UID {
		return nil
	}
	return &r
}

// quote returns the sidecars' last answer, or nil.
func (r *receipt) quote() *sidecar.Quote {
	switch {
	case r != nil && r.Sidecars != nil:
		return &sidecar.Quote{Matched: true, Price: charge.AllSpellings(ledger.Price(*r.Sidecars))}
	case r != nil && r.Unmatched:
		return &sidecar.Quote{}
	default:
		return nil
	}
}

// newReceipt returns the receipt for a pod's present price, or nil if it needs none.
func (g *Gate) newReceipt(p *pod) *receipt {
	if p.launch == nil && p.appraisal == nil && p.basket == nil && p.receipt == nil {
		return nil
	}
	r := receipt{UID: types.UID(p.object.Version.UID), Devices: p.basket.recorded(p.receipt)}
	if l := p.launch; l != nil && l.bill != nil {
		r.Guest = l.bill.Built
	} else if l != nil {
		r.Guest = l.built
	}
	if quote, doubt := g.quoteOf(p); quote.Matched {
		r.Sidecars = new(charge.List(charge.FewestSpellings(quote.Price)))
	} else {
		r.Unmatched = p.appraisal != nil && doubt == ""
	}
	if r.Guest == nil && r.Sidecars == nil && !r.Unmatched && len(r.Devices) == 0 {
		return nil
	}
	return &r
}

// renewal returns the receipt that a running pod should have, and whether it has another.
func (g *Gate) renewal(p *pod) (wanted *receipt, due bool) {
	if p.object.Waiting || !p.charged() || p.finished || !p.deadline.IsZero() {
		return nil, false
	}
	wanted = g.newReceipt(p)
	return wanted, wanted != p.receipt && !bytes.Equal(encode(wanted), encode(p.receipt))
}

// renewReceipt makes one attempt to bring a pod's receipt up to date.
func (g *Gate) renewReceipt(ctx context.Context, p *pod) {
	var (
		id     ledger.ID
		uid    string
		wanted *receipt
		due    bool
	)
	g.update(func() {
		if id, uid = p.object.ID, p.object.Version.UID; g.pod(id) == p {
			wanted, due = g.renewal(p)
		}
	})
	var err error
	if due {
		text := []byte("null")
		if wanted != nil {
			text = encode(new(string(encode(wanted))))
		}
		err = g.store.patchPod(ctx, id, fmt.Appendf(nil, `{"metadata":{"uid":%s,"annotations":{%q:%s}}}`, encode(&uid), ReceiptAnnotation, text))
	}
	if client.IgnoreNotFound(err) == nil || ctx.Err() != nil {
		g.renewals.Forget(p)
		return
	}
	klog.ErrorS(err, "Cannot record a pod's new price on it, and will try again", "pod", klog.KRef(id.Namespace, id.Name))
	g.renewals.AddRateLimited(p)
}
