// Package evaluators finds the sidecar evaluators in a folder of sockets, and asks them for prices.
//
// It trusts nothing that a sidecar says. Every failure comes back as an error that names the socket.
package evaluators

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price/sidecar/evaluate"
)

const (
	// answerTimeout is what AAQ allows, and so what existing sidecars may need.
	answerTimeout  = time.Minute
	maxAnswerBytes = 64 << 10
)

// A Client asks all the sidecars that are configured. A sidecar that restarts makes a new one.
type Client struct{ members []*socket }

// A Quote is the sidecars' answer about one pod.
type Quote struct {
	// Matched is whether any sidecar prices the pod, and Price the sum over those that do.
	Matched bool
	Price   ledger.Price
}

// Quote asks every sidecar about a pod, given it and all the pods of its namespace as JSON. It fails
// unless all of them answer.
func (p *Client) Quote(ctx context.Context, pod []byte, namespace [][]byte) (Quote, error) {
	request := &evaluate.PodUsageRequest{Pod: &evaluate.Pod{PodJson: pod}}
	for _, other := range namespace {
		request.PodsState = append(request.PodsState, &evaluate.Pod{PodJson: other})
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	calls, ctx := errgroup.WithContext(ctx)
	quotes := make([]Quote, len(p.members))
	for i, member := range p.members {
		calls.Go(func() (err error) {
			if quotes[i], err = member.quote(ctx, request); err != nil {
				return fmt.Errorf("sidecar evaluator %s %w", member.name, err)
			}
			return nil
		})
	}
	if err := calls.Wait(); err != nil {
		return Quote{}, err
	}
	var sum Quote
	for _, quote := range quotes {
		if quote.Matched {
			sum = Quote{true, sum.Price.Plus(quote.Price)}
		}
	}
	return sum, nil
}

func (s *socket) quote(ctx context.Context, request *evaluate.PodUsageRequest) (Quote, error) {
	answer, err := evaluate.NewPodUsageClient(s.conn).PodUsageFunc(ctx, request, grpc.MaxCallRecvMsgSize(maxAnswerBytes))
	switch {
	case err != nil:
		return Quote{}, fmt.Errorf("gave no answer (%s): %.200s", status.Code(err), status.Convert(err).Message())
	case answer.GetError().GetError():
		return Quote{}, fmt.Errorf("reports: %.200q", answer.GetError().GetErrorMessage())
	case answer.GetError() == nil:
		return Quote{}, errors.New("left the field error out of its answer")
	case answer.GetResourceList() == nil:
		return Quote{}, errors.New("left the field resourceList out of its answer")
	}
	var list charge.List
	if err := json.Unmarshal(answer.GetResourceList().GetResourceListJson(), &list); err != nil {
		return Quote{}, fmt.Errorf("gave a bad resourceList: %w", err)
	}
	return Quote{answer.GetMatch(), charge.AllSpellings(ledger.Price(list))}, nil
}
