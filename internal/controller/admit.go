package controller

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/gate"
)

const (
	// maxReview is more than two objects of the largest size that the API server takes.
	maxReview = 7 << 20
	// usualTimeout is that of a webhook which sets none. Its last part is kept for the answer.
	usualTimeout = 10 * time.Second
	answerTime   = 500 * time.Millisecond
	retryPause   = 25 * time.Millisecond
	// forwardedHeader marks a request from another replica, which is never forwarded again.
	forwardedHeader = "Berth-Forwarded"
)

var (
	addGate       = gate.AddGate()
	errNoLeader   = errors.New("no replica leads")
	errNotCounted = errors.New("its new leader has not counted everything yet")
)

// admit serves the webhooks. Any replica can add the gate, and only the leader's ledger can say more.
func (r *replica) admit(w http.ResponseWriter, request *http.Request) {
	token, name, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/"), "/")
	if !r.certs.Current().Accepts(token) {
		http.NotFound(w, request)
		return
	}
	if r.draining.Load() {
		w.Header().Set("Connection", "close")
	}
	path := "/" + name
	if path == gate.PathGate {
		addGate.ServeHTTP(w, request)
		return
	}
	review, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxReview))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	timeout, err := time.ParseDuration(request.URL.Query().Get("timeout"))
	if err != nil {
		timeout = usualTimeout
	}
	ctx, cancel := context.WithTimeout(request.Context(), timeout-answerTime)
	defer cancel()

	// A request outwaits a hand-over. Asking twice can only reserve room twice, and that lapses.
	w.Header().Set("Content-Type", "application/json")
	for forwarded := request.Header.Get(forwardedHeader) != ""; ; {
		var answer []byte
		if answer, err = r.answer(ctx, path, review); errors.Is(err, errNoLeader) && !forwarded {
			answer, err = r.forward(ctx, request.URL.RequestURI(), review)
		}
		if err == nil {
			_, _ = w.Write(answer) // it fails only if the caller has gone
			return
		}
		if forwarded {
			break
		}
		if time.Sleep(retryPause); ctx.Err() != nil {
			break
		}
	}
	// An error, and not a denial, so that the webhook's failure policy decides.
	status := apierrors.NewServiceUnavailable(fmt.Sprintf("Berth cannot decide now; try again: %v", err)).Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	w.WriteHeader(http.StatusServiceUnavailable)
	_ = json.NewEncoder(w).Encode(status)
}

// answer asks this replica's own gate.
func (r *replica) answer(ctx context.Context, path string, review []byte) ([]byte, error) {
	if o := r.office.Load(); o != nil {
		return o.answer(ctx, path, review)
	}
	if r.term.Load() != nil {
		return nil, errNotCounted
	}
	return nil, errNoLeader
}

func newReview(ctx context.Context, url string, review []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(review))
	if err == nil {
		request.Header.Set("Content-Type", "application/json")
	}
	return request, err
}

// forward asks the leader. Its errors reach tenants, so they leave out the URL and the token in it.
func (r *replica) forward(ctx context.Context, uri string, review []byte) ([]byte, error) {
	leader := r.election.Leader()
	if leader == "" || leader == r.Address {
		return nil, errNoLeader
	}
	request, err := newReview(ctx, "https://"+leader+uri, review)
	if err != nil {
		return nil, fmt.Errorf("the lease has the address %q", leader)
	}
	request.Header.Set(forwardedHeader, "true")
	response, err := r.peers.Do(request)
	if err != nil {
		return nil, fmt.Errorf("its leader does not answer: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return nil, errNotCounted
	}
	return answer, err
}

func (r *replica) newPeerClient() *http.Client {
	return &http.Client{Transport: &http.Transport{
		MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: 2 * time.Second}, Config: &tls.Config{RootCAs: r.certs.Current().Roots(), ServerName: r.certs.Host}}
			return dialer.DialContext(ctx, network, address)
		},
	}}
}
