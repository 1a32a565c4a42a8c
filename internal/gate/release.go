package gate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/charge"
	"github.com/berth-dev/berth/internal/ledger"
)

const (
	releaseWorkers = 32
	firstRetry     = 500 * time.Millisecond
	longestRetry   = time.Minute
)

// A release is the ledger's decision to let a pod go.
type release struct {
	ledger.Reservation
	// announced has the writes that the decision did not know of.
	announced []*announcement
}

// release removes a pod's gate. The room stays reserved until the watch shows a later version of the
// pod, unless the patch is known not to have landed.
func (g *Gate) release(ctx context.Context, r *release) {
	if outdated, err := g.catchUp(ctx, r.announced); outdated {
		if err != nil {
			g.pause(ctx, r, err)
		}
		g.update(func() { g.ledger.Cancel(r.Reservation) })
		return
	}
	// inDoubt is set once an attempt has had no answer. It may land until it lapses.
	inDoubt := false
	for ctx.Err() == nil && g.outstanding(r.Reservation) {
		err := g.patch(ctx, r.Reservation)
		switch {
		case err == nil:
			g.backoff.Forget(r.ID)
			return
		case refused(err) && !inDoubt:
			g.update(func() { g.ledger.Refuse(r.Reservation, err.Error()) })
			time.AfterFunc(g.backoff.When(r.ID), func() { g.update(func() { g.ledger.Retry(r.Reservation) }) })
			return
		case refused(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err):
			g.lapsing.AddAfter(lapse{podResource, &r.Reservation}, g.options.Lapse)
			return
		default:
			inDoubt = inDoubt || !apierrors.IsTooManyRequests(err)
			g.pause(ctx, r, err)
		}
	}
}

func (g *Gate) pause(ctx context.Context, r *release, err error) {
	if ctx.Err() == nil {
		klog.ErrorS(err, "A release failed and will be tried again", "pod", klog.KRef(r.ID.Namespace, r.ID.Name))
	}
	select {
	case <-time.After(firstRetry):
	case <-ctx.Done():
	}
}

func (g *Gate) outstanding(r ledger.Reservation) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ledger.Outstanding(r)
}

// patch lands only on the very version that was priced, so it is safe to repeat.
func (g *Gate) patch(ctx context.Context, r ledger.Reservation) error {
	body := fmt.Appendf(nil, `{"metadata":{"uid":%q,"resourceVersion":"%d"},"spec":{"schedulingGates":null}}`, r.Base.UID, r.Base.Revision)
	return g.options.Kube.CoreV1().RESTClient().Patch(types.MergePatchType).
		Namespace(r.ID.Namespace).Resource(charge.Pods).Name(r.ID.Name).Body(body).
		MaxRetries(0). // a hidden retry would hide an attempt whose outcome is unknown
		Do(ctx).Error()
}

// refused reports whether a write was turned down before it reached storage, for a cause that the
// pod watch will not show.
func refused(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	// A webhook may deny with any code, and one that cannot be reached gives a 500.
	message, code := status.Status().Message, status.Status().Code
	if strings.HasPrefix(message, "admission webhook ") || strings.Contains(message, "failed calling webhook ") {
		return true
	}
	switch code {
	case http.StatusNotFound, http.StatusConflict, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return false
	default:
		return code >= http.StatusBadRequest && code < http.StatusInternalServerError
	}
}
