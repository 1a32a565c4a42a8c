package release

import (
	"context"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/worker"
)

const receiptWorkers = 4

// Receipts writes a running pod's receipt again when its price has changed.
type Receipts struct {
	// Queue has the pods whose receipt may be outdated.
	Queue  *worker.Queue[*price.Pod]
	engine *engine.Engine
}

// NewReceipts adds Receipts to a manager.
func NewReceipts(m *manager.Manager) *Receipts {
	r := &Receipts{engine: m.Engine}
	r.Queue = manager.NewQueue(m, manager.Ready, worker.Options[*price.Pod]{Name: "receipt", Workers: receiptWorkers, Process: r.update})
	m.Engine.AddHandlers(engine.Handlers{PodPriced: func(tx *engine.Tx, p *price.Pod, _ ledger.Object, _ price.Part) {
		if _, outdated := wantedReceipt(tx, p); outdated {
			r.Queue.Add(p)
		}
	}})
	return r
}

// wantedReceipt returns the text of the receipt that a running pod should have, and whether it has another.
func wantedReceipt(tx *engine.Tx, p *price.Pod) (wanted string, outdated bool) {
	if p.Object.Waiting || !p.Charged() || p.Finished || !p.Deadline.IsZero() {
		return "", false
	}
	wanted = tx.Pods.Receipt(p).Text()
	return wanted, wanted != p.Receipt.Text()
}

// update makes one attempt to bring a pod's receipt up to date.
func (r *Receipts) update(ctx context.Context, p *price.Pod) {
	var (
		pod      ledger.Object
		wanted   string
		outdated bool
		err      error
	)
	r.engine.View(func(tx *engine.Tx) {
		pod = p.Object
		if tx.Pods.Exists(p) {
			wanted, outdated = wantedReceipt(tx, p)
		}
	})
	if outdated {
		err = r.engine.API.PatchPod(ctx, pod.ID, receiptPatch(pod.Version.UID, wanted), false)
	}
	if client.IgnoreNotFound(err) == nil || ctx.Err() != nil {
		r.Queue.Forget(p)
		return
	}
	klog.ErrorS(err, "Cannot record a pod's new price on it, and will try again", "pod", klog.KRef(pod.ID.Namespace, pod.ID.Name))
	r.Queue.AddRateLimited(p)
}

// receiptPatch sets the annotation, or removes it if the text is empty.
func receiptPatch(uid, text string) []byte {
	var patch struct {
		Metadata struct {
			UID         string             `json:"uid"`
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.Annotations = uid, map[string]*string{contract.ReceiptAnnotation: nil}
	if text != "" {
		patch.Metadata.Annotations[contract.ReceiptAnnotation] = &text
	}
	data, _ := json.Marshal(patch) // every such patch has a JSON form
	return data
}
