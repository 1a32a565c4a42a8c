package gate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

const (
	releaseWorkers = 32
	// releaseShare is how many of the workers one namespace may keep busy.
	releaseShare = 8
	firstRetry   = 500 * time.Millisecond
	longestRetry = time.Minute
)

// A release is the ledger's decision to let a pod go.
type release struct {
	ledger.Reservation
	receipt *receipt
	created int64
	// inDoubtSince is set once an attempt has had no answer. Such an attempt may land until it lapses.
	inDoubtSince time.Time
	// premature is set if it was decided while a write of the last leader could still take its room.
	premature bool
}

// release makes one attempt to remove a pod's gate. The room stays reserved until the watch shows a
// later version of the pod, unless the patch is known not to have landed.
func (g *Gate) release(ctx context.Context, r *release) {
	inDoubt := !r.inDoubtSince.IsZero()
	if r.premature {
		g.reconsider(r)
		return
	}
	if err := g.catchUp(ctx, r.ID.Namespace); err != nil {
		g.repeat(ctx, r, err)
		return
	}
	var wanted bool
	g.update(func() {
		if !inDoubt && g.ledger.Outdated(r.Reservation) {
			g.ledger.Cancel(r.Reservation)
		}
		outstanding := g.ledger.Outstanding(r.Reservation)
		if wanted = outstanding && !g.handOver.retired; wanted {
			g.handOver.sent[r] = struct{}{}
		} else if !outstanding {
			delete(g.handOver.sent, r)
		}
	})
	if !wanted {
		return
	}

	err := g.patch(ctx, r)
	g.tellObserver(ctx, r, err)
	refuse := func() {
		g.ledger.Refuse(r.Reservation, err.Error())
		time.AfterFunc(g.backoff.When(r.ID), func() { g.update(func() { g.ledger.Retry(r.Reservation) }) })
	}
	switch turnedDown := refused(err); {
	case err == nil || !turnedDown && (apierrors.IsConflict(err) || apierrors.IsNotFound(err)):
		g.backoff.Forget(r.ID)
		g.awaitWrite(podResource, r.Reservation, func() { g.ledger.Cancel(r.Reservation) })
	case turnedDown && !inDoubt:
		g.update(refuse)
	case turnedDown || inDoubt && time.Since(r.inDoubtSince) > g.options.Lapse:
		// Only once no more is sent can the outcome of the earlier attempts become known.
		g.awaitWrite(podResource, r.Reservation, refuse)
	default:
		if !inDoubt && !apierrors.IsTooManyRequests(err) {
			r.inDoubtSince = time.Now()
		}
		g.repeat(ctx, r, err)
		return
	}
	g.update(func() { delete(g.handOver.sent, r) })
}

func (g *Gate) repeat(ctx context.Context, r *release, err error) {
	if ctx.Err() == nil {
		klog.ErrorS(err, "A release failed and will be tried again", "pod", klog.KRef(r.ID.Namespace, r.ID.Name))
		g.releases.AddAfter(r, firstRetry)
	}
}

// patch lands only on the very version that was priced, so it is safe to repeat.
func (g *Gate) patch(ctx context.Context, r *release) error {
	meta := metav1.ObjectMeta{UID: types.UID(r.Base.UID), ResourceVersion: strconv.FormatUint(r.Base.Revision, 10)}
	if r.receipt != nil {
		meta.Annotations = map[string]string{ReceiptAnnotation: string(encode(r.receipt))}
	}
	return g.store.patchPod(ctx, r.ID, fmt.Appendf(nil, `{"metadata":%s,"spec":{"schedulingGates":null}}`, encode(&meta)))
}

// refused reports whether a write was turned down before it reached storage, for a cause that the
// pod watch will not show.
func refused(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	// A webhook may deny with any code. One that is down or broken gives an "internal error", which
	// the API server does not call a failure of etcd or a timeout.
	message, code := status.Status().Message, status.Status().Code
	if strings.HasPrefix(message, "admission webhook ") || strings.HasPrefix(message, "Internal error occurred: ") {
		return true
	}
	switch code {
	case http.StatusNotFound, http.StatusConflict, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return false
	default:
		return code >= http.StatusBadRequest && code < http.StatusInternalServerError
	}
}
