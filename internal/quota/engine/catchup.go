package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth-dev/berth/internal/quota/inflight"
)

// CatchUp waits until a decision in a namespace can be trusted: no write of the last leader can take room there, and
// the engine has every change to its quotas that is stored. Call it before letting anything through.
func (e *Engine) CatchUp(ctx context.Context, namespace string) error {
	err := e.awaitHandOver(ctx, namespace)
	if err == nil {
		err = e.CatchUpOnSpecs(ctx, namespace, Patience)
	}
	if err != nil {
		return fmt.Errorf("the quotas of namespace %s are changing; try again: %w", namespace, err)
	}
	return nil
}

func (e *Engine) awaitHandOver(ctx context.Context, namespace string) error {
	if e.handedOver.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	if e.Await(ctx, func(tx *Tx) bool { return tx.HandOver.Resume(namespace) }) != nil {
		return errors.New("a write that Berth's last leader admitted may still land")
	}
	return nil
}

// CatchUpOnSpecs is the second half of CatchUp: it waits for the writes to quotas, namespaces and the AAQ object that
// may affect a namespace, and that the API server has stored.
func (e *Engine) CatchUpOnSpecs(ctx context.Context, namespace string, within time.Duration) error {
	var writes []*inflight.Write
	e.View(func(tx *Tx) { writes = tx.SpecWrites.Affecting(namespace) })
	if len(writes) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	for _, w := range writes {
		stored, err := e.API.Version(ctx, w.Resource, w.ID.Namespace, w.ID.Name)
		if err != nil {
			return err
		}
		if !stored.Follows(w.Base) {
			continue
		}
		if err := e.Await(ctx, func(*Tx) bool { return !w.InFlight() }); err != nil {
			return fmt.Errorf("the watch of %s is behind: %w", w.ID.Resource, err)
		}
	}
	return nil
}
