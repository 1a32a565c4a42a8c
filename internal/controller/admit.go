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

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/quota/admit"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/webhook"
)

const (
	// maxReview is more than two objects of the largest size that the API server takes.
	maxReview = 7 << 20
	// usualTimeout is that of a webhook which sets none. Its last part is kept for the answer.
	usualTimeout = 10 * time.Second
	answerTime   = 500 * time.Millisecond
	// gatingTime is how long a new pod waits for the leader's word before it is gated.
	gatingTime = time.Second
	retryPause = 25 * time.Millisecond
	// forwardedHeader marks a request from another replica, which is never forwarded again.
	forwardedHeader = "Berth-Forwarded"
	// cannotDecide begins the error of a replica that has no answer. The cause follows.
	cannotDecide = "Berth cannot decide now; try again: "
)

var (
	errNoLeader   = errors.New("no replica leads")
	errNotCounted = errors.New("its new leader has not counted everything yet")
)

// A call is one request to a webhook.
type call struct {
	admission.Request
	path, uri string
	review    []byte
	forwarded bool
}

// canWait reports whether the call is about a new pod that can wait at the gate if no leader answers.
func (c *call) canWait() bool { return c.path == contract.PathGate || c.path == contract.PathWaiting }

// admit serves the webhooks. Any replica can add the gate, and only the leader's ledger can say more.
func (r *replica) admit(w http.ResponseWriter, request *http.Request) {
	if r.Client != nil {
		if err := r.Client.Check(request.TLS); err != nil {
			writeStatus(w, apierrors.NewUnauthorized("Berth requires the API server's client certificate, and "+err.Error()))
			return
		}
	}
	token, name, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/"), "/")
	if !r.certs.Current().Accepts(token) {
		r.relay(w, request)
		return
	}
	if r.draining.Load() {
		w.Header().Set("Connection", "close")
	}
	c := &call{path: "/" + name, uri: request.URL.RequestURI(), forwarded: request.Header.Get(forwardedHeader) != ""}
	var err error
	if c.review, err = io.ReadAll(http.MaxBytesReader(w, request.Body, maxReview)); err != nil {
		writeStatus(w, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("Berth reads an admission request of up to %d MiB: %v", maxReview>>20, err)))
		return
	}
	if err := admit.Decode(c.review, &admissionv1.AdmissionReview{Request: &c.AdmissionRequest}); err != nil {
		writeStatus(w, apierrors.NewBadRequest("the request is no AdmissionReview: "+err.Error()))
		return
	}
	timeout, err := time.ParseDuration(request.URL.Query().Get("timeout"))
	if err != nil {
		timeout = usualTimeout
	}
	timeout -= answerTime
	if c.canWait() {
		timeout = gatingTime
	}
	ctx, cancel := context.WithTimeout(request.Context(), timeout)
	defer cancel()

	start := time.Now()
	answer, err := r.askLeader(ctx, c)
	if err != nil && !c.forwarded {
		if response, known := webhook.Leaderless(c.path, c.Request); known {
			answer, err = c.encode(response)
		}
	}
	if !c.forwarded {
		r.metrics.Answered(c.path, err == nil, time.Since(start))
	}
	if err != nil {
		// An error, and not a denial, so that the webhook's failure policy decides.
		writeStatus(w, apierrors.NewServiceUnavailable(cannotDecide+err.Error()))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(answer) // it fails only if the caller has gone
}

// relay leaves a call with an unknown token to the leader. Tokens change often, and this replica's watch
// of the Secret may be behind.
func (r *replica) relay(w http.ResponseWriter, request *http.Request) {
	if r.term.Load() != nil || request.Header.Get(forwardedHeader) != "" {
		http.NotFound(w, request)
		return
	}
	ctx, cancel := context.WithTimeout(request.Context(), usualTimeout)
	defer cancel()
	answer, err := r.forward(ctx, request.URL.RequestURI(), http.MaxBytesReader(w, request.Body, maxReview))
	if err != nil {
		http.NotFound(w, request)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(answer) // it fails only if the caller has gone
}

func writeStatus(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}

func (c *call) encode(response admission.Response) ([]byte, error) {
	if err := response.Complete(c.Request); err != nil {
		return nil, err
	}
	return json.Marshal(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}, Response: &response.AdmissionResponse,
	})
}

// askLeader outwaits a hand-over, but not for a pod that can wait at the gate instead, nor for a QueueReview, whose
// caller wants to know that there is no leader. A write that is asked about twice holds its room once.
func (r *replica) askLeader(ctx context.Context, c *call) (answer []byte, err error) {
	for {
		if answer, err = r.answer(ctx, c); errors.Is(err, errNoLeader) && !c.forwarded {
			answer, err = r.forward(ctx, c.uri, bytes.NewReader(c.review))
		}
		if err == nil || c.forwarded || c.canWait() || c.path == contract.PathReview {
			return answer, err
		}
		time.Sleep(retryPause)
		if ctx.Err() != nil {
			return nil, err
		}
	}
}

// answer asks this replica's own gate.
func (r *replica) answer(ctx context.Context, c *call) ([]byte, error) {
	if o := r.active.Load(); o != nil {
		response, err := o.answer(ctx, c.path, c.Request)
		if err != nil {
			return nil, err
		}
		return c.encode(response)
	}
	if r.term.Load() != nil {
		return nil, errNotCounted
	}
	return nil, errNoLeader
}

// forward asks the leader. Its errors reach tenants, so they leave out the URL and the token in it.
func (r *replica) forward(ctx context.Context, uri string, review io.Reader) ([]byte, error) {
	leader := r.election.Leader()
	if leader == "" || leader == r.Address {
		return nil, errNoLeader
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+leader+uri, review)
	if err != nil {
		return nil, fmt.Errorf("the lease has the address %q", leader)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(forwardedHeader, "true")
	response, err := r.peers.Do(request)
	if err != nil {
		return nil, fmt.Errorf("its leader does not answer: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode == http.StatusOK {
		return answer, err
	}
	var status metav1.Status
	if json.Unmarshal(answer, &status) == nil && status.Code == http.StatusServiceUnavailable {
		return nil, errors.New(strings.TrimPrefix(status.Message, cannotDecide))
	}
	return nil, fmt.Errorf("its leader answers with status %s", response.Status)
}

func (r *replica) newPeerClient() *http.Client {
	return &http.Client{Transport: &http.Transport{
		MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			set := r.certs.Current()
			// The certificate is shown only to a leader that asks for one.
			config := &tls.Config{RootCAs: set.Roots(), ServerName: r.certs.Host, Certificates: []tls.Certificate{set.Server}}
			dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: 2 * time.Second}, Config: config}
			return dialer.DialContext(ctx, network, address)
		},
	}}
}
