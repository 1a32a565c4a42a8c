package controller

import (
	"cmp"
	"time"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/report"
)

const defaultDrainTime = 5 * time.Second

// Timers has the waits that a test may shorten. Zero stands for the default, which suits an API server with its own.
type Timers struct {
	// WriteTimeout is how long after its admission a write may still be stored.
	WriteTimeout time.Duration
	// EventRenewal is how often the event of a pod that still waits is written again.
	EventRenewal time.Duration
	// DrainTime is how long a replica that was told to stop goes on answering, while it leaves the Service.
	DrainTime time.Duration
	// TokenNotice is how long a new token is in the Secret before the API servers are given it.
	TokenNotice time.Duration
}

// withDefaults leaves the default of TokenNotice to package certs.
func (t Timers) withDefaults() Timers {
	t.WriteTimeout = cmp.Or(t.WriteTimeout, contract.DefaultWriteTimeout)
	t.EventRenewal = cmp.Or(t.EventRenewal, report.DefaultEventRenewal)
	t.DrainTime = cmp.Or(t.DrainTime, defaultDrainTime)
	return t
}
