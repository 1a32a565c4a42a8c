package release

import (
	"io"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	webhookerrors "k8s.io/apiserver/pkg/admission/plugin/webhook/errors"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
)

func TestOutcomeOf(t *testing.T) {
	pods := corev1.Resource("pods")
	deniedWith := func(code int32) error {
		return webhookerrors.ToStatusErr("other.example.com", &metav1.Status{Code: code, Message: "no"})
	}
	fromProxy := func(code int) error {
		return apierrors.NewGenericServerResponse(code, "PATCH", pods, "pod", "from a proxy", 0, true)
	}
	for name, c := range map[string]struct {
		err  error
		want outcome
	}{
		"success":                       {nil, stored},
		"a conflict":                    {apierrors.NewConflict(pods, "pod", io.EOF), podChanged},
		"a pod that is gone":            {apierrors.NewNotFound(pods, "pod"), podChanged},
		"a policy":                      {apierrors.NewForbidden(pods, "pod", io.EOF), refused},
		"a webhook's denial":            {deniedWith(0), refused},
		"a denial with 404":             {deniedWith(http.StatusNotFound), refused},
		"a denial with 409":             {deniedWith(http.StatusConflict), refused},
		"a denial with 429":             {deniedWith(http.StatusTooManyRequests), refused},
		"a webhook that is down":        {apierrors.NewInternalError(io.EOF), refused},
		"flow control":                  {apierrors.NewTooManyRequests("busy", 1), throttled},
		"a failure of etcd":             {&apierrors.StatusError{ErrStatus: *responsewriters.ErrorToAPIStatus(io.EOF)}, serverError},
		"a denial with 500":             {deniedWith(http.StatusInternalServerError), serverError},
		"a timeout":                     {apierrors.NewTimeoutError("late", 0), unanswered},
		"a proxy's internal error":      {fromProxy(http.StatusInternalServerError), unanswered},
		"a proxy that lost its backend": {fromProxy(http.StatusBadGateway), unanswered},
		"a proxy's timeout":             {fromProxy(http.StatusRequestTimeout), unanswered},
		"a lost connection":             {io.ErrUnexpectedEOF, unanswered},
	} {
		if got := outcomeOf(c.err, "pod"); got != c.want {
			t.Errorf("%s: the outcome of %v is %d, want %d", name, c.err, got, c.want)
		}
	}
}
