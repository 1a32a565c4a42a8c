package release

import (
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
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
	case code == http.StatusRequestTimeout:
		return unanswered
	case code >= http.StatusBadRequest && code < http.StatusInternalServerError:
		return refused
	case status.Reason == metav1.StatusReasonInternalError && !apierrors.IsUnexpectedServerError(err):
		// This is how the API server reports a webhook that is down or broken. A failure of etcd has no reason, or that
		// of a timeout. If the reply came from a proxy instead, the client has made the reason up, and marks it so.
		return refused
	default:
		return unanswered
	}
}
