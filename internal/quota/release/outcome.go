package release

import (
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-dev/berth/internal/quota/contract"
)

// An outcome is what the API server's answer says about one attempt.
type outcome int

const (
	stored outcome = iota
	// podChanged means that the pod is gone, or at another version, which the watch will show.
	podChanged
	// refused was turned down before it reached storage, for a cause that the watch will not show.
	refused
	// throttled was not looked at, and is to be sent again.
	throttled
	// serverError is either refused or unanswered: see classifyServerError.
	serverError
	// unanswered may or may not be stored. Any answer that is not known to mean something else counts as this.
	unanswered
)

// outcomeOf reads the error of a patch to the pod with the given name. It goes by the status's code, reason and details.
// Another webhook may deny the patch with any code, but leaves out the details that the API server's own errors have.
func outcomeOf(err error, pod string) outcome {
	var apiError apierrors.APIStatus
	if err == nil {
		return stored
	}
	if !errors.As(err, &apiError) {
		return unanswered
	}
	status := apiError.Status()
	details := ptr.Deref(status.Details, metav1.StatusDetails{})
	switch code := status.Code; {
	case (code == http.StatusConflict || code == http.StatusNotFound) && details.Name == pod:
		return podChanged
	case code == http.StatusTooManyRequests && details.RetryAfterSeconds > 0:
		return throttled
	case code == http.StatusRequestTimeout || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err):
		return unanswered
	case code >= http.StatusBadRequest && code < http.StatusInternalServerError:
		return refused
	case apierrors.IsUnexpectedServerError(err):
		return unanswered // the reply is not the API server's, but that of a proxy
	case status.Reason == metav1.StatusReasonInternalError:
		return refused // this is how the API server reports a webhook that it cannot call; a failure of etcd has no reason
	default:
		return serverError
	}
}

// classifyServerError tells a webhook that denies with a code of 500 or more from a failure of etcd, which has the same
// form. It is the webhook if etcd answers that the pod is unchanged, and a dry run then fails in just the same way. One
// flap of etcd could look like that, so it must happen several times in a row.
func (r *Releaser) classifyServerError(ctx context.Context, release *Release, err error) outcome {
	const rounds = 3
	api, id := r.engine.API, release.ID
	for range rounds {
		if now, readErr := api.Version(ctx, contract.Pods, id.Namespace, id.Name); readErr != nil || now != release.Base {
			return unanswered
		}
		if again := api.PatchPod(ctx, id, release.patch(), true); again == nil || again.Error() != err.Error() {
			return unanswered
		}
	}
	return refused
}
