package controller

import (
	"context"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/controller/election"
	"github.com/berth-dev/berth/internal/quota/gate"
)

// An activeLeader is a leader that has counted everything.
type activeLeader struct {
	term *election.Term
	gate *gate.Gate
	// open ends when it takes no more requests, and closed is set when it gives no more answers.
	open      context.Context
	shut      context.CancelFunc
	closed    atomic.Bool
	answering atomic.Int32
}

func newActiveLeader(term *election.Term, g *gate.Gate) *activeLeader {
	o := &activeLeader{term: term, gate: g}
	o.open, o.shut = context.WithCancel(context.Background())
	return o
}

// answer returns errNoLeader if the next leader must be asked.
func (o *activeLeader) answer(ctx context.Context, path string, request admission.Request) (admission.Response, error) {
	o.answering.Add(1)
	defer o.answering.Add(-1)
	if o.open.Err() != nil {
		return admission.Response{}, errNoLeader
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(o.open, cancel)()
	response := o.gate.Admit(ctx, path, request)
	// A refusal may only mean that it was cut short. A grant is given, or its room would stay reserved.
	if o.open.Err() != nil && !response.Allowed {
		return admission.Response{}, errNoLeader
	}
	// Checked last: a leader that was frozen meanwhile must not grant what its successor does not know of.
	if o.closed.Load() || !o.term.Holds() {
		return admission.Response{}, errNoLeader
	}
	return response, nil
}

// close lets the creates and the answers under way go through, and no others.
func (o *activeLeader) close() {
	ctx, cancel := context.WithTimeout(o.open, handOverTime)
	defer cancel()
	o.gate.Close(ctx)
	o.shut()
	for deadline := time.Now().Add(handOverTime); o.answering.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	o.closed.Store(true)
}
