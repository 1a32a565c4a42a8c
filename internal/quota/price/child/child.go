// Package child tells the ledger which waiting pods are owned by a running pod. No reservation holds those back, since the
// parent may keep its own room until they have run.
package child

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
)

// A parent is the pod that owns another.
type parent struct {
	name string
	uid  types.UID
}

type source struct {
	engine *engine.Engine
	// waiting has the waiting pods by the UID of their parent.
	waiting price.Index[types.UID]
}

// Add adds the source to a manager.
func Add(m *manager.Manager) {
	s := &source{engine: m.Engine, waiting: price.Index[types.UID]{}}
	m.Engine.AddSource(s)
	m.Engine.AddHandlers(engine.Handlers{PodChanged: s.podChanged, PodDeleted: func(tx *engine.Tx, p *price.Pod) {
		s.forget(p, p.Record)
		s.repriceChildren(tx, p)
	}})
}

func runs(r *price.Record) bool { return r != nil && r.Bound && !r.Ended() }

func (s *source) podChanged(tx *engine.Tx, p *price.Pod, old *price.Record) {
	if old != nil {
		s.forget(p, old)
	}
	if of := price.Detail[parent](p.Record); of != nil && p.Object.Waiting {
		s.waiting.Add(of.uid, p)
	}
	if runs(old) != runs(p.Record) {
		s.repriceChildren(tx, p)
	}
}

func (s *source) forget(p *price.Pod, as *price.Record) {
	if of := price.Detail[parent](as); of != nil {
		s.waiting.Remove(of.uid, p)
	}
}

func (s *source) repriceChildren(tx *engine.Tx, p *price.Pod) {
	for _, child := range s.waiting.List(types.UID(p.Object.Version.UID)) {
		tx.Pods.Reprice(child)
	}
}

func (*source) Read(pod *corev1.Pod, r *price.Record) {
	for _, owner := range pod.OwnerReferences {
		if owner.Kind == "Pod" && owner.APIVersion == "v1" && (r.Object.Waiting || r.InAdmission) {
			price.AddDetail(r, &parent{owner.Name, owner.UID})
			return
		}
	}
}

func (*source) Part(tx *engine.Tx, p *price.Pod) price.Part {
	of := price.Detail[parent](p.Record)
	if of == nil {
		return price.Part{}
	}
	owner := tx.Pods.Get(ledger.ID{Resource: charge.Pods, Namespace: p.Namespace, Name: of.name})
	return price.Part{Child: owner != nil && owner.Object.Version.UID == string(of.uid) && runs(owner.Record)}
}

func (s *source) PriceDraft(_ context.Context, d *price.Draft) (part price.Part, _ error) {
	if price.Detail[parent](d.Record) != nil {
		s.engine.View(func(tx *engine.Tx) { part = s.Part(tx, &d.Pod) })
	}
	return part, nil
}

func (*source) MayRaisePrice(*price.Record) bool                       { return false }
func (*source) Applies(*engine.Tx, *price.Record) bool                 { return false }
func (*source) Refresh(_ *engine.Tx, pods []*price.Pod) []*price.Pod   { return pods }
func (*source) AddToReceipt(*engine.Tx, *price.Pod, *contract.Receipt) {}
