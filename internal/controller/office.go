package controller

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/berth-dev/berth/internal/election"
	"github.com/berth-dev/berth/internal/gate"
)

// An office is a leader that has counted everything.
type office struct {
	term    *election.Term
	gate    *gate.Gate
	handler http.Handler
	// open ends when it takes no more requests, and closed is set when it gives no more answers.
	open      context.Context
	closed    atomic.Bool
	answering atomic.Int32
}

// answer returns errNoLeader if the next leader must be asked.
func (o *office) answer(ctx context.Context, path string, review []byte) ([]byte, error) {
	o.answering.Add(1)
	defer o.answering.Add(-1)
	if o.open.Err() != nil {
		return nil, errNoLeader
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(o.open, cancel)()
	request, err := newReview(ctx, path, review)
	if err != nil {
		return nil, err
	}
	response := httptest.NewRecorder()
	o.handler.ServeHTTP(response, request)
	answer := response.Body.Bytes()
	// A refusal may only mean that it was cut short. A grant is given, or its room would stay reserved.
	if o.open.Err() != nil && !grants(answer) {
		return nil, errNoLeader
	}
	// Checked last: a leader that was frozen meanwhile must not grant what its successor does not know of.
	if o.closed.Load() || !o.term.Holds() {
		return nil, errNoLeader
	}
	return answer, nil
}

func grants(answer []byte) bool {
	var review admissionv1.AdmissionReview
	return json.Unmarshal(answer, &review) == nil && review.Response != nil && review.Response.Allowed
}

// close lets the answers under way go out, and no others. Call it once open has ended.
func (o *office) close() {
	for deadline := time.Now().Add(settleTime); o.answering.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	o.closed.Store(true)
}
