package explain

import "github.com/berth-dev/berth/internal/quota/ledger"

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

// SaysWhyWaiting reports whether an event from EventSource has one of those reasons.
func SaysWhyWaiting(reason string) bool {
	return reason == EventWaiting || reason == EventUnpriced || reason == EventRefused
}

// ReasonAnnotation on an event has the ledger's kind of reason, for the command line to show while the leader is down.
const ReasonAnnotation = "berth.dev/reason"
