package metrics

import (
	"context"
	"crypto/sha256"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"
	"k8s.io/utils/lru"

	"github.com/berth-dev/berth/internal/install"
)

const (
	// A verdict is reused for this long. A refusal is kept briefly, so that a new grant soon works.
	allowedFor, refusedFor = time.Minute, 5 * time.Second
	// remembered is the size of each cache.
	remembered = 1024
	// These limit the reviews of tokens, in a second and at once: for each caller, and for all new tokens together.
	callerRate, callerBurst = 1, 5
	sharedRate, sharedBurst = 10, 20

	reviewTimeout = 5 * time.Second
	maxToken      = 16 << 10
)

// A verdict is the HTTP status that a token has earned.
type verdict struct {
	status  int
	expires time.Time
}

// access passes on the requests of those who may read the metrics.
type access struct {
	kube kubernetes.Interface
	next http.Handler

	// Both hold verdicts by the hash of their token. They are apart, so that bad tokens cannot push out good ones.
	allowed, refused *lru.Cache
	reviews          singleflight.Group
	shared           flowcontrol.PassiveRateLimiter
	// callers holds a rate limiter for each recent caller, and mu keeps a caller from getting two.
	mu      sync.Mutex
	callers *lru.Cache
}

// Protect asks the API server who each caller's bearer token belongs to, and whether that user may get the metrics.
func Protect(kube kubernetes.Interface, next http.Handler) http.Handler {
	return &access{
		kube: kube, next: next, allowed: lru.New(remembered), refused: lru.New(remembered), callers: lru.New(remembered),
		shared: flowcontrol.NewTokenBucketPassiveRateLimiter(sharedRate, sharedBurst),
	}
}

func (a *access) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	switch status := a.statusOf(request); status {
	case http.StatusOK:
		a.next.ServeHTTP(w, request)
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "The metrics need a bearer token that the API server accepts.", status)
	case http.StatusForbidden:
		http.Error(w, "The metrics need the right to get the non-resource URL "+install.MetricsPath+".", status)
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
		http.Error(w, "There are too many tokens to check. Try again.", status)
	default:
		http.Error(w, "The API server could not check the token. Berth's log says why.", status)
	}
}

func (a *access) statusOf(request *http.Request) int {
	scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" || len(token) > maxToken {
		return http.StatusUnauthorized
	}
	hash := sha256.Sum256([]byte(token))
	key := string(hash[:])
	address, _, _ := net.SplitHostPort(request.RemoteAddr) // a server on TCP always sets both parts
	status, _, _ := a.reviews.Do(key, func() (any, error) {
		return a.judge(context.WithoutCancel(request.Context()), token, key, address), nil
	})
	return status.(int)
}

// judge answers from the caches if it can, and otherwise asks the API server if the rate limits allow.
func (a *access) judge(ctx context.Context, token, key, address string) int {
	cached, wasAllowed := a.allowed.Get(key)
	if !wasAllowed {
		cached, _ = a.refused.Get(key)
	}
	if v, found := cached.(verdict); found && time.Now().Before(v.expires) {
		return v.status
	}
	// A token that has worked has a limit of its own, so that no flood keeps Prometheus out.
	var mayAsk bool
	if wasAllowed {
		mayAsk = a.limiterOf(key).TryAccept()
	} else {
		mayAsk = a.limiterOf(address).TryAccept() && a.shared.TryAccept()
	}
	if !mayAsk {
		return http.StatusTooManyRequests
	}

	status, err := a.review(ctx, token)
	switch {
	case err != nil:
		klog.ErrorS(err, "Cannot check a token for the metrics")
		return http.StatusServiceUnavailable
	case status == http.StatusOK:
		a.allowed.Add(key, verdict{status, time.Now().Add(allowedFor)})
	default:
		a.allowed.Remove(key)
		a.refused.Add(key, verdict{status, time.Now().Add(refusedFor)})
	}
	return status
}

func (a *access) limiterOf(caller string) flowcontrol.PassiveRateLimiter {
	a.mu.Lock()
	defer a.mu.Unlock()
	limiter, found := a.callers.Get(caller)
	if !found {
		limiter = flowcontrol.NewTokenBucketPassiveRateLimiter(callerRate, callerBurst)
		a.callers.Add(caller, limiter)
	}
	return limiter.(flowcontrol.PassiveRateLimiter)
}

func (a *access) review(ctx context.Context, token string) (status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	identity, err := a.kube.AuthenticationV1().TokenReviews().Create(ctx,
		&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil || !identity.Status.Authenticated {
		return http.StatusUnauthorized, err
	}
	user := identity.Status.User
	question := authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: install.MetricsPath},
	}
	for name, values := range user.Extra {
		question.Extra[name] = authorizationv1.ExtraValue(values)
	}
	answer, err := a.kube.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: question}, metav1.CreateOptions{})
	if err != nil || !answer.Status.Allowed {
		return http.StatusForbidden, err
	}
	return http.StatusOK, nil
}
