package explain

import (
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// The events on waiting pods come from EventSource, with one of three reasons.
const (
	EventSource   = "berth"
	EventWaiting  = "WaitingForQuota"
	EventUnpriced = "WaitingForPrice"
	EventRefused  = "ReleaseRefused"
)

// EventReason returns the reason of the event for a kind of wait.
func EventReason(kind ledger.Kind) string {
	switch kind {
	case ledger.Unpriced:
		return EventUnpriced
	case ledger.Refused:
		return EventRefused
	default:
		return EventWaiting
	}
}

// AskAnnotation has an Ask in JSON, on the event of a pod whose price is not the ordinary one. A tenant
// can neither read the AAQ object nor reach a sidecar, so this is how the command line learns it.
const AskAnnotation = "berth.dev/ask"

// An Ask is what a waiting pod would add to the limits of its quotas.
type Ask struct {
	Price    charge.List  `json:"price"`
	Unstated []ledger.Key `json:"unstated,omitempty"`
	Urgent   bool         `json:"urgent,omitempty"`
}

// AskOf returns a waiter's Ask.
func AskOf(waiter ledger.Waiter) Ask {
	amounts := ledger.Amounts{}
	for _, f := range waiter.Reason.Limits {
		amounts.Raise(f.Key, f.Ask)
	}
	return Ask{charge.List(ledger.NewPrice(amounts)), waiter.Reason.Unstated, waiter.Place.Urgent}
}
