package admit

import (
	"errors"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// Final reports whether to answer at once with a denial, or with its absence. Other denials are worth waiting out: most
// prices are unknown only for one call to a sidecar, and most writes in flight are stored within milliseconds.
func Final(denial *ledger.Reason) bool {
	return denial == nil || denial.Kind != ledger.Unpriced && denial.Kind != ledger.Yielding
}

// Answer admits a write unless there is a reason not to.
func Answer(denial *ledger.Reason) admission.Response {
	switch {
	case denial == nil:
		return admission.Allowed("")
	case denial.Kind == ledger.Yielding:
		return TryAgain(errors.New(explain.Message(denial)))
	case !Final(denial):
		return Unavailable(errors.New(explain.Message(denial)))
	default:
		return admission.Denied(explain.Message(denial))
	}
}

// Unavailable refuses a write that cannot be decided now, and may not be for some time.
func Unavailable(err error) admission.Response {
	return admission.Errored(http.StatusServiceUnavailable, err)
}

// TryAgain refuses a write because the engine is behind, in the way that makes Kubernetes' clients repeat it by themselves.
func TryAgain(err error) admission.Response {
	response := Unavailable(err)
	response.Result.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
	return response
}

// BadRequest refuses a request that cannot be read.
func BadRequest(err error) admission.Response { return admission.Errored(http.StatusBadRequest, err) }

// IsDryRun reports whether a request will store nothing.
func IsDryRun(request admission.Request) bool { return ptr.Deref(request.DryRun, false) }
