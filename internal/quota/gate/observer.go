package gate

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// An Observer hears how attempts to release a pod end. It is called from many goroutines, and must be quick.
type Observer interface {
	// Released has the time since the pod's creation, which the API rounds down to a second.
	Released(waited time.Duration)
	// Admitted is for a pod that needed no release, since it went ahead during its create.
	Admitted()
	// ReleaseRefused is for an attempt that was turned down, as by another policy.
	ReleaseRefused()
	// ReleaseUnanswered is for one that the API server neither stored nor turned down, as far as is known.
	ReleaseUnanswered()
}

func (g *Gate) tellObserver(ctx context.Context, r *release, err error) {
	switch observer := g.options.Observer; {
	case observer == nil:
	case err == nil:
		observer.Released(max(0, time.Since(time.Unix(r.created, 0))))
	case refused(err):
		observer.ReleaseRefused()
	case ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err): // a pod may change or go
		observer.ReleaseUnanswered()
	}
}

func (g *Gate) tellAdmitted() {
	if g.options.Observer != nil {
		g.options.Observer.Admitted()
	}
}
