package gate

import (
	"time"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
)

// newTestGate returns a gate that watches nothing.
func newTestGate(options Options, core engine.Options) (*Gate, error) {
	options.ServiceAccount.Namespace, options.WriteTimeout, options.Observer = "berth", contract.DefaultWriteTimeout, noObserver{}
	return assemble(options, core)
}

type noObserver struct{}

func (noObserver) Released(time.Duration)   {}
func (noObserver) ReleaseRefused()          {}
func (noObserver) ReleaseUnanswered()       {}
func (noObserver) Evicted(int)              {}
func (noObserver) Admitted()                {}
func (noObserver) LockWaited(time.Duration) {}
